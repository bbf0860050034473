import type { EtcdHealth, HostReader } from "../host/types.js";
import { mapLimited } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import { manifestOf } from "./components.js";
import { HOSTS_AT_ONCE, isControlPlane, type ReadOnlySite } from "./contact.js";
import { aliasesOf } from "./members.js";
import type { Contact, Member } from "./types.js";

/** The name of the member that is sure to be on this host, by its own name or its address. */
function memberOn({ host, facts }: Contact, member: Member | undefined, health?: EtcdHealth): string | undefined {
  const addresses = member?.node?.status.addresses?.map(({ address }) => address) ?? [];
  const names = [...aliasesOf(host), ...addresses, facts?.hostname, facts?.defaultRoute?.address];
  return health?.members.find(({ name, address }) => names.includes(name) || (address && names.includes(address)))
    ?.name;
}

/** A host that cannot say is taken to. */
async function seemsToRunEtcd({ host, facts }: Contact, reader: HostReader): Promise<boolean> {
  if (host.groups.includes("etcd") || manifestOf(facts?.node?.manifests ?? [], "etcd")) return true;
  return (await attempt(() => reader.serviceState("etcd"))).value?.active ?? true;
}

/**
 * The hosts that hold a member which is not stacked, each with that member's name if it can be told.
 * Hosts are asked only while some member is unaccounted for.
 */
export async function findEtcdHosts(
  site: ReadOnlySite,
  contacts: readonly Contact[],
  members: readonly Member[],
  health: EtcdHealth | undefined,
): Promise<Map<string, string | undefined>> {
  const isStacked = (contact: Contact): boolean =>
    isControlPlane(contact) && manifestOf(contact.facts?.node?.manifests ?? [], "etcd") !== undefined;
  const unstacked = (health?.members.length ?? 1) - contacts.filter(isStacked).length;
  if (unstacked <= 0) return new Map();
  const byHost = new Map(members.map((member) => [member.host, member]));
  const others = contacts
    .filter((contact) => contact.facts && !isStacked(contact))
    .map((contact) => ({ contact, name: memberOn(contact, byHost.get(contact.host), health) }));
  const isComplete = new Set(others.flatMap(({ name }) => name ?? [])).size >= unstacked;
  const found = await mapLimited(others, HOSTS_AT_ONCE, async ({ contact, name }) => {
    const holdsOne =
      name !== undefined || (!isComplete && (await seemsToRunEtcd(contact, site.host(contact.host.name))));
    return holdsOne ? [[contact.host.name, name] as const] : [];
  });
  return new Map(found.flat());
}
