import { connect as connectTcp } from "node:net";
import { type Duplex, PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import PQueue from "p-queue";
import type { Inventory, InventoryHost } from "../../inventory/types.js";
import { LinkError } from "../../util/errors.js";
import { ignore, joinStreams, type Link, lastLines } from "../channel.js";
import type { Processes } from "../process.js";
import type { Prompter } from "../types.js";
import { SshConfig } from "./config.js";
import { ChannelRefused, type Connection, dropped } from "./connection.js";
import { destinationOf } from "./destination.js";
import { BeyondSsh2, handshake, type Trust, TurnedAway, turnedAway, unreachable } from "./handshake.js";
import { HostKeys } from "./host-keys.js";
import { Keys } from "./keys.js";
import { Lane } from "./lane.js";
import { SshLink } from "./link.js";
import { Questions } from "./questions.js";
import { identityOf, resolveTarget, type Target } from "./target.js";

/** Below the 10 unfinished logins at which sshd's default MaxStartups begins to turn clients away. */
const HANDSHAKES_PER_GATEWAY = 8;
const HANDSHAKES_IN_ALL = 64;
const RETRY_DELAYS_MS = [100, 400, 1000];

/** What all SSH hosts share: configuration, keys, jump hosts, and limits on logins under way. */
export class SshNetwork {
  private readonly config: SshConfig;
  private readonly trust: Trust;
  private readonly jumps = new Map<string, Lane>();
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
  }

  link(host: InventoryHost): Link {
    const destination = destinationOf(host, this.inventory);
    return new SshLink(host.name, async () =>
      this.connect(host.name, await resolveTarget(host.name, destination, this.config)),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const lane of this.jumps.values()) lane.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private async connect(label: string, target: Target): Promise<Connection> {
    try {
      const jump = target.jump && (await this.jumpHost(label, target.jump));
      return await this.inTurn(label, target, async () =>
        handshake(label, target, await this.dial(label, target, jump), this.trust),
      );
    } catch (error) {
      throw error instanceof BeyondSsh2 ? error.failure : error;
    }
  }

  private async inTurn<T>(label: string, target: Target, logIn: () => Promise<T>): Promise<T> {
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

  private async jumpHost(label: string, target: Target): Promise<Connection> {
    const key = identityOf(target);
    const lane = this.jumps.get(key) ?? new Lane(() => this.connect(`jump host ${target.alias}`, target));
    this.jumps.set(key, lane);
    return lane.get().catch((error: unknown) => {
      if (!(error instanceof LinkError)) throw error;
      throw new LinkError(error.fault, `${label}: ${error.message}`, { details: error.details, fix: error.fix });
    });
  }

  private async dial(label: string, target: Target, jump: Connection | undefined): Promise<Duplex> {
    const { hostname: host, port, proxyCommand } = target;
    let socket: Duplex;
    if (jump !== undefined) socket = await dialThrough(jump, label, target);
    else if (proxyCommand !== undefined) socket = await this.dialByCommand(proxyCommand, label, target);
    else socket = connectTcp({ host, port, noDelay: true });
    this.sockets.add(socket);
    return socket.on("error", ignore).once("close", () => this.sockets.delete(socket));
  }

  private async dialByCommand(command: string, label: string, target: Target): Promise<Duplex> {
    const proxy = await this.processes.start(["/bin/sh", "-c", command]);
    let messages = "";
    proxy.stderr.on("data", (chunk: Buffer) => {
      messages = (messages + chunk.toString()).slice(-4096);
    });
    // Its output is held open until it has exited, so that its last words can explain the failure.
    const output = proxy.stdout.pipe(new PassThrough(), { end: false });
    const socket = joinStreams(output, proxy.stdin, () => proxy.abandon());
    void proxy.ended.then(() =>
      socket.destroy(turnedAway(label, target, ["Its ProxyCommand ended.", ...lastLines(messages)])),
    );
    return socket;
  }
}

async function dialThrough(jump: Connection, label: string, target: Target): Promise<Duplex> {
  const through = `jump host ${target.jump?.alias}`;
  const opening = jump.forward(target.hostname, target.port);
  const late = delay(target.timeoutSeconds * 1000, undefined, { ref: false });
  const socket = await Promise.race([opening, late]).catch((error: unknown) => {
    if (!(error instanceof ChannelRefused)) throw unreachable(label, target, `the connection to ${through} dropped`);
    if (!error.isProhibited) throw unreachable(label, target, `${through} says: ${error.message}`);
    throw new LinkError(
      "unreachable",
      `${label}: ${through} does not allow forwarding to ${target.hostname}:${target.port}`,
      {
        fix: "Allow it there (AllowTcpForwarding, PermitOpen), or use a ProxyCommand such as `ssh BASTION nc %h %p`.",
      },
    );
  });
  if (socket !== undefined) return socket;
  opening.then((stream) => stream.destroy(), ignore);
  throw unreachable(label, target, `no answer through ${through} within ${target.timeoutSeconds}s`);
}
