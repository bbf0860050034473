import { SECOND } from "../../../util/duration.js";
import { minorOf } from "../../../util/version.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";

/** Which API server the kubelets talk to. The balancer puts them all on one, which is the worst that it can do. */

/** How long a kubelet's request to a hanging API server holds up the start of a static pod. */
export const STALL_MS = 60 * SECOND;

export function reportsLocally({ role, kubelet }: Machine): boolean {
  return role === "control-plane" && kubelet.running !== undefined && minorOf(kubelet.running) >= 33;
}

/** Kubespray points a control plane's admin.conf at its own API server. */
export function isAdministeredLocally({ builder }: Machine): boolean {
  return builder === "kubespray";
}

export function connectedServer({ state, controlPlanes }: Model): Machine | undefined {
  return controlPlanes.find(({ name }) => name === state.connectedTo) ?? controlPlanes[0];
}

/** Only a closed connection moves, and then to the next host, which is likely the next to be disturbed. */
export function reconnect(model: Model, listens: (machine: Machine) => boolean): void {
  const { controlPlanes } = model;
  const current = connectedServer(model);
  if (!current || listens(current)) return;
  const later = controlPlanes.slice(controlPlanes.indexOf(current) + 1);
  model.state.connectedTo = ([...later, ...controlPlanes].find(listens) ?? current).name;
}
