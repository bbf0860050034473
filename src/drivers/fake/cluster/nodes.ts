import {
  hasFinished,
  isDaemon,
  isMirror,
  isReady,
  isTerminating,
  kubeletVersionOf,
  readyCondition,
} from "../../../kube/objects.js";
import { NODE_LEASE_NAMESPACE } from "../../../kube/paths.js";
import type { Condition, Lease, Node, Taint } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { minorOf } from "../../../util/version.js";
import { fileAt, KUBELET_CONFIG } from "../machine/files.js";
import type { Model } from "../model.js";
import type { Machine, Sickness } from "../state.js";
import { microTime } from "./control-plane.js";
import { tolerationFor, UNSCHEDULABLE } from "./fit.js";
import { setStage, startSoon, stopSoon, terminate } from "./pods.js";

const PLUGIN_DELAY_MS = 12 * SECOND;
const TOLERATION_MS = 300 * SECOND;
const LEASE_MS = 10 * SECOND;
const UNREACHABLE: Taint = { key: "node.kubernetes.io/unreachable", effect: "NoExecute" };
const NOT_READY: Taint = { key: "node.kubernetes.io/not-ready", effect: "NoSchedule" };

const READINESS = {
  ready: { status: "True", reason: "KubeletReady", message: "kubelet is posting ready status" },
  silent: { status: "Unknown", reason: "NodeStatusUnknown", message: "Kubelet stopped posting node status." },
  "no-network": {
    status: "False",
    reason: "KubeletNotReady",
    message: "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady",
  },
};

export function conditionsFor(model: Model, readiness: keyof typeof READINESS, before?: Node): Condition[] {
  const old = before && readyCondition(before);
  const now = model.timestamp();
  const ready = {
    type: "Ready",
    ...READINESS[readiness],
    lastHeartbeatTime: readiness === "silent" ? (old?.lastHeartbeatTime ?? now) : now,
    lastTransitionTime: old?.status === READINESS[readiness].status ? old.lastTransitionTime : now,
  };
  return [...(before?.status.conditions ?? []).filter(({ type }) => type !== "Ready"), ready];
}

/** Keeps the taints that mirror a cordon and the Ready condition. */
export function withConditionTaints(node: Node): Node {
  const readiness = readyCondition(node)?.status;
  const wanted = [
    ...(node.spec.unschedulable ? [UNSCHEDULABLE] : []),
    ...(readiness === "Unknown" ? [{ ...UNREACHABLE, effect: "NoSchedule" }, UNREACHABLE] : []),
    ...(readiness === "False" ? [NOT_READY] : []),
  ];
  const managed = [UNSCHEDULABLE.key, UNREACHABLE.key, NOT_READY.key];
  const old = node.spec.taints ?? [];
  const taints = [...old.filter(({ key }) => !managed.includes(key)), ...wanted];
  const isSame = taints.length === old.length && wanted.every(({ key }) => old.some((taint) => taint.key === key));
  return isSame ? node : { ...node, spec: { ...node.spec, taints: taints.length ? taints : undefined } };
}

export function taintNode(model: Model, name: string): void {
  const node = model.tables.nodes.get(name);
  const tainted = node && withConditionTaints(node);
  if (tainted && tainted !== node) model.tables.nodes.put(tainted);
}

export function publishDrivers(model: Model, { nodeName: name }: Machine, names: string[]): void {
  const drivers = names.length ? names.map((driver) => ({ name: driver, nodeID: name })) : null;
  model.tables.csiNodes.put({ kind: "CSINode", metadata: { name }, spec: { drivers } });
}

function readinessOf({ state }: Model, { sickness }: Machine): keyof typeof READINESS {
  return state.noNetworkPlugin || sickness === "no-network" ? "no-network" : "ready";
}

/** Undefined heals it, and the pods that were stuck then start. */
export function setSickness(model: Model, machine: Machine, sickness: Sickness | undefined): void {
  Object.assign(machine, { sickness, latentSickness: undefined });
  const node = model.tables.nodes.get(machine.nodeName);
  if (!node || machine.kubelet.stoppedAt !== undefined) return;
  const conditions = conditionsFor(model, readinessOf(model, machine), node);
  model.tables.nodes.put({ ...node, status: { ...node.status, conditions } });
  for (const pod of model.index.podsOn(machine.nodeName)) if (!isMirror(pod) && !isReady(pod)) startSoon(model, pod);
}

