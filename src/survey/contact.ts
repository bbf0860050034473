import type { Inventory, InventoryHost } from "../ansible/inventory/types.js";
import type { AdminHost } from "../host/backend.js";
import type { FactsOptions, HostReader } from "../host/types.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import type { Clock } from "../util/clock.js";
import { mapLimited } from "../util/collections.js";
import { InputError, KuberollError, messageOf, PortClosedError } from "../util/errors.js";
import type { Contact, Survey } from "./types.js";

export const HOSTS_AT_ONCE = 50;
const TALOS_API_PORT = 50000;
const CONTROL_PLANE_NAME = /control|master|(^|[^a-z])cp([^a-z]|$)/i;

/** All that the survey is given: nothing here can change a host. */
export interface ReadOnlySite {
  readonly inventory: Inventory;
  readonly clock: Clock;
  readonly releases: ReleaseData;
  readonly admin: Pick<AdminHost, "canConnect" | "exists">;
  host(name: string): HostReader;
}

export function contactHosts(
  site: ReadOnlySite,
  hosts: readonly InventoryHost[],
  options?: FactsOptions,
): Promise<Contact[]> {
  return mapLimited(hosts, HOSTS_AT_ONCE, async (host) => {
    try {
      return { host, facts: await site.host(host.name).facts(options) };
    } catch (error) {
      if (error instanceof InputError) throw error;
      const failure = error instanceof KuberollError ? error : new KuberollError(`${host.name}: ${messageOf(error)}`);
      return { host, failure };
    }
  });
}

/** Talos has no SSH, so a host that refuses that port is told by its own API's. Nothing is sent to it. */
export function probeForTalos({ admin }: ReadOnlySite, contacts: readonly Contact[]): Promise<Contact[]> {
  return mapLimited(contacts, HOSTS_AT_ONCE, async (contact) =>
    contact.failure instanceof PortClosedError
      ? { ...contact, answersAsTalos: await admin.canConnect(contact.failure.address, TALOS_API_PORT) }
      : contact,
  );
}

export function isControlPlane({ facts }: Contact): boolean {
  return facts?.node?.isControlPlane === true;
}

/** Only a hint at which hosts outside `--limit` are worth asking. */
export function looksLikeControlPlane(host: InventoryHost): boolean {
  return [host.name, ...host.groups].some((name) => CONTROL_PLANE_NAME.test(name));
}

/** The cluster that most control planes belong to. */
export function mainClusterId(contacts: readonly Contact[]): string | undefined {
  const voters = contacts.some(isControlPlane) ? contacts.filter(isControlPlane) : contacts;
  const votes = new Map<string, number>();
  for (const id of voters.map(({ facts }) => facts?.node?.clusterId)) if (id) votes.set(id, (votes.get(id) ?? 0) + 1);
  return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}

export function reachedHosts({ contacts }: Survey): string[] {
  return contacts.flatMap(({ host, facts }) => (facts ? host.name : []));
}
