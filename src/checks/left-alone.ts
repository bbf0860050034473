import { isUnlisted, NETWORK_PLUGINS } from "../kube/releases/companions.js";
import { releaseOf } from "../kube/releases/lookup.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import { valueAt } from "../kube/yaml.js";
import { clusterConfiguration } from "../survey/configuration.js";
import { listOf } from "../util/text.js";
import { imageTag, imageVersion, plainVersion, seriesOf } from "../util/version.js";
import { CLUSTER, reached } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

interface Companion {
  role: string;
  name: string;
  version?: string;
  /** The run takes it to that version. */
  isNew?: boolean;
}

/** What runs beside Kubernetes, and is not upgraded with it. */
export function checkLeftAlone(input: CheckInput): Finding[] {
  const { survey, changing, path } = input;
  const last = path.at(-1);
  if (changing.length === 0 || !last) return [];
  const companions = [...networkPlugins(survey.cluster.value), ...runtimes(input), ...etcd(input), ...coreDns(input)];
  const distinct = new Map(companions.map((each) => [`${each.name} ${each.version ?? "of unknown version"}`, each]));
  const findings = [...distinct].flatMap(([label, { role, name, version, isNew }]): Finding | Finding[] => {
    const message = isNew
      ? `The run takes ${role} to ${label}.`
      : `The ${survey.goesBack ? "rollback" : "upgrade"} leaves alone ${role}, ${label}.`;
    const first = version && (isNew ? [last] : path).find((step) => isUnlisted(survey.releases, name, version, step));
    if (isNew && !first) return [];
    const listed = name === "containerd" ? (releaseOf(survey.releases, last)?.containerdListed ?? []) : [];
    const advice =
      listed.length > 0 ? ` For ${seriesOf(last)} it lists ${listOf(listed.map((each) => `${each}+`))}.` : "";
    const how = name === "containerd" ? ": add --with containerd" : "";
    return first
      ? {
          id: "left-alone-unsupported",
          severity: "warning",
          subject: CLUSTER,
          message: `${message} Its makers do not list Kubernetes ${seriesOf(first)} as supported by that release.`,
          fix: `${isNew ? "Choose another release" : `Upgrade ${name} too${how}`}.${advice}`,
        }
      : {
          id: "left-alone",
          severity: "info",
          subject: CLUSTER,
          message,
          fix: `Check that it supports Kubernetes ${seriesOf(last)}.${advice}`,
        };
  });
  return [...findings, ...kubesprayReminder(input, last)];
}

function networkPlugins(cluster: ClusterSnapshot | undefined): Companion[] {
  const images = (cluster?.workloads ?? [])
    .filter(({ kind }) => kind === "DaemonSet")
    .flatMap(({ spec }) => spec.template.spec.containers.map(({ image = "" }) => image));
  return NETWORK_PLUGINS.flatMap(({ name, image }) =>
    images
      .filter((each) => image.test(each))
      .map((each) => ({ role: "the network plugin", name, version: imageVersion(each) ?? imageTag(each) })),
  );
}

function runtimes({ changing, foreseen }: CheckInput): Companion[] {
  const role = "the container runtime";
  return changing.flatMap(({ name: host, facts, node }): Companion[] => {
    const next = foreseen?.get(host)?.runtime;
    if (next?.name && next.version !== facts?.node.runtime.version)
      return [{ role, name: next.name, version: plainVersion(next.version), isNew: true }];
    const [reportedName, reportedVersion] = node?.status.nodeInfo.containerRuntimeVersion?.split("://") ?? [];
    const name = reportedName ?? facts?.node.runtime.name;
    const version = plainVersion(reportedVersion ?? facts?.node.runtime.version);
    return name ? [{ role, name, version }] : [];
  });
}

function etcd({ survey }: CheckInput): Companion[] {
  const pinned = valueAt(clusterConfiguration(survey), "etcd", "local", "imageTag");
  if (pinned) return [{ role: "the etcd that kubeadm-config pins", name: "etcd", version: String(pinned) }];
  if (survey.members.some(({ components }) => components.etcd)) return [];
  return (survey.etcd.value?.members ?? []).map(({ version }) => ({
    role: "the external etcd",
    name: "etcd",
    version,
  }));
}

function coreDns({ survey }: CheckInput): Companion[] {
  const cluster = survey.cluster.value;
  const dns = valueAt(clusterConfiguration(survey), "dns");
  const isTheirs =
    valueAt(dns, "disabled") === true ||
    valueAt(dns, "imageTag") !== undefined ||
    survey.members.some(({ facts }) => facts?.node.builder === "kubespray");
  return (cluster?.workloads ?? [])
    .filter(({ metadata }) => metadata.namespace === "kube-system" && (isTheirs || metadata.name !== "coredns"))
    .flatMap(({ spec }) => spec.template.spec.containers.filter(({ image = "" }) => /(^|\/)coredns[:@]/.test(image)))
    .map(({ image }) => ({
      role: "a DNS server that kubeadm does not version",
      name: "CoreDNS",
      version: imageVersion(image),
    }));
}

function kubesprayReminder({ changing }: CheckInput, version: string): Finding[] {
  const hosts = reached(changing).filter(({ facts }) => facts.node.builder === "kubespray");
  if (hosts.length === 0) return [];
  return [
    {
      id: "kubespray-version",
      severity: "info",
      subject: CLUSTER,
      message: `Kubespray built ${listOf(
        hosts.map(({ name }) => name),
        3,
      )}, and its next run installs whatever kube_version says.`,
      fix: `Afterwards, make sure that kube_version in the inventory is ${version}, and use a Kubespray that supports it.`,
    },
  ];
}
