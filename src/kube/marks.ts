import { plainVersion } from "../util/version.js";
import type { ApiClient } from "./client.js";
import type { NodeBaseline } from "./node-health.js";
import { Collection, objectPath } from "./paths.js";
import type { Node } from "./types.js";

/** Everything that kuberoll puts on a Node says so on the Node itself, so that any later run can take it off. */

const MARK_FORMAT = 1;
export const OUR_CORDON = "kuberoll.io/cordoned";
const KEPT_BASELINE = "kuberoll.io/baseline";
const OUR_SCALE_DOWN_BAN = "kuberoll.io/scale-down-disabled";
const SCALE_DOWN_BAN = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const OUR_EXCLUSION = "kuberoll.io/excluded-from-load-balancers";
const EXCLUSION = "node.kubernetes.io/exclude-from-external-load-balancers";
const KUBEADM_AHEAD = "kuberoll.io/kubeadm-ahead";
const STEERING_TAINT = "kuberoll.io/awaiting-maintenance";

function has(node: Node, annotation: string): boolean {
  return node.metadata.annotations?.[annotation] !== undefined;
}

export function isOurCordon(node: Node): boolean {
  return node.spec.unschedulable === true && has(node, OUR_CORDON);
}

export function isCordonedByOthers(node: Node | undefined): boolean {
  return node?.spec.unschedulable === true && !isOurCordon(node);
}

export function isSteered(node: Node): boolean {
  return node.spec.taints?.some((taint) => taint.key === STEERING_TAINT) ?? false;
}

export function isTakenOut(node: Node): boolean {
  return has(node, OUR_CORDON) || has(node, OUR_SCALE_DOWN_BAN) || has(node, OUR_EXCLUSION);
}

function nodePath(name: string): string {
  return objectPath(Collection.nodes, { name });
}

function withoutSteering(node: Node): object {
  if (!isSteered(node)) return {};
  const taints = node.spec.taints?.filter((taint) => taint.key !== STEERING_TAINT) ?? [];
  return { taints: taints.length > 0 ? taints : null };
}

/** Someone else's cordon is left unmarked, and so is never released. */
export function cordonNode(api: ApiClient, name: string, run: string): Promise<Node | undefined> {
  return api.update<Node>(nodePath(name), (node) => {
    const annotations: Record<string, string> = {};
    if (!node.spec.unschedulable) annotations[OUR_CORDON] = JSON.stringify({ format: MARK_FORMAT, run });
    const ban = node.metadata.annotations?.[SCALE_DOWN_BAN];
    if (ban !== "true") {
      annotations[SCALE_DOWN_BAN] = "true";
      annotations[OUR_SCALE_DOWN_BAN] = JSON.stringify({ format: MARK_FORMAT, run, was: ban });
    }
    return Object.keys(annotations).length > 0
      ? { metadata: { annotations }, spec: { unschedulable: true } }
      : undefined;
  });
}

export function isExcluded(node: Node): boolean {
  return node.metadata.labels?.[EXCLUSION] !== undefined;
}

/** Someone else's label, such as kubeadm's on a control plane, is left unmarked, and so stays. */
export function excludeFromLoadBalancers(api: ApiClient, name: string, run: string): Promise<Node | undefined> {
  const annotations = { [OUR_EXCLUSION]: JSON.stringify({ format: MARK_FORMAT, run }) };
  return api.update<Node>(nodePath(name), (node) =>
    isExcluded(node) ? undefined : { metadata: { annotations, labels: { [EXCLUSION]: "true" } } },
  );
}

/** Anyone may have written over a mark. */
function readMark<T>(node: Node | undefined, annotation: string): T | undefined {
  try {
    return JSON.parse(node?.metadata.annotations?.[annotation] ?? "") ?? undefined;
  } catch {
    return undefined;
  }
}

function formerBan(node: Node): string | null {
  return readMark<{ was?: string }>(node, OUR_SCALE_DOWN_BAN)?.was ?? null;
}

/** For a sick node whose run is given up: with the journal gone, only this tells what worked on it before. */
export async function keepBaseline(api: ApiClient, name: string, baseline: NodeBaseline): Promise<void> {
  const annotations = { [KEPT_BASELINE]: JSON.stringify({ format: MARK_FORMAT, baseline }) };
  await api.update<Node>(nodePath(name), (node) =>
    has(node, KEPT_BASELINE) ? undefined : { metadata: { annotations } },
  );
}

export function keptBaseline(node: Node | undefined): NodeBaseline | undefined {
  return readMark<{ baseline?: NodeBaseline }>(node, KEPT_BASELINE)?.baseline;
}

/** The last kubeadm that ran on a worker whose kubelet has yet to follow. An earlier one can no longer run there. */
export function kubeadmAheadOn(node: Node | undefined): string | undefined {
  const version = readMark<{ version?: unknown }>(node, KUBEADM_AHEAD)?.version;
  return typeof version === "string" ? plainVersion(version) : undefined;
}

/** It outlasts its run, and goes with an undefined `version`. */
export function markKubeadmAhead(api: ApiClient, name: string, version: string | undefined): Promise<Node | undefined> {
  const annotations = { [KUBEADM_AHEAD]: version ? JSON.stringify({ format: MARK_FORMAT, version }) : null };
  return api.update<Node>(nodePath(name), () => ({ metadata: { annotations } }));
}

/** Takes off the marks of a node that is out or awaits its drain, and kuberoll's cordon. */
export function releaseNode(api: ApiClient, name: string): Promise<Node | undefined> {
  return api.update<Node>(nodePath(name), (node) => {
    if (!isTakenOut(node) && !isSteered(node)) return undefined;
    const ban = has(node, OUR_SCALE_DOWN_BAN) ? { [OUR_SCALE_DOWN_BAN]: null, [SCALE_DOWN_BAN]: formerBan(node) } : {};
    return {
      metadata: {
        annotations: { [OUR_CORDON]: null, [KEPT_BASELINE]: null, [OUR_EXCLUSION]: null, ...ban },
        ...(has(node, OUR_EXCLUSION) && { labels: { [EXCLUSION]: null } }),
      },
      spec: { ...(has(node, OUR_CORDON) ? { unschedulable: null } : {}), ...withoutSteering(node) },
    };
  });
}

/** Asks the scheduler to prefer other nodes, so that an evicted pod lands where it will not be evicted again. */
export function steerAwayFrom(api: ApiClient, name: string): Promise<Node | undefined> {
  return api.update<Node>(nodePath(name), (node) => {
    const taint = { key: STEERING_TAINT, value: String(MARK_FORMAT), effect: "PreferNoSchedule" };
    return isSteered(node) ? undefined : { spec: { taints: [...(node.spec.taints ?? []), taint] } };
  });
}

export function stopSteering(api: ApiClient, name: string): Promise<Node | undefined> {
  return api.update<Node>(nodePath(name), (node) => (isSteered(node) ? { spec: withoutSteering(node) } : undefined));
}
