import type { Inventory, InventoryHost } from "../../ansible/inventory/types.js";
import type { Prompter } from "../../host/backend.js";
import { InputError } from "../../util/errors.js";
import type { Link } from "./channel.js";
import { LinkTransport } from "./link-transport.js";
import { containerLink, localLink } from "./local.js";
import { Processes } from "./process.js";
import type { SshNetwork } from "./ssh/network.js";
import type { Transport } from "./types.js";

const KINDS = new Map<string, "ssh" | "local" | "docker" | "podman">([
  ["ssh", "ssh"],
  ["smart", "ssh"],
  ["paramiko", "ssh"],
  ["paramiko_ssh", "ssh"],
  ["local", "local"],
  ["docker", "docker"],
  ["podman", "podman"],
  ["ansible.builtin.ssh", "ssh"],
  ["ansible.builtin.paramiko", "ssh"],
  ["ansible.builtin.paramiko_ssh", "ssh"],
  ["ansible.builtin.local", "local"],
  ["ansible.legacy.ssh", "ssh"],
  ["ansible.legacy.local", "local"],
  ["community.docker.docker", "docker"],
  ["community.general.docker", "docker"],
  ["containers.podman.podman", "podman"],
]);

/** The values of `ansible_connection` that createTransports can open. */
export const TRANSPORT_CONNECTIONS: readonly string[] = [...KINDS.keys()];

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
    const kind = KINDS.get(connection);
    if (kind === undefined) {
      throw new InputError(`${host.name}: ansible_connection=${connection} is not supported`, {
        fix: "Use ssh, local, docker or podman.",
      });
    }
    if (kind === "local") return localLink(processes);
    if (kind !== "ssh") return containerLink(processes, kind, host);
    network ??= import("./ssh/network.js").then(({ SshNetwork }) => new SshNetwork(inventory, processes, prompter));
    return (await network).link(host);
  }

  return {
    open(host) {
      const transport = transports.get(host.name) ?? new LinkTransport(host, () => createLink(host));
      transports.set(host.name, transport);
      return transport;
    },
    async close() {
      isClosed = true;
      await Promise.all([...transports.values()].map((transport) => transport.close()));
      await (await network)?.close();
      await processes.close();
    },
  };
}
