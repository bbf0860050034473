import type { ApiReader } from "../kube/client.js";
import { clusterConfigurationOf } from "../kube/kubeadm-config.js";
import { Collection, inNamespace, SYSTEM_NAMESPACE, systemPath } from "../kube/paths.js";
import { slimJob, slimNode, slimObject, slimPod, slimWorkload } from "../kube/slim.js";
import type { ClusterSnapshot, OperatorResources } from "../kube/snapshot.js";
import type * as Kube from "../kube/types.js";
import { attempt } from "../util/reading.js";

/** `system` reads only nodes and kube-system: enough to tell versions and health. */
export type Depth = "system" | "everything";

const CONFIG_MAPS = ["kubeadm-config", "kubelet-config", "kube-proxy", "coredns"];

async function listOf<T extends Kube.KubeObject>(
  api: ApiReader,
  path: string,
  keep: (item: T) => T = slimObject,
): Promise<T[]> {
  return (await api.list<T>(path, keep)).items;
}

export async function readStorage(
  api: ApiReader,
): Promise<Pick<OperatorResources, "cephClusters" | "longhornVolumes">> {
  const [cephClusters, longhornVolumes] = await Promise.all([
    listOf<Kube.CustomResource>(api, Collection.cephClusters),
    listOf<Kube.CustomResource>(api, Collection.longhornVolumes),
  ]);
  return { cephClusters, longhornVolumes };
}

async function readOperators(api: ApiReader, depth: Depth): Promise<OperatorResources> {
  const list = (path: string): Promise<Kube.CustomResource[]> =>
    depth === "system" ? Promise.resolve([]) : listOf(api, path);
  const [storage, longhornReplicas, longhornSettings, postgresClusters] = await Promise.all([
    depth === "system" ? { cephClusters: [], longhornVolumes: [] } : readStorage(api),
    list(Collection.longhornReplicas),
    list(Collection.longhornSettings),
    list(Collection.postgresClusters),
  ]);
  return { ...storage, longhornReplicas, longhornSettings, postgresClusters };
}

export async function readAddons(api: ApiReader): Promise<ClusterSnapshot["addons"]> {
  const [coreDns, kubeProxy] = await Promise.all([
    api.find<Kube.Workload>(systemPath(Collection.deployments, "coredns")),
    api.find<Kube.Workload>(systemPath(Collection.daemonSets, "kube-proxy")),
  ]);
  return { coreDns, kubeProxy };
}

export async function readCluster(api: ApiReader, depth: Depth): Promise<ClusterSnapshot> {
  const deep = <T extends Kube.KubeObject>(path: string, keep?: (item: T) => T): Promise<T[]> =>
    depth === "system" ? Promise.resolve([]) : listOf(api, path, keep);
  const workloadsOf = (kind: string, path: string): Promise<Kube.Workload[]> =>
    deep<Kube.Workload>(path, (item) => slimWorkload(kind, item));

  const [nodes, pods, budgets, workloads, jobs, claims, volumes, services, webhooks, operators, maps, addons] =
    await Promise.all([
      listOf(api, Collection.nodes, slimNode),
      listOf(api, depth === "system" ? inNamespace(Collection.pods, SYSTEM_NAMESPACE) : Collection.pods, slimPod),
      deep<Kube.Budget>(Collection.budgets),
      Promise.all([
        workloadsOf("Deployment", Collection.deployments),
        workloadsOf("StatefulSet", Collection.statefulSets),
        workloadsOf("DaemonSet", Collection.daemonSets),
      ]),
      deep<Kube.BatchJob>(Collection.jobs, slimJob),
      deep<Kube.VolumeClaim>(Collection.claims),
      deep<Kube.PersistentVolume>(Collection.volumes),
      deep<Kube.Service>(Collection.services),
      Promise.all(
        [Collection.validatingWebhooks, Collection.mutatingWebhooks].map((path) =>
          deep<Kube.WebhookConfiguration>(path),
        ),
      ),
      attempt(() => readOperators(api, depth)),
      Promise.all(CONFIG_MAPS.map((name) => api.find<Kube.ConfigMap>(systemPath(Collection.configMaps, name)))),
      readAddons(api),
    ]);
  const configMaps = Object.fromEntries(maps.flatMap((map) => (map ? [[map.metadata.name, map]] : [])));
  return {
    nodes,
    pods,
    budgets,
    workloads: workloads.flat(),
    jobs: jobs.filter(({ spec }) => spec.podFailurePolicy),
    claims,
    volumes,
    services,
    webhooks: webhooks.flat(),
    operators,
    configMaps,
    addons,
    configuredVersion: clusterConfigurationOf(configMaps["kubeadm-config"])?.version,
  };
}
