import { KUBELET_CONFIG, kubeadmFlagsFile, type NodeFacts } from "../../../host/facts.js";
import type { KubeletQuestion } from "../../../host/types.js";
import { flagValue } from "../../../kube/flags.js";
import { applyPatches, type PatchFile } from "../../../kube/patches.js";
import { flagsKubeadmDrops, hasFlag } from "../../../kube/releases/lookup.js";
import type { ReleaseData } from "../../../kube/releases/schema.js";
import { type Doc, documentIn, toYaml } from "../../../kube/yaml.js";

export const KUBELET_PLANTED = /nodeStatusMaxImages|no-kubeconfig/;

/** Those that kubeadm will have taken out of its own file by then are left out. */
function argsAt(version: string, { kubelet }: NodeFacts, releases: ReleaseData): string[] {
  const dropped = flagsKubeadmDrops(releases, version);
  const args = [...(kubelet.nextArgs ?? kubelet.args)];
  const file = kubeadmFlagsFile(kubelet);
  for (const [word, name = ""] of file?.content.matchAll(/--([\w-]+)=[^\s"]*/g) ?? []) {
    if (hasFlag(dropped, name) && args.includes(word)) args.splice(args.indexOf(word), 1);
  }
  return args;
}

/** With the fault that keeps the kubelet from starting. */
export function planted(config: Doc | undefined): string {
  const head = { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" };
  return toYaml({ ...head, ...config, nodeStatusMaxImages: -2 });
}

/** What the kubelet of that version will be started with on this host. `shared` is ConfigMap kubelet-config's. */
export function kubeletQuestion(
  version: string,
  node: NodeFacts,
  { shared, patches, releases }: { shared?: string; patches: readonly PatchFile[]; releases: ReleaseData },
): KubeletQuestion {
  const file = node.kubelet.config;
  const fromCluster = file?.path === KUBELET_CONFIG ? documentIn(shared) : undefined;
  const config = fromCluster ? applyPatches(fromCluster, "kubeletconfiguration", patches) : documentIn(file?.content);
  const args = argsAt(version, node, releases);
  const isOverridden = flagValue(args, "node-status-max-images") !== undefined;
  return {
    args: isOverridden ? [...args, "--node-status-max-images=-2"] : args,
    config: planted(config),
  };
}
