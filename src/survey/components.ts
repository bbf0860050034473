import { basename } from "node:path";
import { type HostFile, MANIFESTS_DIR, type NodeFacts } from "../host/facts.js";
import { commandOf } from "../kube/flags.js";
import { type Doc, documentIn, mapsAt, textAt, withValue } from "../kube/yaml.js";
import { imageVersion } from "../util/version.js";
import { CONTROL_PLANE_COMPONENTS, type Component, type Member } from "./types.js";

export const COMPONENTS: readonly Component[] = ["etcd", ...CONTROL_PLANE_COMPONENTS];

export function manifestPath(component: Component): string {
  return `${MANIFESTS_DIR}/${component}.yaml`;
}

export function manifestOf(manifests: readonly HostFile[] | undefined, component: string): HostFile | undefined {
  return manifests?.find(({ path }) => basename(path) === `${component}.yaml`);
}

/** Empty where there is no manifest. */
export function apiServerCommand(node: NodeFacts | undefined): string[] {
  return commandOf(manifestOf(node?.manifests, "kube-apiserver")?.content ?? "");
}

export function mainContainer(pod: unknown, name: string): Doc | undefined {
  return mapsAt(pod, "spec", "containers").find((container) => container.name === name);
}

export function componentImage(pod: unknown, component: Component): string | undefined {
  return textAt(mainContainer(pod, component) ?? mapsAt(pod, "spec", "containers")[0], "image");
}

export function withImage(pod: Doc, name: string, image: string): Doc {
  const containers = mapsAt(pod, "spec", "containers").map((each) => (each.name === name ? { ...each, image } : each));
  return withValue(pod, ["spec", "containers"], containers);
}

export function manifestImage(manifests: readonly HostFile[], component: Component): string | undefined {
  return componentImage(documentIn(manifestOf(manifests, component)?.content), component);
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
