import { isOurCordon, keepBaseline } from "../kube/marks.js";
import { HOOK_NAMES } from "../plan/playbook/types.js";
import type { Prepared } from "../plan/prepare.js";
import { hostPlaysOf } from "../plan/schedule-types.js";
import { allSteps } from "../steps/index.js";
import type { JournalStore } from "../steps/journal.js";
import { reachedHosts } from "../survey/contact.js";
import { playsBegunOn, recordedOn, type UnfinishedRun } from "../survey/journal.js";
import { BASELINE } from "../survey/journal-entries.js";
import { surveyWithJournal } from "../survey/survey.js";
import type { Member, Survey } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { cleanUpSteps } from "./clean-up.js";
import type { Control } from "./context.js";
import { leftoverContext } from "./step-context.js";
/** What a run that will not be finished has left half done, for `abort` and for the rollback that takes its place. */

/** Asks each step to undo its part, on every host that was in the middle of a play. */
export async function abortSteps(
  control: Control,
  journal: JournalStore,
  survey: Survey,
  mustStop: () => boolean,
): Promise<void> {
  const contexts = reachedHosts(survey).flatMap((hostName) =>
    playsBegunOn(survey.unfinished, hostName).map((play) =>
      leftoverContext(control, journal, survey, { hostName, play, mustStop }),
    ),
  );
  // Steps may share one.
  for (const abort of new Set([...allSteps.values()].map((step) => step.abort)))
    for (const context of contexts) await abort?.(context);
  await cleanUpSteps(control.tools({ settings: control.settings, mustStop }).api, journal);
}

/** A sentence, if any of these was in the middle of a play and has hooks. */
export function owedHooks(unfinished: UnfinishedRun | undefined, members: readonly Member[]): string[] {
  const underWay = new Set(unfinished?.inProgress.map(({ host }) => host));
  const hasHooks = ({ host }: Member): boolean =>
    HOOK_NAMES.some((hook) => hook !== "kuberoll_on_failure" && host?.vars.has(hook));
  const names = members.filter((member) => underWay.has(member.name) && hasHooks(member)).map(({ name }) => name);
  return names.length > 0
    ? [`No hook was run for ${listOf(names)}: undo by hand whatever earlier hooks did for it.`]
    : [];
}

/**
 * As `abort`, but the cordons stay for the rollback's own drains. So does the upgrade's journal until the rollback's
 * replaces it: if the rollback turns out to be blocked, the upgrade can still be resumed.
 */
export async function takeOver(control: Control, { schedule }: Prepared, stop?: AbortSignal): Promise<void> {
  const mustStop = (): boolean => stop?.aborted === true;
  const survey = await surveyWithJournal(control.site, { depth: "system" });
  const entries = new Map(survey.unfinished?.entries);
  const update: JournalStore["update"] = async ([key, value]) => void entries.set(key, value);
  await abortSteps(control, { entries, update }, survey, mustStop);

  const { api } = control.tools({ settings: control.settings, mustStop });
  for (const { name, nodeName, node } of survey.members) {
    const baseline = recordedOn(survey.unfinished, name, BASELINE);
    if (baseline && node && isOurCordon(node)) await keepBaseline(api, nodeName, baseline);
  }
  const hooked = new Set(
    schedule.flatMap(hostPlaysOf).flatMap(({ hostName, tasks }) => (tasks.some(({ hook }) => hook) ? hostName : [])),
  );
  const others = survey.members.filter(({ name }) => !hooked.has(name));
  for (const message of owedHooks(survey.unfinished, others))
    control.emit({ type: "notice", level: "warning", message });
}
