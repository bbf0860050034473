import { basename } from "node:path";
import { releaseOf } from "../kube/releases/lookup.js";
import type { Release, ReleaseData } from "../kube/releases/schema.js";
import { documentIn, valueAt } from "../kube/yaml.js";
import { sharedKubeletConfiguration } from "../survey/configuration.js";
import type { Member } from "../survey/types.js";
import { isOlder, minorOf, oldest, plainVersion } from "../util/version.js";
import { type Draft, perHost, type ReachedMember } from "./findings.js";
import { ahead, enters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkHostRequirements({ survey, changing, path, foreseen, settingsOf }: CheckInput): Finding[] {
  const { releases } = survey;
  const shared = sharedKubeletConfiguration(survey);
  return perHost(changing, (_, found) => {
    const member = { ...found, facts: { ...found.facts, node: foreseen?.get(found.name) ?? found.facts.node } };
    const isWaived = settingsOf(found).ignorePreflightErrors.some((name) => /^(all|SystemVerification)$/i.test(name));
    // kubeadm verifies the system in every upgrade, also within a minor.
    const versions = ahead(path, oldest([member.kubeletVersion, member.components["kube-apiserver"]]));
    const onCgroups = versions.find((version) => refusesCgroups(releases, member, version));
    return [
      ...releases.minors
        .filter(({ minor }) => enters(path, member.kubeletVersion, minor))
        .flatMap((release) => oldContainerd(release, member)),
      ...versions
        .flatMap((version) => releaseOf(releases, version) ?? [])
        .flatMap((release) => oldKernel(release, member, isWaived)),
      ...(onCgroups ? [cgroupV1(minorOf(onCgroups), member, shared)] : []),
    ];
  });
}

/** Whether that version's kubelet and kubeadm refuse the host's cgroups unless they are told not to. */
export function refusesCgroups({ minors }: ReleaseData, { facts }: Member, version: string): boolean {
  return facts?.cgroupVersion === 1 && minors.some((it) => it.needsCgroupV2 && it.minor <= minorOf(version));
}

export function hasOldContainerd({ containerd }: Release, { facts }: Member): boolean {
  const version = facts?.node.runtime.name === "containerd" ? plainVersion(facts.node.runtime.version) : undefined;
  return containerd !== undefined && version !== undefined && isOlder(version, containerd);
}

function oldContainerd(release: Release, member: ReachedMember): Draft[] {
  if (!hasOldContainerd(release, member)) return [];
  const [{ minor, containerd }, { name, facts }] = [release, member];
  const version = plainVersion(facts.node.runtime.version);
  return [
    {
      id: "runtime-too-old",
      severity: "blocker",
      message: `${name} runs containerd ${version}, and a 1.${minor} kubelet needs ${containerd} or newer.`,
      fix: "Add --with containerd, or first upgrade it with `kuberoll run containerd`.",
      ifAccepted: "The run fails when the new kubelet does not start.",
    },
  ];
}

function oldKernel({ minor, kernel }: Release, { name, facts }: ReachedMember, isWaived: boolean): Draft[] {
  const version = plainVersion(facts.kernel);
  if (!kernel || !version || !isOlder(version, kernel)) return [];
  const draft = {
    id: "kernel-too-old",
    message: `${name} runs kernel ${facts.kernel}, and the preflight of kubeadm 1.${minor} asks for ${kernel} or newer.`,
    fix: "Upgrade the kernel, or accept this if your vendor backports what Kubernetes needs, as Red Hat does.",
  };
  if (isWaived) return [{ ...draft, severity: "warning" }];
  const ifAccepted = "kubeadm's verification of the system is turned off.";
  return [{ ...draft, severity: "blocker", ifAccepted, preflightIgnores: ["SystemVerification"] }];
}

/** kubeadm rewrites the host's own file, so a setting there counts only where Kubespray's kubelet reads another. */
function cgroupV1(minor: number, { name, facts: { node } }: ReachedMember, shared: unknown): Draft {
  const isKubespray = node.builder === "kubespray";
  const patches = node.patches.filter((file) => basename(file.path).startsWith("kubeletconfiguration"));
  const configurations = isKubespray
    ? [documentIn(node.kubelet.config?.content)]
    : [shared, ...patches.map(({ content }) => documentIn(content))];
  const isAllowed =
    configurations.some((each) => valueAt(each, "failCgroupV1") === false) ||
    node.kubelet.args.includes("--fail-cgroupv1=false");
  if (isAllowed) {
    return {
      id: "cgroup-v1",
      severity: "warning",
      message: `${name} uses cgroup v1, as its kubelet is allowed to. kubeadm 1.${minor} would refuse that, so its verification of the system is turned off there.`,
      fix: "Boot the host with cgroup v2 before Kubernetes drops v1.",
    };
  }
  const place = isKubespray ? "the kubelet's configuration file" : "ConfigMap kube-system/kubelet-config";
  return {
    id: "cgroup-v1",
    severity: "blocker",
    message: `${name} uses cgroup v1, on which a 1.${minor} kubelet refuses to start.`,
    fix: `Boot the host with cgroup v2, or set failCgroupV1: false in ${place}.`,
    ifAccepted: "kubeadm's verification of the system is turned off, and the run fails if the kubelet does not start.",
    stops: "kubelet",
  };
}
