import type { Workload } from "../../kube/types.js";
import { readAddons } from "../../survey/read-cluster.js";
import { SECOND } from "../../util/duration.js";
import type { HostContext } from "../context.js";

/** A rollout stops for good at a node that is down, so with one in the cluster this much stillness counts as its end. */
const STALLED_MS = 20 * SECOND;

interface Rollout {
  wanted: number;
  updated: number;
  ready: number;
  /** Old pods that are still there. */
  surplus: number;
}

function rolloutOf({ metadata, spec, status = {} }: Workload): Rollout {
  const wanted = status.desiredNumberScheduled ?? spec.replicas ?? 0;
  const isCurrent = (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  return {
    wanted,
    updated: isCurrent ? (status.updatedNumberScheduled ?? status.updatedReplicas ?? 0) : 0,
    ready: status.numberReady ?? status.readyReplicas ?? 0,
    surplus: Math.max(0, (status.replicas ?? wanted) - wanted),
  };
}

/** A drain while kube-proxy is restarting would leave some node sending traffic to the evicted pods. */
export async function awaitAddons({ api, cluster, clock, survey, waitUntil }: HostContext): Promise<void> {
  let last = { awaited: "", since: clock.now() };
  await waitUntil(
    async () => {
      const now = await readAddons(api);
      for (const name of ["kubeProxy", "coreDns"] as const) {
        const [before, current] = [survey.cluster.value?.addons[name], now[name]];
        if (!before || !current || rolloutOf(before).ready === 0) continue;
        const { wanted, updated, ready, surplus } = rolloutOf(current);
        if (updated >= wanted && ready >= wanted && surplus === 0) continue;
        const awaited = `${current.metadata.name} to roll out (${updated} of ${wanted} updated, ${ready} ready)`;
        if (awaited !== last.awaited) last = { awaited, since: clock.now() };
        const unwellBefore = Math.max(cluster.notReady.size, rolloutOf(before).wanted - rolloutOf(before).ready);
        if (unwellBefore === 0 || ready < wanted - unwellBefore || clock.now() - last.since < STALLED_MS)
          return awaited;
        return undefined;
      }
      return undefined;
    },
    {
      pollMs: SECOND / 2,
      whileProgressing: true,
      fix: "Look at that add-on's pods in kube-system, then run the same command again.",
    },
  );
}
