import { slimObject, slimWorkload } from "../../kube/slim.js";
import type { ClusterSnapshot, OperatorResources } from "../../kube/snapshot.js";
import type { CustomResource, KubeObject, Pod, Workload } from "../../kube/types.js";
import { isPlainMap } from "../../util/collections.js";

/** The fields to keep. `*` stands for every key of a map, and a list's shape is that of its items. */
type Shape = true | { [field: string]: Shape };

function keep(value: unknown, shape: Shape): unknown {
  if (shape === true) return value;
  if (Array.isArray(value)) return value.map((item) => keep(item, shape));
  if (!isPlainMap(value)) return undefined;
  return Object.fromEntries(
    Object.entries(value).flatMap(([field, item]) => {
      const inner = Object.hasOwn(shape, field) ? shape[field] : shape["*"];
      return inner ? [[field, keep(item, inner)]] : [];
    }),
  );
}

function only<T extends KubeObject>(objects: readonly T[], shape: Record<string, Shape>): T[] {
  return objects.map(
    (object) => keep(slimObject(object), { apiVersion: true, kind: true, metadata: true, ...shape }) as T,
  );
}

function scrubPod(pod: Pod): Pod {
  const status = keep(pod.status, {
    phase: true,
    initContainerStatuses: { name: true, ready: true, state: { waiting: { reason: true } } },
    conditions: { type: true, status: true, reason: true, lastTransitionTime: true },
    containerStatuses: {
      name: true,
      image: true,
      ready: true,
      restartCount: true,
      state: { waiting: { reason: true }, running: true, terminated: true },
    },
  });
  return { ...pod, status: status as Pod["status"] };
}

function scrubOperators(operators: OperatorResources): OperatorResources {
  const isDrainPolicy = ({ metadata }: CustomResource): boolean => metadata.name === "node-drain-policy";
  return {
    cephClusters: only(operators.cephClusters, {
      spec: { disruptionManagement: { managePodBudgets: true } },
      status: { phase: true, ceph: { health: true, details: { "*": { severity: true } } } },
    }),
    longhornVolumes: only(operators.longhornVolumes, {
      spec: { numberOfReplicas: true },
      status: { state: true, robustness: true },
    }),
    longhornReplicas: only(operators.longhornReplicas, {
      spec: { volumeName: true, nodeID: true, healthyAt: true, failedAt: true },
      status: { currentState: true },
    }),
    longhornSettings: only(operators.longhornSettings.filter(isDrainPolicy), { value: true }),
    postgresClusters: only(operators.postgresClusters, {
      spec: { instances: true, enablePDB: true },
      status: { instances: true, readyInstances: true, currentPrimary: true, targetPrimary: true, phase: true },
    }),
  };
}

/** What decides where pods go and when they may leave. Fields are kept by name, so that no new one brings a secret. */
export function scrubCluster(cluster: ClusterSnapshot): ClusterSnapshot {
  const { operators, addons } = cluster;
  const slim = (kind: string, addon: Workload | undefined): Workload | undefined => addon && slimWorkload(kind, addon);
  const addonMaps = ["coredns", "kube-proxy"].flatMap((name) => cluster.configMaps[name] ?? []);
  return {
    configuredVersion: cluster.configuredVersion,
    nodes: only(cluster.nodes, { spec: { unschedulable: true, taints: true }, status: true }),
    pods: cluster.pods.map(scrubPod),
    budgets: only(cluster.budgets, { spec: true }),
    workloads: cluster.workloads,
    jobs: cluster.jobs,
    claims: only(cluster.claims, { spec: { volumeName: true, accessModes: true } }),
    volumes: only(cluster.volumes, { spec: { nodeAffinity: true, hostPath: true, csi: { driver: true } } }),
    services: [],
    webhooks: [],
    operators: operators.value ? { value: scrubOperators(operators.value) } : { error: "they could not be read" },
    configMaps: Object.fromEntries(only(addonMaps, {}).map((map) => [map.metadata.name, { ...map, data: {} }])),
    addons: { coreDns: slim("Deployment", addons.coreDns), kubeProxy: slim("DaemonSet", addons.kubeProxy) },
  };
}
