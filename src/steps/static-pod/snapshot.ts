import { controlPlanesOf } from "../../survey/members.js";
import { attempt } from "../../util/reading.js";
import type { StepContext } from "../context.js";
import { StepError } from "../step-error.js";
import { HAS_SNAPSHOT, saveSnapshot } from "../upgrade/back-up.js";

/** Once in a run. An etcd with no healthy member has no snapshot to give, and the change may be what fixes it. */
export async function snapshotEtcd(context: StepContext): Promise<void> {
  const { journal, survey, run, notice } = context;
  if (journal.get(HAS_SNAPSHOT)) return;
  for (const { name, nodeName } of controlPlanesOf(survey).filter(({ facts }) => facts)) {
    const source = run.directHost(name);
    const health = await attempt(() => source.etcdHealth());
    const members = health.value?.members ?? [];
    if (!members.some(({ healthy }) => healthy)) continue;
    if (members.some((member) => member.name === nodeName && !member.healthy)) continue;
    return saveSnapshot(context, source, "static-pod");
  }
  if (survey.etcd.value?.members.some(({ healthy }) => healthy)) {
    throw new StepError("etcd has stopped answering, so no snapshot could be taken, and its manifest is unchanged", {
      fix: "See `kuberoll status`, then run the same command again.",
    });
  }
  notice("warning", "etcd is down, so there is no snapshot of it.");
}
