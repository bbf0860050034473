import type { Reading } from "../util/reading.js";
import type {
  BatchJob,
  Budget,
  ConfigMap,
  CustomResource,
  Node,
  PersistentVolume,
  Pod,
  Service,
  VolumeClaim,
  WebhookConfiguration,
  Workload,
} from "./types.js";

/** Operators' own resources. The lists are empty where the operator is not installed. */
export interface OperatorResources {
  cephClusters: CustomResource[];
  longhornVolumes: CustomResource[];
  longhornReplicas: CustomResource[];
  longhornSettings: CustomResource[];
  postgresClusters: CustomResource[];
}

/** The API's side. Pods and workloads are cut down to the fields in kube/types.ts, and have `kind` set. */
export interface ClusterSnapshot {
  nodes: Node[];
  pods: Pod[];
  budgets: Budget[];
  workloads: Workload[];
  /** Those that have a pod failure policy. */
  jobs?: BatchJob[];
  claims: VolumeClaim[];
  volumes: PersistentVolume[];
  services: Service[];
  webhooks: WebhookConfiguration[];
  operators: Reading<OperatorResources>;
  /** From kube-system, where they exist: `kubeadm-config`, `kubelet-config`, `kube-proxy` and `coredns`. */
  configMaps: Partial<Record<string, ConfigMap>>;
  /** Whole, as the API gave them. */
  addons: { coreDns?: Workload; kubeProxy?: Workload };
  /** `kubernetesVersion` in kubeadm-config. */
  configuredVersion?: string;
}

export interface DeprecatedApiUse {
  group: string;
  version: string;
  resource: string;
  /** Such as `1.32`; empty when no removal is planned. */
  removedIn: string;
}
