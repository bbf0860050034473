import type { Site } from "../host/backend.js";
import { type AbortResult, abortRun, hasAnythingToAbort, nothingToAbort, wouldAbort } from "../run/abort.js";
import type { RunIo } from "../run/events.js";
import { reachedControlPlanes } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { BlockedError } from "../util/errors.js";
import { listOf } from "../util/text.js";
import { surveyWhenFree } from "./execute.js";

export function requireControlPlane(site: Site, survey: Survey): void {
  if (reachedControlPlanes(site, survey).length === 0) {
    throw new BlockedError("No control plane could be reached", {
      details: survey.contacts.flatMap(({ failure }) => failure?.message ?? []).slice(0, 20),
      fix: "Bring one back, then try again.",
    });
  }
}

/** `decide` is asked if there is anything to give up. False makes it a dry run. */
export async function abort(
  site: Site,
  io: RunIo,
  decide: (run: Survey["unfinished"]) => Promise<boolean>,
  reason?: string,
): Promise<AbortResult> {
  const survey = await surveyWhenFree(site, undefined, io);
  requireControlPlane(site, survey);
  const stopped = survey.contacts.flatMap(({ host, facts }) => (facts?.node?.stoppedManifests ? host.name : []));
  if (stopped.length > 0) {
    throw new BlockedError(`A restore has stopped the control plane on ${listOf(stopped)}, so it cannot be given up`, {
      details: ["Some members of etcd may have the snapshot's data already, and others not."],
      fix: `Finish it with \`${survey.unfinished?.command ?? "kuberoll run restore"}\`, or restore another snapshot.`,
    });
  }
  if (!hasAnythingToAbort(survey)) return nothingToAbort(survey);
  return (await decide(survey.unfinished)) ? abortRun(site, survey, io, reason) : wouldAbort(survey);
}