/** A new kubelet's first status. It reads Ready before its plugins are back and before it has looked at its pods. */
export function kubeletReports(model: Model, machine: Machine): void {
  const node = model.tables.nodes.get(machine.nodeName) ?? model.state.unregistered?.[machine.nodeName];
  delete model.state.unregistered?.[machine.nodeName];
  const version = machine.kubelet.running;
  if (!node || !version) return;
  machine.kubelet.reportedAt = model.now;
  machine.kubelet.stoppedAt = undefined;
  const devices = Object.keys(machine.devices).map((name) => [name, "0"]);
  const nodeInfo = { ...node.status.nodeInfo, kubeletVersion: `v${version}`, bootID: machine.bootId };
  const conditions = conditionsFor(model, readinessOf(model, machine), node);
  const maxPods = documentIn(fileAt(machine, KUBELET_CONFIG)?.content)?.maxPods;
  const limit = typeof maxPods === "number" && { pods: String(maxPods) };
  const allocatable = { ...node.status.allocatable, ...limit, ...Object.fromEntries(devices) };
  model.tables.nodes.put({ ...node, status: { ...node.status, conditions, allocatable, nodeInfo } });
  if (machine.csiDrivers.length) publishDrivers(model, machine, []);
  if (devices.length || machine.csiDrivers.length) {
    model.later(PLUGIN_DELAY_MS, { type: "plugins-register", subject: machine.name, token: machine.kubelet.run });
  }

  const changesContainerHash = minorOf(kubeletVersionOf(node) ?? version) < 31 && minorOf(version) >= 31;
  const restartsAll = node.status.nodeInfo.bootID !== machine.bootId || changesContainerHash;
  for (const pod of model.index.podsOn(machine.nodeName)) {
    if (isMirror(pod) || hasFinished(pod)) continue;
    if (isTerminating(pod)) stopSoon(model, pod);
    else if (!isReady(pod)) startSoon(model, pod);
    else if (restartsAll) startSoon(model, setStage(model, pod, "unready", 1));
  }
  model.once(0, "publish-mirrors", machine.name);
}

export function pluginsRegister(model: Model, machine: Machine): void {
  const node = model.tables.nodes.get(machine.nodeName);
  if (!node) return;
  const allocatable = { ...node.status.allocatable, ...machine.devices };
  model.tables.nodes.put({ ...node, status: { ...node.status, allocatable } });
  publishDrivers(model, machine, machine.csiDrivers);
}

/** `silentSince` tells one silence from the next. */
export function nodeGoesStale(model: Model, machine: Machine, silentSince: string | undefined): void {
  const node = model.tables.nodes.get(machine.nodeName);
  if (!node || String(machine.kubelet.stoppedAt) !== silentSince) return;
  const status = { ...node.status, conditions: conditionsFor(model, "silent", node) };
  model.tables.nodes.put(withConditionTaints({ ...node, status }));
  for (const pod of model.index.podsOn(machine.nodeName)) if (isReady(pod)) setStage(model, pod, "unready");
  model.later(TOLERATION_MS, { type: "evict-from-lost-node", subject: machine.name, token: silentSince });
}

export function evictFromLostNode(model: Model, machine: Machine, silentSince: string | undefined): void {
  if (String(machine.kubelet.stoppedAt) !== silentSince) return;
  // The controller takes a cluster with no Ready node for its own partition, and evicts nothing.
  if (!model.tables.nodes.all().some(isReady)) return;
  for (const pod of model.index.podsOn(machine.nodeName)) {
    const toleration = tolerationFor(pod.spec, UNREACHABLE);
    const stays = isMirror(pod) || isDaemon(pod) || (toleration && toleration.tolerationSeconds === undefined);
    if (!stays) terminate(model, pod);
  }
}

/** Worked out when it is read, which spares a timer for each node. */
export function nodeLease(model: Model, { nodeName, kubelet }: Machine): Lease {
  const elapsed = Math.max(0, (kubelet.stoppedAt ?? model.now) - kubelet.reportedAt);
  const renewTime = microTime(kubelet.reportedAt + elapsed - (elapsed % LEASE_MS));
  const metadata = { name: nodeName, namespace: NODE_LEASE_NAMESPACE, resourceVersion: String(model.store.version) };
  return { kind: "Lease", metadata, spec: { holderIdentity: nodeName, renewTime } };
}
