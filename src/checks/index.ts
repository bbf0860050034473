import { groupBy } from "../util/collections.js";
import { messageOf } from "../util/errors.js";
import { listOf } from "../util/text.js";
import { checkCertificates } from "./certificates.js";
import { checkClocks } from "./clocks.js";
import { checkDiskSpace } from "./disk-space.js";
import { type Foreseen, foreseeDrains } from "./drain-forecast.js";
import { checkEtcdHealth } from "./etcd-health.js";
import { checkEtcdVersion } from "./etcd-version.js";
import { CLUSTER, skipped, unchecked } from "./findings.js";
import { checkHostActivity } from "./host-activity.js";
import { checkHostRequirements } from "./host-requirements.js";
import { checkImages } from "./images.js";
import { checkKubeadmConfig } from "./kubeadm-config.js";
import { checkSwap } from "./kubelet-start.js";
import { checkLeftAlone } from "./left-alone.js";
import { checkNodes } from "./nodes.js";
import { checkPackages } from "./packages.js";
import { checkReleases } from "./releases.js";
import { checkRemovedApis } from "./removed-apis.js";
import { checkRemovedSettings } from "./removed-settings.js";
import { checkRemovedVolumes } from "./removed-volumes.js";
import { checkNewerObjects } from "./rollback/newer-objects.js";
import { checkRollbackVersions } from "./rollback/versions.js";
import { checkSkew } from "./skew.js";
import { checkStaticPods } from "./static-pods.js";
import { checkStorage } from "./storage.js";
import { checkStoredApis } from "./stored-apis.js";
import { checkSupport } from "./support.js";
import type { Check, CheckInput, Finding, Severity } from "./types.js";
import { checkUndrained } from "./undrained.js";

/** Each is named as in "Could not check ...". */
const FOR_EVERY_RUN: Record<string, Check> = {
  certificates: checkCertificates,
  "the nodes": checkNodes,
  "static pods": checkStaticPods,
  "etcd's health": checkEtcdHealth,
  "other work on the hosts": checkHostActivity,
  "the clocks": checkClocks,
  storage: checkStorage,
  "the ends of life": checkSupport,
  "which nodes are not drained": checkUndrained,
};

const FOR_UPGRADES: Record<string, Check> = {
  "disk space": checkDiskSpace,
  packages: checkPackages,
  images: checkImages,
  "version skew": checkSkew,
  "the releases": checkReleases,
  "for removed settings": checkRemovedSettings,
  "the form of kubeadm-config": checkKubeadmConfig,
  "for removed APIs": checkRemovedApis,
  "for removed APIs in what is stored": checkStoredApis,
  "for removed volume types": checkRemovedVolumes,
  "runtimes, kernels and cgroups": checkHostRequirements,
  swap: checkSwap,
  "etcd's version path": checkEtcdVersion,
  "what is left alone": checkLeftAlone,
};

const FOR_ROLLBACKS: Record<string, Check> = {
  "the versions": checkRollbackVersions,
  "for newer objects": checkNewerObjects,
  "for newer settings": checkRemovedSettings,
  "disk space": checkDiskSpace,
  packages: checkPackages,
  images: checkImages,
  "what is left alone": checkLeftAlone,
};

const FOR_RESTORES: Record<string, Check> = {
  certificates: checkCertificates,
  "static pods": checkStaticPods,
  "other work on the hosts": checkHostActivity,
};

const NEEDS_THE_API = "nodes, static pods, drains, version skew or the settings in ConfigMaps";
const SEVERITIES: readonly Severity[] = ["blocker", "warning", "info"];
const MOST_OF_A_KIND = 25;

/** Blockers come first. There are none when nothing changes. What the drains will move is learnt on the way. */
export function runChecks(input: CheckInput): Foreseen {
  const { survey, path, changing, otherHosts = [] } = input;
  let drains: Foreseen = { findings: [], workloads: [], podsToMove: [] };
  const checks: Record<string, Check> = {
    ...FOR_EVERY_RUN,
    "the drains": () => {
      drains = foreseeDrains(input);
      return drains.findings;
    },
    ...(path.length > 0 && changing.length > 0 && (survey.goesBack ? FOR_ROLLBACKS : FOR_UPGRADES)),
  };
  const found = Object.entries(input.restores ? FOR_RESTORES : checks).flatMap(([name, check]) => {
    try {
      return check(input);
    } catch (error) {
      return [unchecked(name, messageOf(error))];
    }
  });
  if (!survey.cluster.value && !input.restores) found.push(skipped(NEEDS_THE_API, survey.cluster.error));
  const bySeverity = groupBy(
    changing.length + otherHosts.length > 0 ? found : found.map(asWarning),
    ({ severity }) => severity,
  );
  const findings = SEVERITIES.flatMap((severity) => {
    const alike = bySeverity.get(severity) ?? [];
    return severity === "blocker" ? alike : [...groupBy(alike, ({ id }) => id).values()].flatMap(abridge);
  });
  return { ...drains, findings };
}

export function asWarning(finding: Finding): Finding {
  return finding.severity === "blocker" ? { ...finding, severity: "warning" } : finding;
}

/** Blockers are never abridged, since each may be accepted by its subject. */
function abridge(findings: readonly Finding[]): Finding[] {
  const rest = findings.slice(MOST_OF_A_KIND);
  const [next] = rest;
  if (!next || rest.length === 1) return [...findings];
  const message = `${rest.length} more like these: ${listOf(
    rest.map(({ subject }) => subject),
    20,
  )}.`;
  return [...findings.slice(0, MOST_OF_A_KIND), { ...next, subject: CLUSTER, message }];
}
