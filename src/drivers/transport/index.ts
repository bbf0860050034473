import type { Inventory, InventoryHost } from "../../ansible/inventory/types.js";
import type { Prompter } from "../../host/backend.js";
import { getOrSet } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import type { Link } from "./channel.js";
import { LinkTransport } from "./link-transport.js";
import { containerLink, localLink } from "./local.js";
import { Processes } from "./process.js";
import type { SshNetwork } from "./ssh/network.js";
import type { Transport } from "./types.js";

/** The connections that createTransports can open, by the short names that the inventory gives them. */
export const TRANSPORT_CONNECTIONS: readonly string[] = [
  "ssh",
  "paramiko",
  "paramiko_ssh",
  "local",
  "docker",
  "podman",
];

export interface TransportContext {
  inventory: Inventory;
  prompter?: Prompter;
  env?: NodeJS.ProcessEnv;
}

export interface Transports {
  /** The same transport for the same host. Nothing is connected until it is used. */
  open(host: InventoryHost): Transport;
  close(): Promise<void>;
}

export function createTransports({ inventory, prompter, env = process.env }: TransportContext): Transports {
  const processes = new Processes(env);
  const transports = new Map<string, Transport>();
  let network: Promise<SshNetwork> | undefined;
  let isClosed = false;

  async function createLink(host: InventoryHost): Promise<Link> {
    if (isClosed) throw new Error(`${host.name}: used after the connections were closed`);
    const { connection } = host.connection();
    if (!TRANSPORT_CONNECTIONS.includes(connection)) {
      throw new InputError(`${host.name}: ansible_connection=${connection} is not supported`, {
        fix: "Use ssh, local, docker or podman.",
      });
    }
    if (connection === "local") return localLink(processes);
    if (connection === "docker" || connection === "podman") return containerLink(processes, connection, host);
    network ??= import("./ssh/network.js").then(({ SshNetwork }) => new SshNetwork(inventory, processes, prompter));
    return (await network).link(host);
  }

  return {
    open(host) {
      return getOrSet(transports, host.name, () => new LinkTransport(host, () => createLink(host)));
    },
    async close() {
      isClosed = true;
      await Promise.all([...transports.values()].map((transport) => transport.close()));
      await (await network)?.close();
      await processes.close();
    },
  };
}
