import { suppliedTo } from "../checks/drift/review.js";
import type { EditOptions } from "../checks/drift/types.js";
import { asPatches, overlay } from "../kube/patches.js";
import { bundledWith } from "../kube/releases/lookup.js";
import { clusterConfiguration } from "../survey/configuration.js";
import { type BundledComponent, bundledVersion, imagePin } from "../survey/pinned-images.js";
import type { Member, Survey } from "../survey/types.js";
import { isOlder, newest, plainVersion } from "../util/version.js";
import type { VersionChange } from "./types.js";

const KUBEADMS_CHOICE = "kubeadm's choice";

interface Upgrade {
  survey: Survey;
  /** The releases whose kubeadm is still to run. */
  path: readonly string[];
  /** The control plane whose kubeadm deploys it. */
  member: Member;
  edits?: EditOptions;
}

/** Where kubeadm takes etcd or CoreDNS. It names a version only where that is certain. */
export function bundledChange(
  component: BundledComponent,
  from: string | undefined,
  { survey, path, member, edits }: Upgrade,
): VersionChange {
  const patches = overlay(asPatches(member.facts?.node.patches ?? []), suppliedTo(member, edits?.patches));
  const { patch, tag } = imagePin(survey, component, patches);
  if (patch) return { component, from, to: KUBEADMS_CHOICE, note: `unless the patch ${patch} sets it` };

  if (!clusterConfiguration(survey)) return { component, from, to: KUBEADMS_CHOICE };
  // kubeadm leaves an etcd that is newer than its own, and kuberoll does the same for CoreDNS.
  const ifNewer = (to: string | undefined): string | undefined => (to && isOlder(from, to) ? to : undefined);
  if (tag) {
    const pinned = plainVersion(tag);
    return { component, from, to: pinned ? ifNewer(pinned) : tag, note: "pinned in kubeadm-config" };
  }
  const releases = path.map((version) => bundledWith(survey.releases, version));
  const last = releases.at(-1);
  if (!last) return { component, from, to: KUBEADMS_CHOICE };
  if (last.asOf)
    return { component, from, to: KUBEADMS_CHOICE, note: `v${bundledVersion(last, component)} as of v${last.asOf}` };
  return { component, from, to: ifNewer(newest(releases.map((release) => bundledVersion(release, component)))) };
}
