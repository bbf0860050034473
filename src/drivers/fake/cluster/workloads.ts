import { controllerOf, isReady, keyOf } from "../../../kube/objects.js";
import type { Labels, Node, Pod, Workload } from "../../../kube/types.js";
import type { Table } from "../api/store.js";
import { digest } from "../memo.js";
import type { Model } from "../model.js";
import type { WorldEvent } from "../state.js";
import { isChosenBy, tolerationFor } from "./fit.js";
import type { Family } from "./indexes.js";
import { createPod, terminate } from "./pods.js";

export const WORKLOAD_TABLES = {
  Deployment: "deployments",
  StatefulSet: "statefulSets",
  DaemonSet: "daemonSets",
} as const;

export function tableFor(model: Model, kind: string | undefined): Table<Workload> | undefined {
  const name = WORKLOAD_TABLES[kind as keyof typeof WORKLOAD_TABLES];
  return name && model.tables[name];
}

export function findWorkload(model: Model, owner: string): Workload | undefined {
  const [kind, key = ""] = owner.split(" ");
  return tableFor(model, kind)?.get(key);
}

export function ownerKeyOf(workload: Workload): string {
  return `${workload.kind} ${keyOf(workload)}`;
}

export function templateHash(workload: Workload): string {
  return digest(JSON.stringify(workload.spec.template), 10);
}

/** What the pods of one revision share, so that it is held in memory once. */
const stamps = new WeakMap<object, Pick<Pod["metadata"], "labels" | "ownerReferences">>();

/** `place` is a StatefulSet's ordinal or a DaemonSet's node. */
export function podFrom(model: Model, workload: Workload, place?: number | string): Omit<Pod, "status"> {
  const { kind = "", metadata, spec } = workload;
  const revision = model.state.revisions[ownerKeyOf(workload)] ?? "";
  const isDeployment = kind === "Deployment";
  const parent = isDeployment ? `${metadata.name}-${revision}` : metadata.name;
  const hashLabel: Labels = { [isDeployment ? "pod-template-hash" : "controller-revision-hash"]: revision };
  const stamp = stamps.get(spec) ?? {
    labels: { ...spec.template.metadata?.labels, ...hashLabel },
    ownerReferences: [
      { apiVersion: "apps/v1", kind: isDeployment ? "ReplicaSet" : kind, name: parent, controller: true },
    ],
  };
  stamps.set(spec, stamp);
  const name = `${parent}-${typeof place === "number" ? place : model.uniqueId()}`;
  return {
    kind: "Pod",
    metadata: { name, namespace: metadata.namespace, annotations: spec.template.metadata?.annotations, ...stamp },
    spec: typeof place === "string" ? { ...spec.template.spec, nodeName: place } : spec.template.spec,
  };
}

/** The conditions that the DaemonSet controller makes its pods tolerate all begin so. */
const NODE_CONDITION_TAINT = "node.kubernetes.io/";

export function wantsDaemon(node: Node, { spec: { template } }: Workload): boolean {
  const isTolerable = (node.spec.taints ?? []).every(
    (taint) =>
      taint.effect === "PreferNoSchedule" ||
      taint.key.startsWith(NODE_CONDITION_TAINT) ||
      tolerationFor(template.spec, taint),
  );
  return isTolerable && isChosenBy(node, template.spec);
}

export function reconcileWorkload(model: Model, { subject: owner }: WorldEvent): void {
  const workload = findWorkload(model, owner);
  const family = model.index.family(owner);
  if (!workload) {
    for (const pod of model.index.pods(family.live)) terminate(model, pod);
    return;
  }
  if (workload.kind === "Deployment") reconcileDeployment(model, workload, family);
  else if (workload.kind === "StatefulSet") reconcileStatefulSet(model, workload, family);
  else if (family.ready.size === family.all.size) retireOutdated(model, workload, family);
  updateStatus(model, workload);
}

function updatedCount(model: Model, workload: Workload, family: Family): number {
  return family.liveByRevision.get(model.state.revisions[ownerKeyOf(workload)] ?? "")?.size ?? 0;
}

function retireOutdated(model: Model, workload: Workload, family: Family): void {
  const current = model.state.revisions[ownerKeyOf(workload)];
  for (const [revision, [key]] of family.liveByRevision) {
    const pod = revision !== current && key && model.tables.pods.get(key);
    if (!pod) continue;
    terminate(model, pod);
    return;
  }
}

