import { KUBELET_CONFIG } from "../../host/facts.js";
import { FIRST_MINOR_WITH_INSTANCE_CONFIG } from "../../kube/cri-socket.js";
import { flagValue } from "../../kube/flags.js";
import type { PatchFile } from "../../kube/patches.js";
import { overlay, parsePatch, parsePatchName } from "../../kube/patches.js";
import type { Doc } from "../../kube/yaml.js";
import { documentIn } from "../../kube/yaml.js";
import { manifestOf } from "../../survey/components.js";
import { clusterConfiguration } from "../../survey/configuration.js";
import type { HostDrift } from "../../survey/types.js";
import { CONTROL_PLANE_COMPONENTS, type Member, type Survey } from "../../survey/types.js";
import { getOrSet, isPlainMap } from "../../util/collections.js";
import { InputError, KuberollError } from "../../util/errors.js";
import { minorOf } from "../../util/version.js";
import { ahead } from "../situation.js";
import { surveyedOwners } from "./addons.js";
import { type Comparison, compare, type Subject } from "./compare.js";
import { coreDnsSubject } from "./coredns.js";
import { kubeProxySubject } from "./kube-proxy.js";
import { kubeletSubject } from "./kubelet-config.js";
import { manifestSubject } from "./manifests.js";
import type { HostPatches } from "./types.js";

/** Everything that kubeadm rewrites when it runs on one host. */
export interface Review {
  comparisons: Comparison[];
  skipped: { what: string; why: string }[];
  /** Why each patch that would stop kubeadm does. */
  broken: string[];
  /** The patches on the host, with the supplied ones over them. */
  patches: PatchFile[];
}

/** A worker's kubeadm reads only the kubelet's patches. */
export function suppliedTo({ name, isControlPlane }: Member, patches: HostPatches | undefined): PatchFile[] {
  if (!patches) return [];
  const files = overlay(patches.all, (Object.hasOwn(patches.hosts, name) && patches.hosts[name]) || []);
  return files.filter((file) => isControlPlane || parsePatchName(file.name)?.target === "kubeletconfiguration");
}

const configsByVersion = new WeakMap<Survey, Map<string | undefined, Doc[]>>();

/** Each distinct file once, as thousands of nodes have the same few. */
function peerConfigs(survey: Survey, { kubeletVersion }: Member): Doc[] {
  const known = configsByVersion.get(survey) ?? new Map<string | undefined, Doc[]>();
  configsByVersion.set(survey, known);
  return getOrSet(known, kubeletVersion, () => {
    const peers = survey.members.filter(
      (peer) => peer.kubeletVersion === kubeletVersion && survey.drift?.hosts.has(peer.name),
    );
    const texts = new Set(peers.map(({ facts }) => facts?.node.kubelet.config?.content));
    return [...texts].map(documentIn).filter(isPlainMap);
  });
}

/** Whether the runtime's socket outlives kubeadm's rewriting of the kubelet's configuration. */
function keepsSocket({ facts, kubeletVersion }: Member, path: readonly string[]): boolean {
  return (
    flagValue(facts?.node.kubelet.args ?? [], "container-runtime-endpoint") !== undefined ||
    ahead(path, kubeletVersion).every((version) => minorOf(version) >= FIRST_MINOR_WITH_INSTANCE_CONFIG)
  );
}

export function reviewHost(
  survey: Survey,
  member: Member,
  drift: HostDrift,
  path: readonly string[],
  patches?: HostPatches,
): Review {
  const supplied = suppliedTo(member, patches);
  const review: Review = { comparisons: [], skipped: [], broken: [], patches: overlay(drift.patches, supplied) };
  const node = member.facts?.node;
  const cluster = survey.cluster.value;

  function notingBroken(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (!review.broken.includes(error.message)) review.broken.push(error.message);
    }
  }

  function examine(what: string, find: () => Subject | undefined): void {
    try {
      const subject = find();
      if (subject) notingBroken(() => review.comparisons.push(compare(subject, drift.patches, supplied)));
    } catch (error) {
      if (!(error instanceof KuberollError)) throw error;
      review.skipped.push({ what, why: error.message });
    }
  }

  for (const file of review.patches) notingBroken(() => parsePatch(file));
  if (drift.otherFolder?.error) {
    review.skipped.push({ what: `the patches in ${drift.otherFolder.path}`, why: drift.otherFolder.error });
  }

  examine("the kubelet's configuration", () => {
    const file = node?.kubelet.config;
    if (node?.builder === "kubespray" || (file && file.path !== KUBELET_CONFIG)) return undefined;
    if (!file) throw new KuberollError("the kubelet's configuration file was not found");
    const shared = cluster?.configMaps["kubelet-config"]?.data?.kubelet;
    if (shared !== undefined)
      return kubeletSubject(file, shared, path, keepsSocket(member, path), () => peerConfigs(survey, member));
    throw new KuberollError(survey.cluster.error ?? "ConfigMap kube-system/kubelet-config is missing");
  });
  if (!drift.rendered) return review;

  const { value: manifests, error } = drift.rendered;
  if (error !== undefined) review.skipped.push({ what: "the static pod manifests", why: error });
  for (const component of manifests ? [...CONTROL_PLANE_COMPONENTS, "etcd" as const] : []) {
    examine(`${component}.yaml`, () => {
      const [file, rendered] = [manifestOf(node?.manifests, component), manifestOf(manifests, component)];
      if (component === "etcd" && !(file && rendered)) return undefined;
      if (!file || !rendered) throw new KuberollError(file ? "kubeadm did not render it" : "the file is missing");
      return manifestSubject({
        member,
        component,
        file,
        rendered,
        configuration: clusterConfiguration(survey) ?? {},
        path,
      });
    });
  }

  examine("CoreDNS", () => {
    if (!cluster) throw new KuberollError(survey.cluster.error ?? "the API did not answer");
    const deployment = cluster.addons.coreDns;
    if (!deployment || surveyedOwners(survey, path)?.coreDns !== "kubeadm") return undefined;
    const minor = minorOf(member.components["kube-apiserver"] ?? "");
    return coreDnsSubject(deployment, clusterConfiguration(survey) ?? {}, minor);
  });
  examine("kube-proxy", () => {
    const daemonSet = cluster?.addons.kubeProxy;
    if (!daemonSet || surveyedOwners(survey, path)?.kubeProxy !== "kubeadm") return undefined;
    return kubeProxySubject(daemonSet, clusterConfiguration(survey) ?? {}, path);
  });
  return review;
}

export function keepersOf({ comparisons }: Review): PatchFile[] {
  return comparisons.flatMap(({ subject, keepers }) => (subject.patchable ? keepers : []));
}
