import { flagValue } from "../../kube/flags.js";
import { SECOND } from "../../util/duration.js";
import type { HostContext } from "../context.js";

const POLL_MS = 3 * SECOND;
const REFUSAL = /start (cpu|memory) manager error/g;

/**
 * The CPU and memory managers keep a state file, and the kubelet exits if that no longer fits the machine or the policy.
 * The file says only which running container has what, so on a node without workloads it can go.
 * Returns a function to call while waiting for the kubelet.
 */
export function managerStateRemover({ host, member, clock, notice }: HostContext): () => Promise<void> {
  const rootDir = flagValue(member?.facts?.node.kubelet.args ?? [], "root-dir");
  const removed = new Set<string>();
  let polledAt = clock.now();
  return async () => {
    if (clock.now() - polledAt < POLL_MS) return;
    polledAt = clock.now();
    if ((await host.serviceState("kubelet")).active) return;
    const manager = [...(await host.kubeletLog(20)).matchAll(REFUSAL)].at(-1)?.[1];
    if (!manager || removed.has(manager)) return;
    const path = `${rootDir ?? "/var/lib/kubelet"}/${manager}_manager_state`;
    await host.removeFile(path);
    removed.add(manager);
    notice("info", `Removed ${path}, which the kubelet refused.`);
    await host.restartKubelet();
  };
}
