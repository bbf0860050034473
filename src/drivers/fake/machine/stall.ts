import { connectedServer, reportsLocally, STALL_MS } from "../cluster/connections.js";
import { hasQuorum, isWorking } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { silenceKubelet } from "./kubelet.js";

/**
 * Replaces etcd's pod under an API server that still has clients, while the other control planes go on working.
 * Returns how much later than `startMs` the new etcd is up.
 */
export function stallClients(model: Model, machine: Machine, startMs: number): number {
  if (!isWorking(model, machine, "kube-apiserver") || !hasQuorum(model)) return 0;
  const hasEveryone = connectedServer(model) === machine;
  if (hasEveryone) model.recordHarm("kubelets-stranded", machine.name);
  const stranded = Object.values(model.state.machines).filter(
    (other) => other.kubelet.running && (reportsLocally(other) ? other === machine : hasEveryone),
  );
  for (const other of stranded) {
    silenceKubelet(model, other);
    model.later(STALL_MS + startMs, { type: "kubelet-reports", subject: other.name, token: other.kubelet.run });
  }
  return stranded.includes(machine) ? STALL_MS : 0;
}
