import type { Truth } from "../../src/drivers/fake/index.js";

/** The checker's own reading of versions and objects, so that a mistake in the engine's cannot hide itself. */

export type NodeObject = ReturnType<Truth["nodes"]>[number];
export type PodObject = ReturnType<Truth["pods"]>[number];

export function minorOf(version: string): number {
  return Number(version.split(".")[1]);
}

export function isNewer(version: string, other: string): boolean {
  const patchOf = (text: string): number => Number(text.split(".")[2]);
  return (minorOf(version) - minorOf(other) || patchOf(version) - patchOf(other)) > 0;
}

export function isReady(node: NodeObject | undefined): boolean {
  return node?.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** It stays on a worker, in service too, until its kubelet has caught up. */
export const KUBEADM_AHEAD = "kuberoll.io/kubeadm-ahead";

export function annotated(node: NodeObject): boolean {
  return Object.keys(node.metadata.annotations ?? {}).some(
    (key) => /kuberoll|scale-down-disabled/.test(key) && key !== KUBEADM_AHEAD,
  );
}

export function hasEnded({ status }: PodObject): boolean {
  return status.phase === "Succeeded" || status.phase === "Failed";
}

export function isServing({ metadata, status }: PodObject): boolean {
  const isReady = status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
  return isReady && !metadata.deletionTimestamp;
}

export function podsToDrain(truth: Truth, nodeName: string): string[] {
  return truth
    .podsOn(nodeName)
    .filter((pod) => !hasEnded(pod))
    .filter(({ metadata }) => !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node"))
    .filter(({ metadata }) => !metadata.annotations?.["kubernetes.io/config.mirror"])
    .filter(({ metadata }) => !metadata.name.startsWith("kuberoll-test-"))
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
}
