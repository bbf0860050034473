import type { ApiClient } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import { isSteered, isTakenOut, releaseNode, stopSteering } from "../kube/marks.js";
import type { Node } from "../kube/types.js";
import { type Turn, turnsOf } from "../plan/schedule-types.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { mapLimited } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import type { Control, Run } from "./context.js";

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

/** What is left on a host that cannot be reached does no harm, so that is only reported. */
export async function tidyHosts({ site, lock, emit }: Control, hostNames: Iterable<string>): Promise<void> {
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

export interface EarlyTidying {
  onTurnDone(turn: Turn): void;
  settled(): Promise<void>;
}

/** Tidies a worker after its last turn, while others have theirs. The end of the run deals with any that this misses. */
export function tidyEarly({ schedule, site, lock, used }: Run): EarlyTidying {
  const turns = schedule.flatMap(turnsOf);
  // A delegated task's job may be on any host, and its record must stay until its result is in the journal.
  const delegates = turns.some(({ slots }) => slots.some(({ task }) => task.delegateTo !== undefined));
  const lastTurns = new Map(delegates ? [] : turns.map((turn) => [turn.hostName, turn]));
  const underWay: Promise<unknown>[] = [];
  async function tidy(hostName: string): Promise<void> {
    await lock.confirm();
    await site.host(hostName).tidy();
    used.delete(hostName);
  }
  return {
    onTurnDone(turn: Turn): void {
      const { hostName, member } = turn;
      if (member && !member.isControlPlane && used.has(hostName) && lastTurns.get(hostName) === turn)
        underWay.push(attempt(() => tidy(hostName)));
    },
    settled: async () => void (await Promise.all(underWay)),
  };
}
