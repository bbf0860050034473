import { type PatchFile, patchesFor } from "../kube/patches.js";
import type { Bundled } from "../kube/releases/lookup.js";
import { textAt } from "../kube/yaml.js";
import { clusterConfiguration } from "./configuration.js";
import type { Survey } from "./types.js";

const SOURCES = {
  etcd: { section: ["etcd", "local"], patchTarget: "etcd" },
  coredns: { section: ["dns"], patchTarget: "corednsdeployment" },
} as const;

/** What kubeadm deploys in a version of its own choice. */
export type BundledComponent = keyof typeof SOURCES;

/** What overrules that choice, if anything does: a patch, by its name, or a tag in kubeadm-config. */
export function imagePin(
  survey: Survey,
  component: BundledComponent,
  patches: readonly PatchFile[],
): { patch?: string; tag?: string } {
  const { section, patchTarget } = SOURCES[component];
  return {
    patch: patchesFor(patchTarget, patches).find(({ content }) => /\bimage["']?\s*:|\/image\b/.test(content))?.name,
    tag: textAt(clusterConfiguration(survey), ...section, "imageTag") || undefined,
  };
}

export function bundledVersion(bundled: Bundled | undefined, component: BundledComponent): string | undefined {
  return component === "etcd" ? bundled?.etcd : bundled?.coreDns;
}
