import { listOf } from "../../util/text.js";
import { heedsCordon } from "../fit.js";
import { cachedNames, parseImage } from "../images.js";
import { isCordonedByOthers } from "../marks.js";
import { containersOf, controllerOf, isReady, keyOf, ownerSubject } from "../objects.js";
import { SYSTEM_NAMESPACE } from "../paths.js";
import type { Container, Node, Pod } from "../types.js";
import { emptyDirData, hostPathData, SAFE_TO_EVICT } from "./local-data.js";
import type { Surroundings } from "./surroundings.js";

/** What evicting a pod would lose. The user must have accepted it as `id:subject`. */
export interface Hazard {
  id: keyof typeof HAZARDS;
  subject: string;
  /** Follows the subject in a sentence. */
  reason: string;
}

type Reason = string | undefined;

/** How many images a kubelet lists by default. A list of that length may be cut short. */
const LISTED_IMAGES = 50;
const SIDE_LOADED = "it was loaded by hand, and no registry is seen to have it";

/** Longhorn recreates its instance and share managers, though not every release marks itself as their controller. */
function isLonghorns({ metadata }: Pod): boolean {
  return metadata.ownerReferences?.some(({ apiVersion }) => apiVersion?.startsWith("longhorn.io/")) ?? false;
}

function unmanaged(pod: Pod): Reason {
  return controllerOf(pod) || isLonghorns(pod) ? undefined : "has no controller, so nothing brings it back";
}

function losesEmptyDir(pod: Pod): Reason {
  const volumes = emptyDirData(pod);
  return volumes.length > 0 ? `keeps data in emptyDir ${listOf(volumes)}, which goes with the pod` : undefined;
}

function leavesHostPath(pod: Pod, around: Surroundings): Reason {
  const paths = controllerOf(pod) && !isLonghorns(pod) ? hostPathData(pod, around) : [];
  if (paths.length === 0 || !around.otherNodeFor(pod)) return undefined;
  return `keeps data in hostPath ${listOf(paths)} and is not tied to its node, so it may restart elsewhere without it`;
}

/** Where a PodDisruptionBudget guards the pod, that says when it may go. */
function asksToStay(pod: Pod, { cluster }: Surroundings): Reason {
  const found = Object.entries(pod.metadata.annotations ?? {}).find(([key, value]) =>
    key === SAFE_TO_EVICT
      ? value === "false"
      : /^karpenter\.sh\/do-not-(disrupt|evict)$/.test(key) && value !== "false",
  );
  if (!found || cluster.budgetsOf(pod).length > 0) return undefined;
  return `asks not to be evicted (${found[0]}: "${found[1]}"), and has no PodDisruptionBudget`;
}

function stranded(pod: Pod, around: Surroundings): Reason {
  const own = around.cluster.node(pod.spec.nodeName ?? "");
  if (!own || !controllerOf(pod) || isLonghorns(pod) || !isReady(pod)) return undefined;
  const isOpen = (node: Node): boolean =>
    !isCordonedByOthers(node) || !heedsCordon(pod) || around.workloadOf(pod)?.spec.template.spec.nodeName !== undefined;
  if ((around.suits(pod, own) && isOpen(own)) || around.otherNodeFor(pod, isOpen)) return undefined;
  const why = isOpen(own) ? "no node has the labels and taints that it needs" : "someone else has cordoned its nodes";
  return `could not be scheduled again: ${why}`;
}

/** Why a node that lacks the container's image could not get it. Most registries answer nothing without a login. */
function whyUnpullable(pod: Pod, { image = "", imagePullPolicy }: Container, around: Surroundings): Reason {
  if (imagePullPolicy === "Never") return "its imagePullPolicy is Never";
  const failed = around.failedPulls.get(image);
  const credentials = ({ metadata, spec }: Pod): string => JSON.stringify([metadata.namespace, spec.imagePullSecrets]);
  if (failed && credentials(failed) === credentials(pod)) return `${keyOf(failed)} cannot pull it`;
  const state = around.images[image];
  // Some registries hide a private image behind a 404.
  if (state === "missing" && !pod.spec.imagePullSecrets?.length) return "its registry does not have it";
  // Kubespray loads its add-ons' images in a way that records no digest.
  if (state === "available" || pod.metadata.namespace === SYSTEM_NAMESPACE) return undefined;
  const own = around.cluster.node(pod.spec.nodeName ?? "");
  const names = own && cachedNames(own, image);
  if (!names) return undefined;
  const repository = parseImage(image).fullName.replace(/(@.*|:[^:/]*)$/, "");
  const wasPulled = names.some((name) => name.startsWith(`${repository}@`));
  return wasPulled ? undefined : SIDE_LOADED;
}

function imageStaysBehind(pod: Pod, around: Surroundings): Reason {
  if (!controllerOf(pod) || !isReady(pod)) return undefined;
  for (const container of containersOf(pod)) {
    const { image = "", imagePullPolicy } = container;
    const why = whyUnpullable(pod, container, around);
    if (!why) continue;
    const isGuess = why === SIDE_LOADED;
    if (imagePullPolicy === "Always" && !isGuess) return `pulls ${image} at every start, and ${why}`;
    const lacks = (node: Node): boolean =>
      !cachedNames(node, image) &&
      !around.hasRun(image, node) &&
      !(isGuess && (node.status.images?.length ?? 0) >= LISTED_IMAGES);
    const other = imagePullPolicy === "Always" ? undefined : around.otherNodeFor(pod, lacks);
    if (other) return `runs ${image} from its node's cache, and ${other.metadata.name} does not list that: ${why}`;
  }
  return undefined;
}

const HAZARDS = {
  "unmanaged-pod": unmanaged,
  "emptydir-data": losesEmptyDir,
  "hostpath-data": leavesHostPath,
  "do-not-disrupt": asksToStay,
  "pod-stranded": stranded,
  "image-only-on-node": imageStaysBehind,
} satisfies Record<string, (pod: Pod, around: Surroundings) => Reason>;

export function hazardsOf(pod: Pod, around: Surroundings): Hazard[] {
  return (Object.keys(HAZARDS) as Hazard["id"][]).flatMap((id) => {
    const reason = HAZARDS[id](pod, around);
    return reason ? { id, subject: ownerSubject(pod), reason } : [];
  });
}
