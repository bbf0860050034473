import { posix } from "node:path";
import { containersOf } from "../objects.js";
import type { Pod, Volume } from "../types.js";
import type { Surroundings } from "./surroundings.js";

export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/** Names that say scratch, whatever the workload. */
const SCRATCH_NAME = /(^|[-_])(tmp|temp|tmpdir|tmpfs|scratch|shm|dshm|sockets?)([-_]|\d*$)/;
/** Added to other people's pods by service meshes and secret injectors. */
const SIDECAR_VOLUME =
  /^(istio-(envoy|data)|workload-certs|linkerd-(proxy-init-xtables-lock|identity-end-entity)|consul-connect-inject-data|opentelemetry-auto-instrumentation.*|datadog-auto-instrumentation.*)$/;

/** Workloads, told by an image, whose emptyDirs of these names are filled afresh at each start. */
const REBUILT_AT_START: readonly { image: RegExp; volume: RegExp }[] = [
  { image: /\/(rook\/ceph|ceph\/ceph|cephcsi|ceph-csi-operator)[:@]/, volume: /./ },
  { image: /\/longhornio\//, volume: /./ },
  { image: /\/(metrics-server|argocd|cilium\/hubble-[a-z-]+)[:@]/, volume: /./ },
  { image: /\/fluxcd\/[a-z-]+-controller[:@]/, volume: /./ },
  { image: /\/istio[\w-]*\/(pilot|proxyv2)[:@]/, volume: /^local-certs$/ },
  { image: /\/prometheus-config-reloader[:@]/, volume: /^config-out$/ },
  { image: /\/dexidp\/dex[:@]/, volume: /^(static-files|dexconfig)$/ },
  { image: /\/grafana\/grafana[:@]/, volume: /^(search|sc-[a-z]+-volume)$/ },
  { image: /\/bitnami(legacy)?\//, volume: /^empty-dir$/ },
  { image: /\/velero\/velero[:@]/, volume: /^plugins$/ },
];

/** The node's own folders, and those of the storage operators that manage their pods' placement themselves. */
const SYSTEM_PATH =
  /^\/(|(bin|boot|dev|etc|lib|lib64|proc|run|sbin|sys|tmp|usr\/?$|usr(\/local)?\/(bin|include|lib|lib64|libexec|sbin|share|src)|opt\/cni|var\/(cache|crash|lock|log|run|tmp)|var\/lib\/(kubelet|docker|containerd|containers|crio|cni|calico|cilium|rook|longhorn|longhorn-setting|iscsi))(\/.*)?)$/;
const LOG_OR_SOCKET = /\/(logs?|sockets?)($|\/)|\.(log|sock|socket)$/;

/** The pod's owner may have told the cluster autoscaler which of its local volumes can go. */
function unmarkedVolumes({ metadata: { annotations = {} }, spec }: Pod): Volume[] {
  if (annotations[SAFE_TO_EVICT] === "true") return [];
  const marked = annotations[SAFE_VOLUMES]?.split(",").map((name) => name.trim());
  return (spec.volumes ?? []).filter(({ name }) => !marked?.includes(name));
}

/** The names of the pod's emptyDir volumes whose loss may matter to someone. */
export function emptyDirData(pod: Pod): string[] {
  return unmarkedVolumes(pod)
    .filter(({ name, emptyDir }) => emptyDir && emptyDir.medium !== "Memory" && !isScratch(pod, name))
    .map(({ name }) => name);
}

/** The node's paths in which the pod keeps data, also by way of a hostPath PersistentVolume. */
export function hostPathData(pod: Pod, around: Surroundings): string[] {
  return unmarkedVolumes(pod).flatMap((volume) => {
    const { path, type = "" } = volume.hostPath ?? around.persistentVolumeOf(pod, volume)?.spec.hostPath ?? {};
    if (path === undefined || /^(Socket|CharDevice|BlockDevice)$/.test(type) || !isWritable(pod, volume)) return [];
    // A PersistentVolume is for data, wherever it lies.
    return volume.hostPath && (SYSTEM_PATH.test(posix.normalize(path)) || LOG_OR_SOCKET.test(path)) ? [] : path;
  });
}

function isWritable(pod: Pod, { name, persistentVolumeClaim }: Volume): boolean {
  const mounts = containersOf(pod).flatMap(({ volumeMounts = [] }) =>
    volumeMounts.filter((mount) => mount.name === name),
  );
  return !persistentVolumeClaim?.readOnly && !(mounts.length > 0 && mounts.every(({ readOnly }) => readOnly));
}

function isScratch(pod: Pod, name: string): boolean {
  if (SCRATCH_NAME.test(name) || SIDECAR_VOLUME.test(name)) return true;
  return REBUILT_AT_START.some(
    ({ image, volume }) => volume.test(name) && pod.spec.containers.some((each) => image.test(`/${each.image}:`)),
  );
}
