import type { InstallFacts } from "../host/facts.js";
import { DAY, dayOf } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { type Draft, perHost, type ReachedMember, skipped } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

const KEY_NOTICE_MS = 30 * DAY;

export function checkPackages({ changing, target }: CheckInput): Finding[] {
  return perHost(changing, ({ install }, member) => {
    const offers = target?.packages.get(member.name);
    const isOffered = offers !== undefined && [...offers.values()].every(({ value }) => value?.offered);
    const [first] = offers?.values() ?? [];
    const drafts = repository(install, member, isOffered, first?.value?.keyExpires);
    if (drafts.some(({ severity }) => severity === "blocker")) return drafts;
    const what = "that the packages are on offer";
    if (!offers) return [...drafts, skipped(what, "they were not looked up")];
    const errors = new Set([...offers.values()].flatMap(({ error }) => error ?? []));
    const missing = [...offers].flatMap(([version, { value }]) =>
      value && !value.offered ? [`${version} at ${value.source}`] : [],
    );
    return [
      ...drafts,
      ...[...errors].map((error) => skipped(what, error)),
      ...(missing.length > 0 ? [packageMissing(member.name, missing)] : []),
    ];
  });
}

function packageMissing(name: string, missing: readonly string[]): Draft {
  return {
    id: "package-missing",
    severity: "blocker",
    message: `${name} cannot find kubeadm, kubelet and kubectl ${listOf(missing)}.`,
    fix: "Add that release to the repository or mirror, or choose one that it has.",
    ifAccepted: "The download is tried all the same, and the run fails while staging if it does not succeed.",
  };
}

function repository(
  { kind, repository }: InstallFacts,
  { name, facts }: ReachedMember,
  isOffered: boolean,
  renewedUntil: number = 0,
): Draft[] {
  if (kind === "binary") return [];
  if (!repository) {
    return [
      {
        id: "repository-missing",
        severity: "blocker",
        message: `The kubelet on ${name} came from ${kind}, but no enabled repository there offers Kubernetes' packages.`,
        fix: "Add or enable the pkgs.k8s.io repository of the host's present minor, or your mirror of it.",
      },
    ];
  }
  if (repository.legacy) {
    return [
      {
        id: "repository-legacy",
        severity: isOffered ? "warning" : "blocker",
        message: `${repository.file} on ${name} names ${repository.url}, the legacy repository or a mirror of it, which ends at 1.28.`,
        fix: "Replace it with the pkgs.k8s.io repository of the host's present minor, and that repository's key.",
      },
    ];
  }
  const keyExpires = Math.max(repository.keyExpires ?? Number.POSITIVE_INFINITY, renewedUntil);
  const left = keyExpires - facts.clock.hostTime;
  if (left >= KEY_NOTICE_MS) return [];
  const key = `The key that ${name} has for ${repository.url}`;
  const fix =
    kind === "apt"
      ? "Fetch Release.key from the newest minor's repository into the keyring."
      : "Remove the key (rpm -q gpg-pubkey lists it) with rpm -e, then rpm --import repodata/repomd.xml.key from the newest minor's repository.";
  if (left > 0) {
    return [
      { id: "repository-key-expiring", severity: "warning", message: `${key} expires on ${dayOf(keyExpires)}.`, fix },
    ];
  }
  return [
    {
      id: "repository-key-expired",
      severity: "blocker",
      message: `${key} expired on ${dayOf(keyExpires)}.`,
      fix,
      ifAccepted: "The run fails while staging if the package manager refuses the repository.",
    },
  ];
}
