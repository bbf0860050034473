import { type Support, supportOf } from "../kube/releases/lookup.js";
import { groupBy } from "../util/collections.js";
import { compareVersions } from "../util/version.js";
import { controlPlaneVersions } from "./components.js";
import type { Member, Survey } from "./types.js";

export interface RunningVersion extends Support {
  version: string;
  /** How many nodes have a kubelet or a control plane component of this version. */
  nodes: number;
}

export function versionsOn(member: Member): string[] {
  return [...new Set([member.kubeletVersion, ...controlPlaneVersions(member)])].filter((it) => it !== undefined);
}

/** Oldest first. */
export function runningVersions({ members, releases, takenAt }: Survey): RunningVersion[] {
  return [...groupBy(members.flatMap(versionsOn), (version) => version)]
    .map(([version, { length }]) => ({ version, ...supportOf(releases, version, takenAt), nodes: length }))
    .sort((a, b) => compareVersions(a.version, b.version));
}