/** Rolls with a surge of one pod and none unavailable. */
function reconcileDeployment(model: Model, workload: Workload, family: Family): void {
  const wanted = workload.spec.replicas ?? 1;
  const updated = updatedCount(model, workload, family);
  const isRolling = updated < family.live.size;
  const size = isRolling && updated < wanted ? wanted + 1 : wanted;
  while (family.live.size < size) createPod(model, podFrom(model, workload));
  if (family.live.size <= wanted) return;
  const pods = model.index.pods(family.live).reverse();
  if (!isRolling) {
    const surplus = pods.sort((a, b) => Number(isReady(a)) - Number(isReady(b))).slice(0, pods.length - wanted);
    for (const pod of surplus) terminate(model, pod);
    return;
  }
  const current = family.liveByRevision.get(model.state.revisions[ownerKeyOf(workload)] ?? "");
  const useless = pods.find((pod) => !isReady(pod) && !current?.has(keyOf(pod)));
  if (useless) terminate(model, useless);
  else if (family.ready.size > wanted) retireOutdated(model, workload, family);
}

function reconcileStatefulSet(model: Model, workload: Workload, family: Family): void {
  const wanted = workload.spec.replicas ?? 1;
  for (let ordinal = 0; ordinal < wanted; ordinal++) {
    if (!family.all.has(`${keyOf(workload)}-${ordinal}`)) createPod(model, statefulPod(model, workload, ordinal));
  }
  for (const pod of model.index.pods(family.live)) {
    if (Number(pod.metadata.name.split("-").at(-1)) >= wanted) terminate(model, pod);
  }
  if (family.ready.size === family.all.size) retireOutdated(model, workload, family);
}

/** Claims are found by their names, `TEMPLATE-POD`, since a survey does not keep the claim templates. */
export function statefulPod(model: Model, workload: Workload, ordinal: number): Omit<Pod, "status"> {
  const pod = podFrom(model, workload, ordinal);
  const claims = (model.state.claimTemplates[ownerKeyOf(workload)] ?? []).map((name) => ({
    name,
    persistentVolumeClaim: { claimName: `${name}-${pod.metadata.name}` },
  }));
  return claims.length ? { ...pod, spec: { ...pod.spec, volumes: [...(pod.spec.volumes ?? []), ...claims] } } : pod;
}

export function updateStatus(model: Model, workload: Workload): void {
  const family = model.index.family(ownerKeyOf(workload));
  const [ready, updated] = [family.ready.size, updatedCount(model, workload, family)];
  const counts =
    workload.kind === "DaemonSet"
      ? { desiredNumberScheduled: family.all.size, updatedNumberScheduled: updated, numberReady: ready }
      : { replicas: family.live.size, updatedReplicas: updated, readyReplicas: ready };
  const status = { observedGeneration: workload.metadata.generation, ...counts };
  if (JSON.stringify(status) !== JSON.stringify(workload.status))
    tableFor(model, workload.kind)?.put({ ...workload, status });
}

export function placeDaemon(model: Model, workload: Workload, node: Node | undefined): void {
  if (!node || !wantsDaemon(node, workload)) return;
  const { all } = model.index.family(ownerKeyOf(workload));
  if (model.index.podsOn(node.metadata.name).some((pod) => all.has(keyOf(pod)))) return;
  createPod(model, podFrom(model, workload, node.metadata.name));
}

/** Stands in for the controllers that replace a pod one for one: DaemonSets, Jobs, and operators. */
export function replacePod(model: Model, { subject: owner, pod }: WorldEvent): void {
  if (!pod) return;
  const workload = findWorkload(model, owner);
  if (workload) {
    placeDaemon(model, workload, model.tables.nodes.get(pod.spec.nodeName ?? ""));
    return;
  }
  const { namespace, labels, annotations, ownerReferences } = pod.metadata;
  const controller = controllerOf(pod);
  const getsNewName = controller?.kind === "Job" || controller?.kind === "ReplicaSet";
  const name = getsNewName ? `${controller.name}-${model.uniqueId()}` : pod.metadata.name;
  const metadata = { name, namespace, labels, annotations, ownerReferences };
  createPod(model, { kind: "Pod", metadata, spec: { ...pod.spec, nodeName: undefined } });
}
