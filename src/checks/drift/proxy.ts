import { basename } from "node:path/posix";
import type { HostFile } from "../../host/facts.js";
import { type Doc, mapsAt, parseDocument } from "../../kube/yaml.js";
import { CONTROL_PLANE_COMPONENTS, type Member } from "../../survey/types.js";
import { InputError } from "../../util/errors.js";

export type Environment = Record<string, string>;

export function manifestOf(files: readonly HostFile[] | undefined, component: string): HostFile | undefined {
  return files?.find(({ path }) => basename(path) === `${component}.yaml`);
}

export function mainContainer(pod: unknown, name: string): Doc | undefined {
  return mapsAt(pod, "spec", "containers").find((container) => container.name === name);
}

export function isProxyVariable({ name, value }: Doc): boolean {
  return /_proxy$/i.test(String(name)) && typeof value === "string" && value !== "";
}

export function proxyVariables(container: Doc | undefined): Environment {
  const variables = mapsAt(container, "env").filter(isProxyVariable);
  return Object.fromEntries(variables.map(({ name, value }) => [name, value]));
}

/**
 * kubeadm copies its own proxy variables into all three manifests, so it is given those that all three have.
 * Any other is a hand edit, for a patch to carry.
 */
export function sharedProxyVariables({ facts }: Member): Environment {
  const [first = {}, ...others] = CONTROL_PLANE_COMPONENTS.flatMap((component) => {
    const file = manifestOf(facts?.node.manifests, component);
    try {
      return file ? [proxyVariables(mainContainer(parseDocument(file.content, file.path), component))] : [];
    } catch (error) {
      if (error instanceof InputError) return [];
      throw error;
    }
  });
  return Object.fromEntries(
    Object.entries(first).filter(([name, value]) => others.every((one) => one[name] === value)),
  );
}
