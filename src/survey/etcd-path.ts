import { applyPatches, asPatches, overlay, type PatchFile, patchesFor } from "../kube/patches.js";
import { bundledWith } from "../kube/releases/lookup.js";
import type { EtcdSeries } from "../kube/releases/schema.js";
import { documentIn, textAt } from "../kube/yaml.js";
import { InputError } from "../util/errors.js";
import { imageTag, imageVersion, isOlder, newest, plainVersion, withTag } from "../util/version.js";
import { componentImage, manifestImage, manifestOf, withImage } from "./components.js";
import { clusterConfiguration } from "./configuration.js";
import type { Member, Survey } from "./types.js";

/** What one kubeadm on the path does to a member of a stacked etcd. */
export interface EtcdMove {
  /** Of Kubernetes. */
  version: string;
  from: string;
  to: string;
  /** What decides `to`, if kubeadm does not. */
  pinnedBy?: string;
  /** More than one is more than etcd can do at once. */
  enters: EtcdSeries[];
  /** The image that the member must run first. */
  waypoint?: string;
}

function patchedVersion({ facts }: Member, patch: PatchFile): string | undefined {
  const manifest = documentIn(manifestOf(facts?.node.manifests, "etcd")?.content) ?? {};
  try {
    return imageVersion(componentImage(applyPatches(withImage(manifest, "etcd", "etcd"), "etcd", [patch]), "etcd"));
  } catch (error) {
    // It fits only what kubeadm writes, as one that removes a flag does, or the search for hand edits reports it.
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function pinOf(survey: Survey, member: Member): [string?, string?] {
  const onHost = survey.drift?.hosts.get(member.name)?.patches ?? asPatches(member.facts?.node.patches ?? []);
  const pins = patchesFor("etcd", overlay(onHost, survey.suppliedPatches?.get(member.name) ?? [])).map(
    (patch): [string?, string?] => [patchedVersion(member, patch), `the patch ${patch.name}`],
  );
  const tag = textAt(clusterConfiguration(survey), "etcd", "local", "imageTag");
  pins.unshift([plainVersion(tag), "etcd.local.imageTag in ConfigMap kube-system/kubeadm-config"]);
  return pins.findLast(([version]) => version) ?? [];
}

/** In the repository that the member uses, with its kind of tag: Kubernetes' `3.5.21-0`, or etcd's own `v3.5.21`. */
function imageOf({ facts }: Member, version: string): string | undefined {
  const image = manifestImage(facts?.node.manifests ?? [], "etcd");
  const tag = imageTag(image)?.replace(/\d+\.\d+\.\d+/, version);
  return image && tag && withTag(image, tag.replace(/-\d+$/, "-0"));
}

export function etcdMoves(survey: Survey, member: Member, path: readonly string[]): EtcdMove[] {
  let current = member.components.etcd;
  if (!current) return [];
  const [pinned, pinnedBy] = pinOf(survey, member);
  const foremost = newest(survey.members.map(({ components }) => components.etcd));
  const moves: EtcdMove[] = [];
  for (const version of path.filter((step) => isOlder(member.components["kube-apiserver"], step))) {
    const from: string = current;
    // kubeadm leaves an etcd that is newer than its own.
    const to: string = newest([from, pinned ?? bundledWith(survey.releases, version)?.etcd]) ?? from;
    const enters = survey.releases.etcd.filter(
      ({ series }) => isOlder(from, `${series}.0`) && !isOlder(to, `${series}.0`),
    );
    const [next] = enters;
    // Once a member has gone ahead, the safest course is for the others to follow.
    const isShort = next && isOlder(from, next.comingFrom) && isOlder(foremost, `${next.series}.0`);
    moves.push({
      version,
      from,
      to,
      pinnedBy,
      enters,
      waypoint: isShort ? imageOf(member, next.comingFrom) : undefined,
    });
    current = to;
  }
  return moves;
}

export function etcdMoveAt(survey: Survey, member: Member, path: readonly string[], at: string): EtcdMove | undefined {
  return etcdMoves(survey, member, path).find(({ version }) => version === at);
}

export function etcdWaypoints(survey: Survey, path: readonly string[]): string[] {
  return [
    ...new Set(survey.members.flatMap((member) => etcdMoves(survey, member, path)).flatMap((it) => it.waypoint ?? [])),
  ];
}
