import type {
  BatchJob,
  Container,
  ContainerStatus,
  KubeObject,
  Labels,
  Metadata,
  Node,
  Pod,
  PodSpec,
  Volume,
  Workload,
} from "./types.js";

/** Objects are cut down as they arrive: it bounds memory, and drops the environments and commands that hold secrets. */

const KEPT_ANNOTATIONS =
  /^(kubernetes\.io\/config\.(hash|mirror)|cluster-autoscaler\.kubernetes\.io\/|karpenter\.sh\/do-not-|kuberoll\.io\/|kubeadm\.)/;

function slimAnnotations(annotations: Labels | undefined): Labels | undefined {
  const kept = annotations && Object.entries(annotations).filter(([key]) => KEPT_ANNOTATIONS.test(key));
  return kept?.length ? Object.fromEntries(kept) : undefined;
}

function slimMetadata(metadata: Metadata): Metadata {
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    generation: metadata.generation,
    creationTimestamp: metadata.creationTimestamp,
    deletionTimestamp: metadata.deletionTimestamp,
    deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
    finalizers: metadata.finalizers,
    labels: metadata.labels,
    annotations: slimAnnotations(metadata.annotations),
    ownerReferences: metadata.ownerReferences,
  };
}

function slimContainer(container: Container, volumes: readonly Volume[] = []): Container {
  const { name, image, imagePullPolicy, restartPolicy, resources, ports } = container;
  const mounts = container.volumeMounts
    ?.filter((mount) => volumes.some((it) => it.name === mount.name && (it.hostPath || it.persistentVolumeClaim)))
    .map(({ name, mountPath, readOnly }) => ({ name, mountPath, readOnly }));
  return {
    name,
    image,
    imagePullPolicy,
    restartPolicy,
    resources,
    ports: ports?.filter((port) => port.hostPort),
    volumeMounts: mounts?.length ? mounts : undefined,
  };
}

function slimVolume({ name, emptyDir, hostPath, persistentVolumeClaim, gitRepo, flexVolume }: Volume): Volume[] {
  if (emptyDir) return [{ name, emptyDir }];
  if (hostPath) return [{ name, hostPath }];
  if (persistentVolumeClaim) return [{ name, persistentVolumeClaim }];
  if (gitRepo) return [{ name, gitRepo: {} }];
  return flexVolume ? [{ name, flexVolume: {} }] : [];
}

function slimSpec(spec: PodSpec): PodSpec {
  return {
    nodeName: spec.nodeName,
    schedulerName: spec.schedulerName,
    hostNetwork: spec.hostNetwork,
    priority: spec.priority,
    restartPolicy: spec.restartPolicy,
    imagePullSecrets: spec.imagePullSecrets,
    terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
    containers: spec.containers.map((container) => slimContainer(container, spec.volumes)),
    initContainers: spec.initContainers?.map((container) => slimContainer(container, spec.volumes)),
    volumes: spec.volumes?.flatMap(slimVolume),
    nodeSelector: spec.nodeSelector,
    tolerations: spec.tolerations,
    affinity: spec.affinity,
    topologySpreadConstraints: spec.topologySpreadConstraints,
  };
}

function slimStatus({ name, image, ready, restartCount, state }: ContainerStatus): ContainerStatus {
  const { reason, exitCode } = state?.terminated ?? {};
  return { name, image, ready, restartCount, state: state?.terminated ? { terminated: { reason, exitCode } } : state };
}

export function slimPod({ metadata, spec, status }: Pod): Pod {
  return {
    kind: "Pod",
    metadata: slimMetadata(metadata),
    spec: slimSpec(spec),
    status: {
      phase: status.phase,
      reason: status.reason,
      podIP: status.podIP,
      conditions: status.conditions?.filter(
        ({ type, status }) => type === "Ready" || (type === "PodScheduled" && status !== "True"),
      ),
      containerStatuses: status.containerStatuses?.map(slimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(slimStatus),
    },
  };
}

export function slimNode({ metadata, spec, status }: Node): Node {
  const { conditions, addresses, allocatable, nodeInfo } = status;
  const images = status.images?.map(({ names }) => ({ names }));
  return {
    kind: "Node",
    metadata: slimMetadata(metadata),
    spec,
    status: { conditions, addresses, allocatable, nodeInfo, images },
  };
}

export function slimWorkload(kind: string, { metadata, spec, status }: Workload): Workload {
  const { labels, annotations } = spec.template.metadata ?? {};
  const template = {
    metadata: { labels, annotations: slimAnnotations(annotations) },
    spec: slimSpec(spec.template.spec),
  };
  return {
    kind,
    metadata: slimMetadata(metadata),
    spec: { replicas: spec.replicas, selector: spec.selector, strategy: spec.strategy, template },
    status,
  };
}

export function slimJob({ metadata, spec }: BatchJob): BatchJob {
  return { kind: "Job", metadata: slimMetadata(metadata), spec: { podFailurePolicy: spec.podFailurePolicy } };
}

export function slimObject<T extends KubeObject>(object: T): T {
  return { ...object, metadata: slimMetadata(object.metadata) };
}
