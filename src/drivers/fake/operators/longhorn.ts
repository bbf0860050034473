import { isServing, keyOf } from "../../../kube/objects.js";
import type { CustomResource, Labels, Pod } from "../../../kube/types.js";
import { groupBy } from "../../../util/collections.js";
import { SECOND } from "../../../util/duration.js";
import { createPod } from "../cluster/pods.js";
import { digest } from "../memo.js";
import type { Model } from "../model.js";
import type { OperatorsSpec } from "../spec.js";
import { amend, ensureBudget, isCordoned } from "./resources.js";
import { INSTANCE_MANAGER } from "./triggers.js";

const NAMESPACE = "longhorn-system";
const API_VERSION = "longhorn.io/v1beta2";
const MANAGER = { "longhorn.io/component": "instance-manager" };
const REBUILD_MS = 60 * SECOND;

function managerLabels(nodeName: string): Labels {
  return {
    ...MANAGER,
    "longhorn.io/instance-manager-type": "aio",
    "longhorn.io/managed-by": "longhorn-manager",
    "longhorn.io/node": nodeName,
  };
}

/** Returns the instance managers' pods, for the caller to start. */
export function installLonghorn(
  model: Model,
  spec: NonNullable<OperatorsSpec["longhorn"]>,
  nodeNames: string[],
): Omit<Pod, "status">[] {
  const { longhornSettings, longhornVolumes, longhornReplicas } = model.tables;
  const head = (kind: string, name: string): CustomResource => ({
    apiVersion: API_VERSION,
    kind,
    metadata: { namespace: NAMESPACE, name },
  });
  longhornSettings.put({
    ...head("Setting", "node-drain-policy"),
    value: spec.drainPolicy ?? "block-if-contains-last-replica",
  });
  for (const { name, nodes } of spec.volumes) {
    longhornVolumes.put({
      ...head("Volume", name),
      spec: { numberOfReplicas: nodes.length },
      status: { state: "attached", robustness: "healthy" },
    });
    for (const nodeID of nodes) {
      const replica = { volumeName: name, nodeID, healthyAt: model.timestamp(), failedAt: "" };
      longhornReplicas.put({
        ...head("Replica", `${name}-r-${digest(nodeID, 8)}`),
        spec: replica,
        status: { currentState: "running" },
      });
    }
  }
  return nodeNames.map((nodeName) => {
    const name = `instance-manager-${digest(nodeName)}`;
    const labels = managerLabels(nodeName);
    const ownerReferences = [{ apiVersion: API_VERSION, kind: INSTANCE_MANAGER, name, controller: true }];
    ensureBudget(model, { namespace: NAMESPACE, name }, labels, { minAvailable: 1 });
    const containers = [{ name: "instance-manager", image: "longhornio/longhorn-instance-manager:v1.8.1" }];
    return {
      kind: "Pod",
      metadata: { namespace: NAMESPACE, name, labels, ownerReferences },
      spec: { nodeName, containers },
    };
  });
}

function isHealthy({ spec }: CustomResource): boolean {
  return Boolean(spec?.healthyAt) && !spec?.failedAt;
}

/** Keeps an instance manager that has gone, so that it can return when its node does. */
export function rememberManager(model: Model, pod: Pod): void {
  model.state.absentManagers[keyOf(pod)] = pod;
}

export function reconcileLonghorn(model: Model): void {
  for (const [key, { metadata, spec }] of Object.entries(model.state.absentManagers)) {
    if (isCordoned(model, spec.nodeName)) continue;
    delete model.state.absentManagers[key];
    const { namespace, name, labels, ownerReferences } = metadata;
    createPod(model, { kind: "Pod", metadata: { namespace, name, labels, ownerReferences }, spec });
  }
  const managers = model.index.podsMatching(namespaceOf(model), { matchLabels: MANAGER });
  const replicas = updateHealth(model, new Set(managers.filter(isServing).map((pod) => pod.spec.nodeName)));
  for (const pod of managers.filter(isServing)) {
    const nodeName = pod.spec.nodeName ?? "";
    if (isCordoned(model, nodeName) && canRelease(model, nodeName, replicas)) model.tables.budgets.remove(keyOf(pod));
    else ensureBudget(model, pod.metadata, { ...MANAGER, "longhorn.io/node": nodeName }, { minAvailable: 1 });
  }
}

function namespaceOf({ tables }: Model): string {
  return (tables.longhornSettings.all()[0] ?? tables.longhornVolumes.all()[0])?.metadata.namespace ?? NAMESPACE;
}

/** Returns each volume's healthy replicas. */
function updateHealth(model: Model, served: Set<unknown>): Map<unknown, CustomResource[]> {
  const { longhornReplicas, longhornVolumes } = model.tables;
  for (const replica of longhornReplicas.all()) {
    const isServed = served.has(replica.spec?.nodeID);
    if (isServed && !isHealthy(replica)) model.once(REBUILD_MS, "longhorn-rebuilt", keyOf(replica));
    if (!isServed && isHealthy(replica) && replica.status?.currentState === "running") {
      amend(longhornReplicas, replica, { spec: { failedAt: model.timestamp() }, status: { currentState: "stopped" } });
    }
  }
  const healthy = groupBy(longhornReplicas.all().filter(isHealthy), (replica) => replica.spec?.volumeName);
  for (const volume of longhornVolumes.all().filter(({ status }) => status?.state === "attached")) {
    const count = healthy.get(volume.metadata.name)?.length ?? 0;
    const robustness = count >= Number(volume.spec?.numberOfReplicas) ? "healthy" : count ? "degraded" : "faulted";
    amend(longhornVolumes, volume, { status: { robustness } });
  }
  return healthy;
}

function canRelease(model: Model, nodeName: string, healthy: Map<unknown, CustomResource[]>): boolean {
  const { longhornSettings, claims, longhornVolumes } = model.tables;
  const namespace = namespaceOf(model);
  const isVolumeInUse = model.index.podsOn(nodeName).some((pod) =>
    pod.spec.volumes?.some(({ persistentVolumeClaim: source }) => {
      const volume = claims.get(`${pod.metadata.namespace}/${source?.claimName}`)?.spec.volumeName;
      return longhornVolumes.get(`${namespace}/${volume}`);
    }),
  );
  if (isVolumeInUse) return false;
  const policy = longhornSettings.get(`${namespace}/node-drain-policy`)?.value ?? "";
  if (policy === "always-allow" || policy.startsWith("block-for-eviction")) return true;
  const isSpare = (replica: CustomResource): boolean =>
    replica.spec?.nodeID !== nodeName ||
    (policy === "allow-if-replica-is-stopped" && replica.status?.currentState === "stopped");
  return [...healthy.values()].every((replicas) => replicas.some(isSpare));
}

export function longhornRebuilt(model: Model, key: string): void {
  const replica = model.tables.longhornReplicas.get(key);
  const fields = { spec: { failedAt: "", healthyAt: model.timestamp() }, status: { currentState: "running" } };
  if (replica) amend(model.tables.longhornReplicas, replica, fields);
  reconcileLonghorn(model);
}
