import type { InventoryHost } from "../ansible/inventory/types.js";
import { hasControlPlaneRole, isMirror, kubeletVersionOf } from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";
import { componentImage, componentVersions, manifestImage } from "./components.js";
import type { Contact, Member } from "./types.js";

export interface MemberSources {
  hosts: readonly InventoryHost[];
  selected: ReadonlySet<string>;
  contacts: readonly Contact[];
  clusterId?: string;
  /** Absent while the API is down. */
  nodes?: readonly Node[];
  pods?: readonly Pod[];
}

function shortName(name: string): string {
  return /^[\d.]+$/.test(name) ? name : (name.split(".")[0] ?? name);
}

export function aliasesOf(host: InventoryHost): string[] {
  const addresses = ["ansible_host", "ansible_ssh_host", "ip", "access_ip"].flatMap((name) => {
    try {
      return host.vars.text(name) ?? [];
    } catch {
      // An address that cannot be rendered matters only to whoever connects to it.
      return [];
    }
  });
  return [host.name, ...addresses, shortName(host.name)].map((alias) => alias.toLowerCase());
}

/** Pairs hosts that could not say who they are with Nodes, by name or address. */
function guessNodes(hosts: readonly InventoryHost[], nodes: readonly Node[]): Map<InventoryHost, Node> {
  const byAlias = new Map<string, Node>();
  for (const node of nodes) byAlias.set(shortName(node.metadata.name), node);
  for (const node of nodes)
    for (const { address } of node.status.addresses ?? []) byAlias.set(address.toLowerCase(), node);
  for (const node of nodes) byAlias.set(node.metadata.name, node);
  const taken = new Set<Node>();
  const guesses = new Map<InventoryHost, Node>();
  for (const host of hosts) {
    const node = aliasesOf(host)
      .map((alias) => byAlias.get(alias))
      .find((candidate) => candidate && !taken.has(candidate));
    if (!node) continue;
    taken.add(node);
    guesses.set(host, node);
  }
  return guesses;
}

/** Joins hosts with Nodes. A host counts only if its kubelet's own identity names a Node of this cluster. */
export function joinMembers({ hosts, selected, contacts, clusterId, nodes, pods = [] }: MemberSources): Member[] {
  const unclaimed = new Map(nodes?.map((node) => [node.metadata.name, node]));
  const factsOf = new Map(contacts.map(({ host, facts }) => [host, facts]));
  const mirrors = new Map(pods.filter(isMirror).map((pod) => [pod.metadata.name, pod]));
  const members = new Map<InventoryHost, Member>();
  const claimed = new Set<string>();

  function fromApi(node: Node, host?: InventoryHost): Member {
    const nodeName = node.metadata.name;
    return {
      name: host?.name ?? nodeName,
      nodeName,
      isControlPlane: mirrors.has(`kube-apiserver-${nodeName}`) || hasControlPlaneRole(node),
      selected: host !== undefined && selected.has(host.name),
      host,
      node,
      kubeletVersion: kubeletVersionOf(node),
      components: componentVersions((component) => componentImage(mirrors.get(`${component}-${nodeName}`), component)),
    };
  }

  for (const host of hosts) {
    const facts = factsOf.get(host);
    const own = facts?.node;
    if (!facts || !own?.name || own.clusterId !== clusterId || claimed.has(own.name)) continue;
    const node = unclaimed.get(own.name);
    if (nodes && !node) continue;
    claimed.add(own.name);
    unclaimed.delete(own.name);
    members.set(host, {
      name: host.name,
      nodeName: own.name,
      isControlPlane: own.isControlPlane,
      selected: selected.has(host.name),
      host,
      facts: { ...facts, node: own },
      node,
      kubeletVersion: own.kubelet.runningVersion ?? (node && kubeletVersionOf(node)) ?? own.versions.kubelet,
      components: own.isControlPlane ? componentVersions((component) => manifestImage(own.manifests, component)) : {},
    });
  }

  const silent = hosts.filter((host) => !factsOf.get(host));
  for (const [host, node] of guessNodes(silent, [...unclaimed.values()])) {
    unclaimed.delete(node.metadata.name);
    members.set(host, fromApi(node, host));
  }

  const all = [
    ...hosts.flatMap((host) => members.get(host) ?? []),
    ...[...unclaimed.values()].map((node) => fromApi(node)),
  ];
  return [...all.filter((member) => member.isControlPlane), ...all.filter((member) => !member.isControlPlane)];
}

export function controlPlanesOf({ members }: { members: readonly Member[] }): Member[] {
  const firstWorker = members.findIndex((member) => !member.isControlPlane);
  return members.slice(0, firstWorker < 0 ? members.length : firstWorker);
}

export function hasReachedControlPlane(survey: { members: readonly Member[] }): boolean {
  return controlPlanesOf(survey).some((member) => member.facts);
}
