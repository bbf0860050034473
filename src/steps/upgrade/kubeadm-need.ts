import { expectedAddons } from "../../checks/drift/addons.js";
import { controlPlaneGoesBack } from "../../checks/rollback/bundled.js";
import { kubeadmFlagsFile } from "../../host/facts.js";
import { addonVersion } from "../../kube/addons.js";
import { kubeadmAheadOn } from "../../kube/marks.js";
import { releaseOf } from "../../kube/releases/lookup.js";
import { controlPlaneVersions } from "../../survey/components.js";
import { isKubeletShortOf } from "../../survey/direction.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Member, Survey } from "../../survey/types.js";
import { isOlder, minorOf, newest } from "../../util/version.js";
import type { HostOfPlay } from "../context.js";
import { requireMember, requireTarget } from "../context.js";

export function hasOldManifests(member: Pick<Member, "components">, target: string): boolean {
  return controlPlaneVersions(member).some((version) => isOlder(version, target));
}

/** Going back to an earlier kubelet brings back flags that the new one refuses, and that kubeadm had dropped. */
function hasOldKubeletFlags(survey: Survey, member: Member, target: string): boolean {
  const release = releaseOf(survey.releases, target);
  const refused = release?.flagsKubeadmDrops.filter((flag) => release.removedFlags.kubelet?.includes(flag)) ?? [];
  const file = member.facts && kubeadmFlagsFile(member.facts.node.kubelet);
  return isKubeletShortOf(survey, member, target) && refused.some((flag) => file?.content.includes(`--${flag}=`));
}

/** Whether `kubeadm upgrade` has anything left to do on this host, after a whole run of it or part of one. In a rollback, to undo. */
export function needsKubeadm(context: HostOfPlay): boolean {
  const { survey } = context;
  const member = requireMember(context);
  const target = requireTarget(context);
  if (survey.goesBack) return controlPlaneGoesBack(survey, member, target);
  if (!member.isControlPlane)
    return isKubeletShortOf(survey, member, target) && !isOlder(target, kubeadmAheadOn(member.node) ?? target);
  const own = newest(controlPlaneVersions(member));
  if (own !== undefined && minorOf(own) > minorOf(target)) return false;
  if (hasOldManifests(member, target) || hasOldKubeletFlags(survey, member, target)) return true;

  // New manifests, with the cluster-wide part unfinished: that falls to the first such control plane.
  const cluster = survey.cluster.value;
  const controlPlanes = controlPlanesOf(survey);
  if (!cluster || controlPlanes.find((other) => other.selected && !hasOldManifests(other, target)) !== member)
    return false;
  if (isOlder(cluster.configuredVersion, target)) return true;
  const proxy = addonVersion(cluster.addons.kubeProxy);
  const isProxyBehind = proxy !== undefined && isOlder(proxy, target) && expectedAddons(survey).kubeProxy;
  return isProxyBehind && !controlPlanes.some((other) => hasOldManifests(other, target));
}
