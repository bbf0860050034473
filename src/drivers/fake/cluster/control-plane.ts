import { SYSTEM_NAMESPACE } from "../../../kube/paths.js";
import { SECOND } from "../../../util/duration.js";
import type { Model } from "../model.js";
import { LEADERS, type Leader, type Machine, type Need, type StaticPod } from "../state.js";
import { reconnect } from "./connections.js";

const ELECTION_MS = 15 * SECOND;
export const RENEWAL_MS = 2 * SECOND;

export function componentOf(machine: Machine, name: string): StaticPod | undefined {
  return machine.staticPods[`${SYSTEM_NAMESPACE}/${name}`];
}

export function isWorking(model: Model, machine: Machine, name: string): boolean {
  const pod = componentOf(machine, name);
  return pod?.ready === true && (pod.certificateExpires ?? Infinity) > model.now;
}

export function isEtcdUp(model: Model, machine: Machine): boolean {
  if (machine.etcdUpAt === undefined)
    return machine.etcdCluster === model.state.restoredEtcd?.cluster && isWorking(model, machine, "etcd");
  return machine.power === "on" && machine.etcdUpAt <= model.now;
}

export function etcdMembers(model: Model): Machine[] {
  const { externalEtcd, restoredEtcd } = model.state;
  return externalEtcd
    ? model.etcdHosts
    : (restoredEtcd?.hosts.map((name) => model.machine(name)) ?? model.controlPlanes);
}

export function hasQuorum(model: Model): boolean {
  const members = etcdMembers(model);
  return members.length === 0 || members.filter((it) => isEtcdUp(model, it)).length > members.length / 2;
}

/** A stacked API server talks to its own etcd member alone. */
export function servesApi(model: Model, machine: Machine): boolean {
  if (!isWorking(model, machine, "kube-apiserver")) return false;
  return (model.state.externalEtcd || isEtcdUp(model, machine)) && hasQuorum(model);
}

export function isMet(model: Model, need: Need): boolean {
  if (need !== "api") return model.state.leaders[need] !== undefined;
  return model.controlPlanes.some((machine) => servesApi(model, machine));
}

function canLead(model: Model, machine: Machine, leader: Leader): boolean {
  return isWorking(model, machine, leader) && servesApi(model, machine);
}

function release(model: Model, need: Need): void {
  for (const event of model.state.parked[need].splice(0)) model.later(0, event);
}

/** Draws the consequences of a static pod's start or stop. */
export function refreshControlPlane(model: Model): void {
  const { leaders } = model.state;
  reconnect(model, (machine) => isWorking(model, machine, "kube-apiserver"));
  for (const leader of LEADERS) {
    const holder = leaders[leader];
    if (holder && !canLead(model, model.machine(holder), leader)) delete leaders[leader];
    const hasCandidate = model.controlPlanes.some((machine) => canLead(model, machine, leader));
    if (!leaders[leader] && hasCandidate) model.once(ELECTION_MS, "elect", leader);
  }
  if (isMet(model, "api")) release(model, "api");
  for (const machine of model.controlPlanes) model.wake(machine);
}

/** The Lease goes to the host after its last holder, which is likely the next to be disturbed. */
export function elect(model: Model, leader: Leader): void {
  const { controlPlanes: machines } = model;
  const last = model.tables.leases.get(`${SYSTEM_NAMESPACE}/${leader}`)?.spec.holderIdentity;
  const next = machines.findIndex(({ nodeName }) => last?.startsWith(`${nodeName}_`)) + 1;
  const winner = [...machines.slice(next), ...machines].find((machine) => canLead(model, machine, leader));
  if (!winner) return;
  model.state.leaders[leader] = winner.name;
  renewLease(model, leader, `${winner.nodeName}_${model.uniqueId()}`);
  release(model, leader);
}

export function microTime(time: number): string {
  return new Date(time).toISOString().replace("Z", "000Z");
}

function renewLease(model: Model, name: Leader, holderIdentity: string | undefined): void {
  const spec = { holderIdentity, leaseDurationSeconds: 15, renewTime: microTime(model.now) };
  model.tables.leases.put({ kind: "Lease", metadata: { name, namespace: SYSTEM_NAMESPACE }, spec });
}

export function renewLeases(model: Model): void {
  for (const leader of LEADERS) {
    const holder = model.tables.leases.get(`${SYSTEM_NAMESPACE}/${leader}`)?.spec.holderIdentity;
    if (model.state.leaders[leader]) renewLease(model, leader, holder);
  }
  model.once(RENEWAL_MS, "renew-leases");
}
