import { isNewer, isOlder, newest } from "../util/version.js";
import { controlPlaneVersions } from "./components.js";
import { controlPlanesOf } from "./members.js";
import type { Member, Survey } from "./types.js";
/** An upgrade and a rollback share their steps, which ask here whether something has yet to reach the target. */

export function isShortOf(survey: Pick<Survey, "goesBack">, version: string | undefined, target: string): boolean {
  return survey.goesBack ? isNewer(version, target) : isOlder(version, target);
}

/** One that is installed would take over at the next restart. */
export function isKubeletShortOf(survey: Survey, { kubeletVersion, facts }: Member, target: string): boolean {
  return [kubeletVersion, facts?.node.versions.kubelet ?? target].some((version) => isShortOf(survey, version, target));
}

export function hasManifestsShortOf(survey: Survey, member: Member, target: string): boolean {
  return member.isControlPlane && controlPlaneVersions(member).some((version) => isShortOf(survey, version, target));
}

/** The newest that any control plane component has, or that kubeadm-config names. */
export function newestControlPlane(survey: Survey): string | undefined {
  return newest([...controlPlanesOf(survey).flatMap(controlPlaneVersions), survey.cluster.value?.configuredVersion]);
}

/** For judging and repairing the cluster, the run that a rollback replaces counts as the unfinished one. */
export function withReplacedRun(survey: Survey): Survey {
  return survey.replaced ? { ...survey, unfinished: survey.replaced } : survey;
}
