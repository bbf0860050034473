import { DAY, dayOf } from "../../util/duration.js";
import { isOlder, minorOf } from "../../util/version.js";
import type { Release, ReleaseData } from "./schema.js";

export interface Support {
  endOfLife: string | null;
  supported: boolean;
}

export interface Bundled {
  etcd: string;
  coreDns: string;
  /** Where the release is not on record, the earlier one that this holds for. */
  asOf?: string;
}

export function releaseOf({ minors }: ReleaseData, version: string): Release | undefined {
  return minors.find(({ minor }) => minor === minorOf(version));
}

export function newestKnownMinor({ minors }: ReleaseData): number {
  return Math.max(...minors.map(({ minor }) => minor));
}

/** A minor is supported through the day of its end of life. */
export function supportOf(releases: ReleaseData, version: string, now: number): Support {
  const release = releaseOf(releases, version);
  if (!release) return { endOfLife: null, supported: minorOf(version) > newestKnownMinor(releases) };
  const { endOfLife = null } = release;
  return { endOfLife, supported: endOfLife === null || dayOf(now) <= endOfLife };
}

/** Within three months, which is too soon to settle there. */
export function endsSoon({ endOfLife, supported }: Support, now: number): boolean {
  return supported && endOfLife !== null && Date.parse(endOfLife) - now < 90 * DAY;
}

/** Follows "is". */
export function describeSupport({ endOfLife, supported }: Support): string {
  if (supported) return endOfLife ? `supported until ${endOfLife}` : "supported, with no end on record";
  return endOfLife ? `out of support since ${endOfLife}` : "out of support";
}

/** The `networkpolicies` for `NetworkPolicy`. */
export function resourceOf(kind: string): string {
  return `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
}

/** The first minor that does not serve it. */
export function apiRemovedIn({ minors }: ReleaseData, apiVersion: string, kindOrResource: string): number | undefined {
  const isIt = (kind: string): boolean => kind === kindOrResource || resourceOf(kind) === kindOrResource;
  return minors.find(({ removedApis }) => Object.hasOwn(removedApis, apiVersion) && removedApis[apiVersion]?.some(isIt))
    ?.minor;
}

/** What a minor has added is, on the way back, what it removes. */
export function inReverse(release: Release): Release {
  const { flags = {}, gates = [], kubeadmGates = [], admissionPlugins = [], apiVersions = [] } = release.added ?? {};
  return {
    ...release,
    removedFlags: flags,
    flagsKubeadmDrops: [],
    removedGates: gates,
    lockedGates: {},
    removedKubeadmGates: kubeadmGates,
    removedAdmissionPlugins: admissionPlugins,
    droppedApiVersions: apiVersions,
  };
}

/** Whether a list of removed flags has this one. */
export function hasFlag(patterns: readonly string[] | undefined, flag: string): boolean {
  return patterns?.some((each) => (each.endsWith("*") ? flag.startsWith(each.slice(0, -1)) : each === flag)) ?? false;
}

/** The flags that some kubeadm, up to that version if one is given, takes out of its own files. */
export function flagsKubeadmDrops({ minors }: ReleaseData, upTo?: string): string[] {
  return minors.flatMap((release) => (upTo && release.minor > minorOf(upTo) ? [] : release.flagsKubeadmDrops));
}

/** What a release's kubeadm deploys. */
export function bundledWith({ bundled }: ReleaseData, kubernetes: string): Bundled | undefined {
  const found = bundled.findLast(({ first }) => !isOlder(kubernetes, first));
  if (!found) return undefined;
  const { etcd, coreDns, last } = found;
  return { etcd, coreDns, asOf: isOlder(last, kubernetes) ? last : undefined };
}
