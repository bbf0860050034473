import type { NodeFacts } from "../host/facts.js";
import type { HostPlay } from "./schedule-types.js";

/** By host, the node as its first new kubelet will find it, or else as the run leaves it. Absent where no task changes it. */
export function foreseenNodes(hostPlays: readonly HostPlay[]): Map<string, NodeFacts> {
  const nodes = new Map<string, NodeFacts>();
  const restarted = new Set<string>();
  for (const { hostName, member, tasks } of hostPlays) {
    for (const { pending, step, nodeAfter } of tasks) {
      const node = nodes.get(hostName) ?? member?.facts?.node;
      if (pending && step.upgrades === "kubelet") restarted.add(hostName);
      if (node && nodeAfter && !restarted.has(hostName)) nodes.set(hostName, nodeAfter(node));
    }
  }
  return nodes;
}
