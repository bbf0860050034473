import type { EtcdHealth, HostReader } from "../host/types.js";
import { mapLimited } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import { manifestOf } from "./components.js";
import { HOSTS_AT_ONCE, isControlPlane, type ReadOnlySite } from "./contact.js";
import type { Contact } from "./types.js";

const CLIENT_PORT = 2379;

/** A host that cannot say is taken to. */
export async function runsEtcd(host: HostReader): Promise<boolean> {
  const { value = true } = await attempt(
    async () => (await host.serviceState("etcd")).active || host.canConnect("127.0.0.1", CLIENT_PORT),
  );
  return value;
}

/** The hosts, other than control planes, that hold a member. They are looked for only if some member is not stacked. */
export async function findEtcdHosts(
  site: ReadOnlySite,
  contacts: readonly Contact[],
  health: EtcdHealth | undefined,
): Promise<Set<string>> {
  const hasManifest = ({ facts }: Contact): boolean => manifestOf(facts?.node?.manifests ?? [], "etcd") !== undefined;
  const stacked = contacts.filter((contact) => isControlPlane(contact) && hasManifest(contact)).length;
  if (stacked >= (health?.members.length ?? 1)) return new Set();
  const others = contacts.filter((contact) => contact.facts && !isControlPlane(contact));
  const found = await mapLimited(others, HOSTS_AT_ONCE, async (contact) => {
    const { name, groups } = contact.host;
    const isNamed = health?.members.some((member) => [name, contact.facts?.hostname].includes(member.name));
    return hasManifest(contact) || groups.includes("etcd") || isNamed || (await runsEtcd(site.host(name)))
      ? [name]
      : [];
  });
  return new Set(found.flat());
}
