import { isServing, keyOf } from "../../../kube/objects.js";
import type { CustomResource, OwnerReference } from "../../../kube/types.js";
import { SECOND } from "../../../util/duration.js";
import { HOSTNAME } from "../cluster/fit.js";
import type { Model } from "../model.js";
import type { WorkloadSpec } from "../spec.js";
import { amend, ensureBudget } from "./resources.js";

const OSD = "rook-ceph-osd";
const HOST_LABEL = "topology-location-host";
const API_VERSION = "ceph.rook.io/v1";
const OSD_DOWN = { health: "HEALTH_WARN", details: { OSD_DOWN: { severity: "HEALTH_WARN" } } };
const RECOVERY_MS = 60 * SECOND;

/** Returns the OSDs' Deployments, for the caller to add. */
export function installRook(model: Model, nodeNames: string[]): WorkloadSpec[] {
  const metadata = { namespace: "rook-ceph", name: "rook-ceph" };
  const spec = { disruptionManagement: { managePodBudgets: true } };
  const status = { phase: "Ready", ceph: { health: "HEALTH_OK" } };
  guardAsOne(
    model,
    model.tables.cephClusters.put({ apiVersion: API_VERSION, kind: "CephCluster", metadata, spec, status }),
  );
  return nodeNames.map((nodeName, id) => ({
    name: `rook-ceph/${OSD}-${id}`,
    replicas: 1,
    image: "quay.io/ceph/ceph:v19.2.1",
    labels: { app: OSD, "ceph-osd-id": `${id}`, osd: `${id}`, rook_cluster: "rook-ceph", [HOST_LABEL]: nodeName },
    nodeSelector: { [HOSTNAME]: nodeName },
    startSeconds: 15,
  }));
}

function ownerOf({ metadata: { name } }: CustomResource): OwnerReference {
  return { apiVersion: API_VERSION, kind: "CephCluster", name, controller: true };
}

function guardAsOne(model: Model, cluster: CustomResource): void {
  ensureBudget(
    model,
    { namespace: cluster.metadata.namespace, name: OSD },
    { app: OSD },
    { maxUnavailable: 1 },
    ownerOf(cluster),
  );
}

/** Whether all the OSDs of each host are up. */
function hostsOf(model: Model, { metadata: { namespace } }: CustomResource): Map<string, boolean> {
  const hosts = new Map<string, boolean>();
  for (const pod of model.index.podsMatching(namespace, { matchLabels: { app: OSD } })) {
    const host = pod.metadata.labels?.[HOST_LABEL] ?? "";
    hosts.set(host, (hosts.get(host) ?? true) && isServing(pod));
  }
  return hosts;
}

/** While a host's OSDs are down, the rest of its own may go and no other host's may. */
export function reconcileRook(model: Model): void {
  for (const cluster of model.tables.cephClusters.all()) {
    const { namespace } = cluster.metadata;
    const hosts = hostsOf(model, cluster);
    const [draining] = [...hosts].find(([, isUp]) => !isUp) ?? [];
    const isGuardedAsOne = model.tables.budgets.get(`${namespace}/${OSD}`) !== undefined;
    if (draining === undefined) {
      if (!isGuardedAsOne) model.once(RECOVERY_MS, "ceph-recovered", keyOf(cluster));
      continue;
    }
    amend(model.tables.cephClusters, cluster, { status: { ceph: OSD_DOWN } });
    if (!isGuardedAsOne) continue;
    model.tables.budgets.remove(`${namespace}/${OSD}`);
    for (const host of [...hosts.keys()].filter((it) => it !== draining)) {
      ensureBudget(
        model,
        { namespace, name: `${OSD}-host-${host}` },
        { [HOST_LABEL]: host },
        { maxUnavailable: 0 },
        ownerOf(cluster),
      );
    }
  }
}

export function cephRecovered(model: Model, key: string): void {
  const cluster = model.tables.cephClusters.get(key);
  const hosts = cluster && hostsOf(model, cluster);
  if (!cluster || !hosts || [...hosts.values()].includes(false)) return;
  amend(model.tables.cephClusters, cluster, { status: { ceph: { health: "HEALTH_OK" } } });
  for (const host of hosts.keys()) model.tables.budgets.remove(`${cluster.metadata.namespace}/${OSD}-host-${host}`);
  guardAsOne(model, cluster);
}
