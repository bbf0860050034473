import type { Duplex } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import PQueue from "p-queue";
import { LinkError } from "../../../util/errors.js";
import type { Channel, Link, Purpose } from "../channel.js";
import { deferred } from "../deferred.js";
import { refusal } from "../relay.js";
import { ChannelRefused, type Connection, dropped } from "./connection.js";
import { Lane } from "./lane.js";

/** sshd's default MaxSessions. */
const MAX_SESSIONS = 10;
const REFUSALS_WHEN_IDLE = 3;

/** One connection's share of the work. */
interface Berth {
  lane: Lane;
  capacity: number;
  sessions: number;
  forwards: number;
}

/**
 * Commands and forwarded streams share one connection. Relays are sessions too, and can stay for hours, so they
 * get connections of their own: as many as they need.
 */
export class SshLink implements Link {
  private readonly berths = new Set<Berth>();
  private readonly relayBerths: Berth[] = [];
  private readonly execs = new PQueue({ concurrency: MAX_SESSIONS });
  private readonly prohibited = new Set<string>();
  private main = this.addBerth();
  private hasLoggedIn = false;
  private isClosed = false;

  constructor(
    private readonly label: string,
    private readonly connect: () => Promise<Connection>,
  ) {}

  start(argv: readonly string[], purpose: Purpose): Promise<Channel> {
    // The words hold no quote, so that any login shell reads them alike.
    const command = argv.map((word) => `'${word}'`).join(" ");
    if (purpose === "relay") return this.startRelay(command);
    return new Promise((resolve, reject) => {
      const holdSession = async (): Promise<void> => {
        const { channel, done } = await this.startExec(command);
        resolve(channel);
        await done;
      };
      this.execs.add(holdSession).catch(reject);
    });
  }

  async forward(address: string, port: number): Promise<Duplex | undefined> {
    const endpoint = `${address}:${port}`;
    if (this.prohibited.has(endpoint)) return undefined;
    const berth = this.main;
    const leave = (): void => {
      berth.forwards--;
      this.closeIfRetired(berth);
    };
    berth.forwards++;
    try {
      const connection = await this.connection(berth);
      return (await connection.forward(address, port)).once("close", leave);
    } catch (error) {
      leave();
      if (!(error instanceof ChannelRefused)) throw error;
      if (!error.isProhibited) throw refusal(this.label, address, port, error.message);
      this.prohibited.add(endpoint);
      return undefined;
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const { lane } of this.berths) lane.close();
  }

  private async startExec(command: string): Promise<{ channel: Channel; done: Promise<unknown> }> {
    for (let refusals = 1; ; refusals++) {
      const berth = this.main;
      try {
        return await this.startOn(berth, command);
      } catch (error) {
        if (!(error instanceof ChannelRefused)) throw error;
        // sshd frees a session a moment after closing it, and may allow fewer than its default.
        if (berth.sessions === 0 && this.execs.concurrency === 1 && refusals > REFUSALS_WHEN_IDLE)
          throw this.noSession(error);
        if (refusals > 1) this.execs.concurrency = Math.max(1, berth.sessions);
        await delay(Math.min(10 * refusals, 200));
      }
    }
  }

  private async startRelay(command: string): Promise<Channel> {
    for (;;) {
      const berth = this.relayBerths.find(({ sessions, capacity }) => sessions < capacity) ?? this.addBerth();
      if (!this.relayBerths.includes(berth)) this.relayBerths.push(berth);
      try {
        return (await this.startOn(berth, command)).channel;
      } catch (error) {
        if (!(error instanceof ChannelRefused)) throw error;
        if (berth.sessions === 0) throw this.noSession(error);
        berth.capacity = berth.sessions;
      }
    }
  }

  private async startOn(berth: Berth, command: string): Promise<{ channel: Channel; done: Promise<unknown> }> {
    berth.sessions++;
    const leave = (): void => {
      berth.sessions--;
      this.closeIfRetired(berth);
    };
    const started = await this.connection(berth)
      .then((connection) => connection.start(command))
      .catch((error: unknown) => {
        leave();
        throw error;
      });
    const abandoned = deferred<void>();
    let hasEnded = false;
    void started.ended.then(() => {
      hasEnded = true;
    });
    const abandon = (): void => {
      started.abandon();
      // sshd keeps the session for as long as the command runs, so later work moves to a new connection.
      if (!hasEnded && berth === this.main) this.main = this.addBerth();
      abandoned.resolve();
    };
    return { channel: { ...started, abandon }, done: Promise.race([started.ended, abandoned.promise]).then(leave) };
  }

  private async connection({ lane }: Berth): Promise<Connection> {
    if (this.isClosed) throw dropped(this.label, "it was closed");
    try {
      const connection = await lane.get();
      this.hasLoggedIn = true;
      return connection;
    } catch (error) {
      if (!(this.hasLoggedIn && error instanceof LinkError && error.fault === "authentication")) throw error;
      // A host that is booting refuses logins for a while, so this is worth trying again.
      throw new LinkError("unreachable", error.message, { details: error.details, fix: error.fix });
    }
  }

  private addBerth(): Berth {
    const berth = { lane: new Lane(() => this.connect()), capacity: MAX_SESSIONS, sessions: 0, forwards: 0 };
    this.berths.add(berth);
    return berth;
  }

  private closeIfRetired(berth: Berth): void {
    if (berth === this.main || this.relayBerths.includes(berth) || berth.sessions + berth.forwards > 0) return;
    berth.lane.close();
    this.berths.delete(berth);
  }

  private noSession(error: ChannelRefused): LinkError {
    return new LinkError("unreachable", `${this.label}: its sshd will not run a command: ${error.message}`, {
      fix: "Check MaxSessions in its sshd_config.",
    });
  }
}
