import type { Inventory, InventoryHost } from "../ansible/inventory/types.js";
import { systemAdminHost } from "../drivers/admin/admin.js";
import type { Backend, BackendSession, Prompter, Site } from "../host/backend.js";
import type { Host } from "../host/types.js";
import { builtInReleases } from "../kube/releases/load.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import { systemClock } from "../util/clock.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { listOf } from "../util/text.js";

export interface SiteOptions {
  /** Tried before the built-in ones. */
  backends?: readonly Backend[];
  prompter?: Prompter;
  /** For `status --watch`. */
  isWatching?: boolean;
  /** From `loadReleases`, in place of the built-in data. */
  releases?: ReleaseData;
}

function connectionOf(host: InventoryHost): string {
  return host.vars.text("ansible_connection") ?? "ssh";
}

async function builtInBackend(connection: string): Promise<Backend | undefined> {
  const backend =
    connection === "fake"
      ? (await import("../drivers/fake/index.js")).fakeBackend
      : (await import("../drivers/linux/backend.js")).linuxBackend;
  return backend.connections.includes(connection) ? backend : undefined;
}

/** Chooses a backend for each host. Nothing is connected to until a host is used. */
export async function openSite(
  inventory: Inventory,
  { backends = [], releases = builtInReleases(), ...context }: SiteOptions = {},
): Promise<Site> {
  const hostsByConnection = groupBy(inventory.hosts, connectionOf);
  const sessions = new Map<Backend, BackendSession>();
  const sessionByConnection = new Map<string, BackendSession>();
  const close = async (): Promise<void> => {
    await Promise.all([...sessions.values()].map((session) => session.close()));
  };
  for (const connection of hostsByConnection.keys()) {
    const backend = backends.find((own) => own.connections.includes(connection)) ?? (await builtInBackend(connection));
    if (!backend) continue;
    const session = sessions.get(backend) ?? (await backend.open({ inventory, ...context }));
    sessions.set(backend, session);
    sessionByConnection.set(connection, session);
  }

  const simulated = [...sessions.values()].find((session) => session.clock);
  const others = [...sessionByConnection].filter(([, session]) => session !== simulated);
  if (simulated && others.length > 0) {
    await close();
    const names = others.flatMap(([connection]) => hostsByConnection.get(connection) ?? []).map((host) => host.name);
    throw new InputError(`The inventory mixes fake hosts with real ones: ${listOf(names)}`, {
      fix: "Set ansible_connection=fake for every host, or for none.",
    });
  }

  const byName = new Map(inventory.hosts.map((host) => [host.name, host]));
  const opened = new Map<string, Host>();
  function openHost(name: string): Host {
    const entry = byName.get(name);
    if (!entry) throw new InputError(`${name} is not in the inventory`, { fix: "Add it, or correct the name." });
    const session = sessionByConnection.get(connectionOf(entry));
    if (session) return session.host(entry);
    throw new InputError(`${name}: kuberoll has no backend for ansible_connection=${connectionOf(entry)}`, {
      fix: "Use ssh, local, docker, podman or fake, or leave the host out with --limit.",
    });
  }
  function host(name: string): Host {
    const found = opened.get(name) ?? openHost(name);
    opened.set(name, found);
    return found;
  }
  const { clock = systemClock, admin = systemAdminHost } = simulated ?? {};
  return { inventory, clock, admin, releases, host, close };
}
