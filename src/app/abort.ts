import type { Site } from "../host/backend.js";
import { type AbortResult, abortRun, hasAnythingToAbort, nothingToAbort, wouldAbort } from "../run/abort.js";
import type { RunIo } from "../run/events.js";
import { reachedControlPlanes } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { BlockedError } from "../util/errors.js";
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
  if (!hasAnythingToAbort(survey)) return nothingToAbort(survey);
  return (await decide(survey.unfinished)) ? abortRun(site, survey, io, reason) : wouldAbort(survey);
}
