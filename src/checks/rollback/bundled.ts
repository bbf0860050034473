import { addonImage, addonVersion } from "../../kube/addons.js";
import { asPatches } from "../../kube/patches.js";
import { bundledWith } from "../../kube/releases/lookup.js";
import { manifestImage } from "../../survey/components.js";
import { hasManifestsShortOf, newestControlPlane } from "../../survey/direction.js";
import { controlPlanesOf } from "../../survey/members.js";
import { type BundledComponent, bundledVersion, imagePin } from "../../survey/pinned-images.js";
import { CONTROL_PLANE_COMPONENTS, type Component, type Member, type Survey } from "../../survey/types.js";
import { isNewer, newest, seriesOf, withVersion } from "../../util/version.js";
import { coreDnsVersion, expectedAddons } from "../drift/addons.js";

/** Which of etcd, CoreDNS and kube-proxy a rollback takes back. Each gives the version to return to, or nothing. */

/** Only kubeadm's own work is undone: a version that is pinned, or newer than any kubeadm here deploys, stays. */
function kubeadmsEarlier(
  survey: Survey,
  member: Member,
  component: BundledComponent,
  running: string | undefined,
  target: string,
): string | undefined {
  const { patch, tag } = imagePin(survey, component, asPatches(member.facts?.node.patches ?? []));
  const kubeadm = newest([newestControlPlane(survey), member.facts?.node.versions.kubeadm]) ?? target;
  const [earlier, later] = [target, kubeadm].map((it) => bundledVersion(bundledWith(survey.releases, it), component));
  if (patch || tag || !earlier || !later || isNewer(running, later)) return undefined;
  return isNewer(running, earlier) ? earlier : undefined;
}

/** Once any member has moved to a later minor, the data may have too. */
export function etcdGoesBackTo(survey: Survey, member: Member, target: string): string | undefined {
  const earlier = kubeadmsEarlier(survey, member, "etcd", member.components.etcd, target);
  const members = controlPlanesOf(survey).flatMap(({ components }) => components.etcd ?? []);
  return earlier && members.every((version) => seriesOf(version) === seriesOf(earlier)) ? earlier : undefined;
}

export function coreDnsGoesBackTo(survey: Survey, member: Member, target: string): string | undefined {
  if (!expectedAddons(survey).coreDns) return undefined;
  return kubeadmsEarlier(survey, member, "coredns", coreDnsVersion(survey), target);
}

export function kubeProxyGoesBackTo(survey: Survey, target: string): string | undefined {
  const running = addonVersion(survey.cluster.value?.addons.kubeProxy);
  return expectedAddons(survey).kubeProxy && isNewer(running, target) ? target : undefined;
}

/** Whether a control plane has static pods to take back, or the cluster has add-ons or a kubeadm-config. */
export function controlPlaneGoesBack(survey: Survey, member: Member, target: string): boolean {
  return (
    member.isControlPlane &&
    (hasManifestsShortOf(survey, member, target) ||
      isNewer(survey.cluster.value?.configuredVersion, target) ||
      [
        etcdGoesBackTo(survey, member, target),
        coreDnsGoesBackTo(survey, member, target),
        kubeProxyGoesBackTo(survey, target),
      ].some(Boolean))
  );
}

/** The images that these members will run again, under the names that they have now. */
export function earlierImages(survey: Survey, members: readonly Member[], target: string): string[] {
  const { kubeProxy, coreDns } = survey.cluster.value?.addons ?? {};
  const images = members
    .filter(({ isControlPlane }) => isControlPlane)
    .flatMap((member) => {
      const imageOf = (component: Component): string | undefined =>
        manifestImage(member.facts?.node.manifests ?? [], component);
      return [
        ...CONTROL_PLANE_COMPONENTS.map(
          (it) => [imageOf(it), isNewer(member.components[it], target) && target] as const,
        ),
        [imageOf("etcd"), etcdGoesBackTo(survey, member, target)] as const,
        [addonImage(kubeProxy), kubeProxyGoesBackTo(survey, target)] as const,
        [addonImage(coreDns), coreDnsGoesBackTo(survey, member, target)] as const,
      ].flatMap(([image, version]) => (image && version ? withVersion(image, version) : []));
    });
  return [...new Set(images)];
}
