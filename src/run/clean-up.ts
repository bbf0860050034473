import type { ApiClient } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import { isSteered, isTakenOut, releaseNode, stopSteering } from "../kube/marks.js";
import type { Node } from "../kube/types.js";
import { allSteps } from "../steps/index.js";
import { type JournalStore, stepJournal } from "../steps/journal.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { mapLimited } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import type { Control } from "./context.js";

const API_WRITES_AT_ONCE = 8;

/** Takes kuberoll's taint off every Node, and its cordon off those that `mayRelease` names. Returns the latter. */
export async function removeMarks(
  api: ApiClient,
  cluster: LiveCluster,
  mayRelease: (node: Node) => boolean,
): Promise<string[]> {
  const marked = [...cluster.nodes()].filter((node) => isSteered(node) || (isTakenOut(node) && mayRelease(node)));
  const released = await mapLimited(marked, API_WRITES_AT_ONCE, async (node) => {
    const releases = isTakenOut(node) && mayRelease(node);
    const after = await (releases ? releaseNode : stopSteering)(api, node.metadata.name);
    if (after) cluster.observeNode(after);
    return releases ? [node.metadata.name] : [];
  });
  return released.flat();
}

export async function cleanUpSteps(api: ApiClient, journal: JournalStore): Promise<void> {
  for (const step of allSteps.values()) await step.cleanUp?.({ api, journal: stepJournal(journal) });
}

/** What is left on a host that cannot be reached does no harm, so that is only reported. */
export async function cleanUpHosts({ site, lock, emit }: Control, hostNames: Iterable<string>): Promise<void> {
  await mapLimited([...hostNames], HOSTS_AT_ONCE, async (name) => {
    await lock.confirm();
    const { error } = await attempt(() => site.host(name).tidy());
    if (error)
      emit({
        type: "notice",
        level: "warning",
        host: name,
        message: `Its downloads in /var/lib/kuberoll could not be removed: ${error}`,
      });
  });
}
