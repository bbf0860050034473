import { reconcileBudget } from "./cluster/budgets.js";
import { elect, isMet, refreshControlPlane, renewLeases } from "./cluster/control-plane.js";
import { evictFromLostNode, kubeletReports, nodeGoesStale, pluginsRegister, taintNode } from "./cluster/nodes.js";
import { detachVolume, podFinishes, podStarts, podStops, schedulePending } from "./cluster/pods.js";
import { reconcileWorkload, replacePod } from "./cluster/workloads.js";
import { stepJob } from "./machine/jobs.js";
import { certificatesExpire } from "./machine/kubelet.js";
import { publishMirrors } from "./machine/mirrors.js";
import { BOOT_MS, powerOff, powerOn } from "./machine/power.js";
import { containerEnds, staticPodReady, syncStaticPods } from "./machine/static-pods.js";
import type { Model } from "./model.js";
import { longhornRebuilt, reconcileLonghorn } from "./operators/longhorn.js";
import { reconcilePostgres } from "./operators/postgres.js";
import { cephRecovered, reconcileRook } from "./operators/rook.js";
import type { Leader, Machine, Need, WorldEvent } from "./state.js";

type Handler = (model: Model, event: WorldEvent) => void;

function onHost(handle: (model: Model, machine: Machine, token?: string) => void): Handler {
  return (model, { subject, token }) => handle(model, model.machine(subject), token);
}

/** Dropped if the host's kubelet has stopped or started since. */
function inSameRun(handle: (model: Model, machine: Machine) => void): Handler {
  return onHost((model, machine, run) => machine.kubelet.run === run && handle(model, machine));
}

function onSubject(handle: (model: Model, subject: string) => void): Handler {
  return (model, { subject }) => handle(model, subject);
}

const MANAGER = "kube-controller-manager";

/** What each event does, and what it must wait for. */
const HANDLERS = {
  "job-step": [stepJob],
  "power-off": [onHost((model, machine, bootId) => machine.bootId === bootId && powerOff(model, machine, BOOT_MS))],
  "power-on": [inSameRun(powerOn)],
  mend: [onHost((_, machine) => Object.assign(machine, { isCut: false }))],
  "sync-static-pods": [onHost(syncStaticPods)],
  "static-pod-ready": [onHost(staticPodReady)],
  "container-ends": [onHost(containerEnds)],
  "certificates-expire": [certificatesExpire],
  "etcd-member-changes": [refreshControlPlane],
  elect: [onSubject((model, leader) => elect(model, leader as Leader))],
  "renew-leases": [renewLeases],

  "publish-mirrors": [onHost(publishMirrors), "api"],
  "kubelet-reports": [inSameRun(kubeletReports), "api"],
  "plugins-register": [inSameRun(pluginsRegister), "api"],
  "pod-starts": [podStarts, "api"],
  "pod-stops": [podStops, "api"],
  "pod-finishes": [podFinishes, "api"],
  "reconcile-postgres": [reconcilePostgres, "api"],
  "reconcile-longhorn": [reconcileLonghorn, "api"],
  "longhorn-rebuilt": [onSubject(longhornRebuilt), "api"],
  "reconcile-rook": [reconcileRook, "api"],
  "ceph-recovered": [onSubject(cephRecovered), "api"],

  schedule: [schedulePending, "kube-scheduler"],
  "node-goes-stale": [onHost(nodeGoesStale), MANAGER],
  "evict-from-lost-node": [onHost(evictFromLostNode), MANAGER],
  "taint-node": [onSubject(taintNode), MANAGER],
  "replace-pod": [replacePod, MANAGER],
  "detach-volume": [detachVolume, MANAGER],
  "reconcile-workload": [reconcileWorkload, MANAGER],
  "reconcile-budget": [onSubject(reconcileBudget), MANAGER],
} satisfies Record<string, [Handler, Need?]>;

export type EventType = keyof typeof HANDLERS;

/** False if the event was parked until what it needs is back. */
export function dispatch(model: Model, event: WorldEvent): boolean {
  const [handle, need]: [Handler, Need?] = HANDLERS[event.type];
  if (need && !isMet(model, need)) {
    model.state.parked[need].push(event);
    return false;
  }
  model.queued.delete(`${event.type} ${event.subject}`);
  handle(model, event);
  return true;
}
