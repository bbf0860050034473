import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import PQueue from "p-queue";
import type { Inventory, InventoryHost } from "../../../ansible/inventory/types.js";
import type { Prompter } from "../../../host/backend.js";
import { LinkError } from "../../../util/errors.js";
import { ignore, type Link } from "../channel.js";
import type { Processes } from "../process.js";
import { SshConfig } from "./config.js";
import { type Connection, dropped } from "./connection.js";
import { destinationOf } from "./destination.js";
import { dial } from "./dial.js";
import { BeyondSsh2, handshake, type Trust, TurnedAway } from "./handshake.js";
import { HostKeys } from "./host-keys.js";
import { JumpHosts } from "./jump-hosts.js";
import { Keys } from "./keys.js";
import { SshLink } from "./link.js";
import { OpenSsh } from "./openssh.js";
import type { OpenSshConnection } from "./openssh-connection.js";
import { Questions } from "./questions.js";
import { resolveTarget, type Target } from "./target.js";

/** sshd's default MaxStartups is 10, and a busy sshd goes on counting a login for a moment after it has succeeded. */
const HANDSHAKES_PER_GATEWAY = 5;
const HANDSHAKES_IN_ALL = 64;
const RETRY_DELAYS_MS = [100, 400, 1000];

/** What all SSH hosts share: configuration, keys, jump hosts, and limits on logins under way. */
export class SshNetwork {
  private readonly config: SshConfig;
  private readonly trust: Trust;
  private readonly openSsh: OpenSsh;
  private readonly jumps = new JumpHosts((label, target) => this.connect(label, target));
  /** The system's ssh can only go through a connection of its own kind. */
  private readonly openSshJumps = new JumpHosts((label, target) => this.connectByOpenSsh(label, target));
  private readonly gateways = new Map<string, PQueue>();
  private readonly handshakes = new PQueue({ concurrency: HANDSHAKES_IN_ALL });
  private readonly sockets = new Set<Duplex>();
  private isClosed = false;

  constructor(
    private readonly inventory: Inventory,
    private readonly processes: Processes,
    prompter: Prompter | undefined,
  ) {
    const questions = new Questions(prompter);
    this.config = new SshConfig(processes);
    this.trust = { questions, hostKeys: new HostKeys(questions), keys: new Keys(questions) };
    this.openSsh = new OpenSsh(processes, this.config, this.trust);
  }

  link(host: InventoryHost): Link {
    const { name } = host;
    const destination = destinationOf(host, this.inventory);
    return new SshLink(name, async () => this.connect(name, await resolveTarget(name, destination, this.config)));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.jumps.close();
    this.openSshJumps.close();
    for (const socket of this.sockets) socket.destroy();
    this.openSsh.close();
  }

  private async connect(label: string, target: Target): Promise<Connection> {
    if (target.program !== undefined) return this.connectByOpenSsh(label, target);
    const { hasSsh } = this.config;
    const need = this.openSsh.neededFor(target);
    if (need !== undefined && hasSsh) return this.connectByOpenSsh(label, target);
    const jump = target.jump && (await this.jumps.get(label, target.jump));
    try {
      return await this.throttled(label, target, () => this.connectBySsh2(label, target, jump));
    } catch (error) {
      const failure = error instanceof BeyondSsh2 ? error.failure : error;
      if (need !== undefined && failure instanceof LinkError && !failure.isTransient) {
        const fix = `Install the OpenSSH client: only ssh itself can use ${need}.`;
        throw new LinkError(failure.fault, failure.message, { details: failure.details, fix });
      }
      if (!(error instanceof BeyondSsh2 && hasSsh)) throw failure;
      if (error.offered !== undefined && !(await this.openSsh.hasMoreToOffer(target, error.offered))) throw failure;
      return this.connectByOpenSsh(label, target);
    }
  }

  private async connectBySsh2(label: string, target: Target, jump: Connection | undefined): Promise<Connection> {
    const socket = await dial(label, target, jump, this.processes);
    this.sockets.add(socket.on("error", ignore).once("close", () => this.sockets.delete(socket)));
    if (!this.isClosed) return handshake(label, target, socket, this.trust);
    socket.destroy();
    throw dropped(label, "it was closed");
  }

  private async connectByOpenSsh(label: string, target: Target): Promise<OpenSshConnection> {
    const jump = target.jump && (await this.openSshJumps.get(label, target.jump));
    return this.throttled(label, target, () => this.openSsh.connect(label, target, jump));
  }

  private async throttled<T>(label: string, target: Target, logIn: () => Promise<T>): Promise<T> {
    const name = target.route || `${target.hostname}:${target.port}`;
    const gateway = this.gateways.get(name) ?? new PQueue({ concurrency: HANDSHAKES_PER_GATEWAY });
    this.gateways.set(name, gateway);
    const attempt = (): Promise<T> => (this.isClosed ? Promise.reject(dropped(label, "it was closed")) : logIn());
    for (const wait of RETRY_DELAYS_MS) {
      try {
        return await gateway.add(() => this.handshakes.add(attempt));
      } catch (error) {
        if (!(error instanceof TurnedAway) || this.isClosed) throw error;
        await delay(wait * (0.5 + Math.random()));
      }
    }
    return gateway.add(() => this.handshakes.add(attempt));
  }
}
