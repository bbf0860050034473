import { type Doc, documentIn, mapsAt } from "../kube/yaml.js";
import { mainContainer, manifestOf } from "./components.js";
import { CONTROL_PLANE_COMPONENTS, type Member } from "./types.js";

export type Environment = Record<string, string>;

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
    const pod = documentIn(manifestOf(facts?.node.manifests, component)?.content);
    return pod ? [proxyVariables(mainContainer(pod, component))] : [];
  });
  return Object.fromEntries(
    Object.entries(first).filter(([name, value]) => others.every((one) => one[name] === value)),
  );
}
