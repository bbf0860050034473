import { plainVersion } from "../util/version.js";
import { SYSTEM_NAMESPACE } from "./paths.js";
import type {
  Budget,
  Condition,
  Container,
  ContainerStatus,
  KubeObject,
  LabelSelector,
  Labels,
  Node,
  OwnerReference,
  Pod,
  Requirement,
} from "./types.js";

/** `namespace/name`, or the name alone. */
export function keyOf({ metadata }: KubeObject): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

/** Its kubelet has stopped reporting. */
export function isSilent(node: Node | undefined): boolean {
  return node !== undefined && readyCondition(node)?.status === "Unknown";
}

export function readyCondition(object: Node | Pod): Condition | undefined {
  return object.status.conditions?.find((condition) => condition.type === "Ready");
}

export function isReady(object: Node | Pod): boolean {
  return readyCondition(object)?.status === "True";
}

export function isTerminating(pod: Pod): boolean {
  return pod.metadata.deletionTimestamp !== undefined;
}

/** Healthy as a disruption budget counts it. */
export function isServing(pod: Pod): boolean {
  return isReady(pod) && !isTerminating(pod);
}

export function hasFinished(pod: Pod): boolean {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}

export function isMirror(pod: Pod): boolean {
  return pod.metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
}

/** Changes whenever the kubelet replaces a static pod. */
export function configHash(pod: Pod): string | undefined {
  return pod.metadata.annotations?.["kubernetes.io/config.hash"];
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isDaemon(pod: Pod): boolean {
  return controllerOf(pod)?.kind === "DaemonSet";
}

export const TEST_POD_LABEL = "kuberoll.io/test-pod";

export function isTestPod({ metadata }: Pod): boolean {
  return metadata.namespace === SYSTEM_NAMESPACE && metadata.labels?.[TEST_POD_LABEL] !== undefined;
}

/** Whether a drain has any business with it. Finished pods hold nothing but their logs. */
export function leavesInDrain(pod: Pod): boolean {
  return !isMirror(pod) && !isDaemon(pod) && !hasFinished(pod) && !isTestPod(pod);
}

export interface WorkloadRef {
  kind: string;
  namespace: string;
  name: string;
}

/** What keeps a pod running. A Deployment stands in for its ReplicaSets, which come and go. */
export function workloadOf(pod: Pod): WorkloadRef | undefined {
  const owner = controllerOf(pod);
  if (!owner) return undefined;
  const namespace = pod.metadata.namespace ?? "default";
  const hash = pod.metadata.labels?.["pod-template-hash"];
  if (owner.kind === "ReplicaSet" && hash && owner.name.endsWith(`-${hash}`)) {
    return { kind: "Deployment", namespace, name: owner.name.slice(0, -hash.length - 1) };
  }
  return { kind: owner.kind, namespace, name: owner.name };
}

/** Whether its controller is sure to replace a pod. Of an operator's own kinds that is not known. */
export function isReplicated(workload: WorkloadRef | undefined): boolean {
  return /^(Deployment|StatefulSet|ReplicaSet|ReplicationController)$/.test(workload?.kind ?? "");
}

/** `namespace/name` of the pod's workload, or of the pod. */
export function ownerSubject(pod: Pod): string {
  const workload = workloadOf(pod);
  return workload ? `${workload.namespace}/${workload.name}` : keyOf(pod);
}

/** It ends by itself, and starts over or fails if it is evicted: a Job's pod, an Argo Workflow's, or a Tekton TaskRun's. */
export function runsToCompletion(pod: Pod): boolean {
  return /^(Job|Workflow|TaskRun)$/.test(controllerOf(pod)?.kind ?? "");
}

export function isUnschedulable(pod: Pod): boolean {
  return pod.status.conditions?.some(({ type, status }) => type === "PodScheduled" && status === "False") ?? false;
}

/** The first of its containers that waits. While an init container has not ended, the others all do. */
export function waitingContainer({ status }: Pod): ContainerStatus | undefined {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].find(
    ({ state }) => state?.waiting,
  );
}

/** Such as `ImagePullBackOff`. */
export function waitingReason(pod: Pod): string | undefined {
  return waitingContainer(pod)?.state?.waiting?.reason;
}

/** Such as `Deployment shop/web`. */
export function workloadKey({ kind, namespace, name }: WorkloadRef): string {
  return `${kind} ${namespace}/${name}`;
}

export function kubeletVersionOf(node: Node): string | undefined {
  return plainVersion(node.status.nodeInfo.kubeletVersion);
}

export function hasControlPlaneRole({ metadata: { labels = {} } }: Node): boolean {
  return "node-role.kubernetes.io/control-plane" in labels || "node-role.kubernetes.io/master" in labels;
}

export function zoneOf(node: Node): string | undefined {
  return node.metadata.labels?.["topology.kubernetes.io/zone"];
}

/** NotReady only because no network plugin has been installed. */
export function lacksNetworkPlugin(node: Node): boolean {
  const ready = readyCondition(node);
  return (
    ready?.status === "False" &&
    /NetworkPluginNotReady|cni (plugin not|config un)initialized/i.test(ready.message ?? "")
  );
}

/** The conditions under which a node takes no new pods, although it reads Ready. */
export function pressuresOn(node: Node | undefined): string[] {
  return (node?.status.conditions ?? [])
    .filter(({ type, status }) => /^((Disk|Memory|PID)Pressure|NetworkUnavailable)$/.test(type) && status === "True")
    .map(({ type }) => type);
}

export function meets({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return Number(value) > Number(values[0]);
    case "Lt":
      return Number(value) < Number(values[0]);
    default:
      return false;
  }
}

/** An empty selector matches everything, and a missing one nothing. */
export function selects(selector: LabelSelector | null | undefined, labels: Labels = {}): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(requirement, labels)) ?? true;
}

export function guards(budget: Budget, pod: Pod): boolean {
  return budget.metadata.namespace === pod.metadata.namespace && selects(budget.spec.selector, pod.metadata.labels);
}

export function containersOf({ spec }: Pod): Container[] {
  return [...spec.containers, ...(spec.initContainers ?? [])];
}
