/** The parts of Kubernetes' objects that kuberoll reads. Objects from the API are never modified. */

export type Labels = Record<string, string>;

export interface OwnerReference {
  apiVersion?: string;
  kind: string;
  name: string;
  uid?: string;
  controller?: boolean;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  finalizers?: string[];
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: OwnerReference[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastHeartbeatTime?: string;
  lastTransitionTime?: string;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

export interface NodeSelector {
  nodeSelectorTerms: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export interface Node extends KubeObject {
  spec: { unschedulable?: boolean; taints?: Taint[]; providerID?: string };
  status: {
    conditions?: Condition[];
    addresses?: { type: string; address: string }[];
    allocatable?: Labels;
    images?: { names?: string[] }[];
    nodeInfo: {
      kubeletVersion: string;
      bootID?: string;
      containerRuntimeVersion?: string;
      kernelVersion?: string;
      osImage?: string;
      operatingSystem?: string;
    };
  };
}

export interface Container {
  name: string;
  image?: string;
  imagePullPolicy?: string;
  restartPolicy?: string;
  volumeMounts?: { name: string; mountPath?: string; readOnly?: boolean }[];
  resources?: { requests?: Labels; limits?: Labels };
  ports?: { containerPort?: number; hostPort?: number; protocol?: string }[];
}

export interface HostPath {
  path: string;
  type?: string;
}

export interface Volume {
  name: string;
  emptyDir?: { medium?: string };
  hostPath?: HostPath;
  persistentVolumeClaim?: { claimName: string; readOnly?: boolean };
  gitRepo?: object;
  flexVolume?: object;
}

export interface PodAffinityTerm {
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
  topologyKey: string;
}

export interface PodSpec {
  nodeName?: string;
  schedulerName?: string;
  hostNetwork?: boolean;
  priority?: number;
  restartPolicy?: string;
  imagePullSecrets?: object[];
  terminationGracePeriodSeconds?: number;
  containers: Container[];
  initContainers?: Container[];
  volumes?: Volume[];
  nodeSelector?: Labels;
  tolerations?: Toleration[];
  affinity?: {
    nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector };
    podAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
    podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
  };
  topologySpreadConstraints?: {
    maxSkew: number;
    topologyKey: string;
    whenUnsatisfiable: string;
    labelSelector?: LabelSelector;
    nodeTaintsPolicy?: string;
  }[];
}

export interface ContainerStatus {
  name: string;
  image?: string;
  ready: boolean;
  restartCount?: number;
  state?: {
    waiting?: { reason?: string; message?: string };
    running?: { startedAt?: string };
    terminated?: { reason?: string; exitCode?: number; message?: string };
  };
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status: {
    phase?: string;
    reason?: string;
    podIP?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Budget extends KubeObject {
  spec: {
    selector?: LabelSelector | null;
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    unhealthyPodEvictionPolicy?: string;
  };
  status?: { currentHealthy: number; desiredHealthy: number; disruptionsAllowed: number; expectedPods: number };
}

/** A Deployment, StatefulSet or DaemonSet. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    selector?: LabelSelector;
    strategy?: { type?: string };
    template: { metadata?: Partial<Metadata>; spec: PodSpec };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberReady?: number;
  };
}

export interface PodFailureRule {
  action: string;
  onExitCodes?: { operator: string; values: number[] };
  onPodConditions?: { type: string; status?: string }[];
}

export interface BatchJob extends KubeObject {
  spec: { podFailurePolicy?: { rules?: PodFailureRule[] } };
}

export interface Lease extends KubeObject {
  spec: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

export interface ConfigMap extends KubeObject {
  data?: Labels;
}

export interface Service extends KubeObject {
  spec: { selector?: Labels; type?: string; externalTrafficPolicy?: string };
}

export interface VolumeClaim extends KubeObject {
  spec: { volumeName?: string; accessModes?: string[] };
}

export interface PersistentVolume extends KubeObject {
  spec: { nodeAffinity?: { required?: NodeSelector }; hostPath?: HostPath };
}

export interface VolumeAttachment extends KubeObject {
  spec: { nodeName: string; source: { persistentVolumeName?: string } };
  status?: { attached: boolean };
}

export interface CsiNode extends KubeObject {
  spec: { drivers?: { name: string }[] | null };
}

export interface WebhookConfiguration extends KubeObject {
  webhooks?: {
    name: string;
    failurePolicy?: string;
    clientConfig: { service?: { namespace: string; name: string } };
  }[];
}

export interface CustomResource extends KubeObject {
  spec?: Record<string, unknown>;
  status?: Record<string, unknown>;
}

export interface List<T> {
  metadata: { resourceVersion?: string; continue?: string };
  items: T[];
}

export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

export interface ApiRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With its query string. */
  path: string;
  /** Sent as JSON; for PATCH, as a JSON merge patch. */
  body?: unknown;
}

export interface ApiResponse {
  status: number;
  /** Parsed when the reply is JSON, else its text. */
  body: unknown;
}

export type WatchEvent =
  { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: KubeObject } | { type: "ERROR"; object: Status };

export interface GetOptions {
  /** Of a list, only the items' metadata is needed. A backend may send them whole all the same. */
  metadataOnly?: boolean;
}

/** A control plane, as a way to its own API server. */
export interface ReadableApi {
  readonly name: string;
  /** GET from this host's own API server, as the cluster's admin. */
  apiGet(path: string, options?: GetOptions): Promise<ApiResponse>;
  /** Resolves when the server ends the watch or `signal` aborts. A refusal arrives as an ERROR event. */
  apiWatch(path: string, onEvent: (event: WatchEvent) => void, signal: AbortSignal): Promise<void>;
}

export interface WritableApi extends ReadableApi {
  apiRequest(request: ApiRequest): Promise<ApiResponse>;
}
