import { parse } from "yaml";
import { type HostFile, MANIFESTS_DIR } from "../host/facts.js";
import type { Pod } from "../kube/types.js";
import { memoize } from "../util/memoize.js";
import { imageVersion } from "../util/version.js";
import { CONTROL_PLANE_COMPONENTS, type Component, type Member } from "./types.js";

export const COMPONENTS: readonly Component[] = ["etcd", ...CONTROL_PLANE_COMPONENTS];

export function manifestPath(component: Component): string {
  return `${MANIFESTS_DIR}/${component}.yaml`;
}

export function manifestOf(manifests: readonly HostFile[], component: Component): HostFile | undefined {
  return manifests.find((file) => file.path === manifestPath(component));
}

export function componentImage(pod: Partial<Pod> | undefined, component: Component): string | undefined {
  const containers = pod?.spec?.containers;
  if (!Array.isArray(containers)) return undefined;
  return (containers.find((container) => container?.name === component) ?? containers[0])?.image;
}

const readManifest = memoize((text): Partial<Pod> | undefined => parse(text, { logLevel: "error" }));

export function manifestImage(manifests: readonly HostFile[], component: Component): string | undefined {
  try {
    return componentImage(readManifest(manifestOf(manifests, component)?.content ?? ""), component);
  } catch {
    // The kubelet cannot read it either, so it counts as missing.
    return undefined;
  }
}

export function componentVersions(imageOf: (component: Component) => string | undefined): Member["components"] {
  const versions: Member["components"] = {};
  for (const component of COMPONENTS) {
    const version = imageVersion(imageOf(component));
    if (version) versions[component] = version;
  }
  return versions;
}

/** The versions of a control plane's three Kubernetes components; undefined for one that is missing. */
export function controlPlaneVersions({ components }: Pick<Member, "components">): (string | undefined)[] {
  return CONTROL_PLANE_COMPONENTS.map((component) => components[component]);
}
