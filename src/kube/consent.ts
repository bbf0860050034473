import { controllerOf, keyOf, leavesInDrain, workloadOf } from "./objects.js";
import type { Pod, Volume } from "./types.js";

export interface Consent {
  id: "unmanaged-pod" | "emptydir-data";
  subject: string;
}

const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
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
  { image: /\/bitnami(legacy)?\//, volume: /^empty-dir$/ },
  { image: /\/velero\/velero[:@]/, volume: /^plugins$/ },
];

/** The pod's emptyDir volumes whose loss may matter to someone. */
export function dataVolumes(pod: Pod): Volume[] {
  const { annotations = {} } = pod.metadata;
  if (annotations[SAFE_TO_EVICT] === "true") return [];
  const isMarked = (name: string): boolean =>
    annotations[SAFE_VOLUMES]?.split(",").some((marked) => marked.trim() === name) ?? false;
  return (pod.spec.volumes ?? []).filter(
    ({ name, emptyDir }) => emptyDir && emptyDir.medium !== "Memory" && !isMarked(name) && !isScratch(pod, name),
  );
}

function isScratch(pod: Pod, name: string): boolean {
  if (SCRATCH_NAME.test(name) || SIDECAR_VOLUME.test(name)) return true;
  return REBUILT_AT_START.some(
    ({ image, volume }) => volume.test(name) && pod.spec.containers.some((each) => image.test(`/${each.image}:`)),
  );
}

/** Longhorn recreates its instance and share managers, though not every release marks itself as their controller. */
function isLonghorns({ metadata }: Pod): boolean {
  return metadata.ownerReferences?.some(({ apiVersion }) => apiVersion?.startsWith("longhorn.io/")) ?? false;
}

/** What the user must have accepted before a drain may evict this pod. */
export function consentNeeded(pod: Pod): Consent[] {
  if (!leavesInDrain(pod) || pod.metadata.deletionTimestamp) return [];
  const needed: Consent[] = [];
  if (!controllerOf(pod) && !isLonghorns(pod)) needed.push({ id: "unmanaged-pod", subject: keyOf(pod) });
  if (dataVolumes(pod).length > 0) {
    const workload = workloadOf(pod);
    needed.push({ id: "emptydir-data", subject: workload ? `${workload.namespace}/${workload.name}` : keyOf(pod) });
  }
  return needed;
}
