import { posix } from "node:path";
import type { InventoryHost } from "../ansible/inventory/types.js";
import { MANIFESTS_DIR } from "../host/facts.js";
import { manifestOf } from "./components.js";
import { joinMembers } from "./members.js";
import type { Contact, Survey } from "./types.js";

/** The manifests that a restore has taken away count as the host's own. */
function withStoppedManifests(contact: Contact): Contact {
  const { facts } = contact;
  if (!facts?.node?.stoppedManifests) return contact;
  const { manifests, stoppedManifests } = facts.node;
  const away = stoppedManifests
    .filter(({ path }) => !manifestOf(manifests, posix.basename(path, ".yaml")))
    .map((file) => ({ ...file, path: `${MANIFESTS_DIR}/${posix.basename(file.path)}` }));
  return { ...contact, facts: { ...facts, node: { ...facts.node, manifests: [...manifests, ...away] } } };
}

/**
 * The cluster as its hosts alone describe it. An API server whose etcd has lost its data may go on answering, from its
 * cache or as an empty cluster, so work on etcd itself takes nothing from it but the names of Nodes.
 */
export function byHostsAlone(survey: Survey, hosts: readonly InventoryHost[]): Survey {
  const { clusterId, outsideLimit, cluster } = survey;
  const contacts = survey.contacts.map(withStoppedManifests);
  const selected = new Set(hosts.map(({ name }) => name).filter((name) => !outsideLimit?.has(name)));
  return {
    ...survey,
    contacts,
    members: joinMembers({ hosts, selected, contacts, clusterId }),
    cluster: { error: "the API is not asked" },
    listedNodes: cluster.value?.nodes.map(({ metadata }) => metadata.name) ?? survey.listedNodes,
  };
}
