import { once } from "node:events";
import type { Duplex, Readable } from "node:stream";
import type { LinkError } from "../../../util/errors.js";
import { quote } from "../../../util/shell.js";
import { type Channel, ignore, joinStreams, lastLines, recentText } from "../channel.js";
import type { LocalProcess, Processes } from "../process.js";
import { ChannelRefused, type Connection, dropped } from "./connection.js";

const SSH_FAILED = 255;

function peek(stream: Readable): string {
  const chunk: Buffer | null = stream.read();
  if (chunk !== null) stream.unshift(chunk);
  return chunk?.toString() ?? "";
}

/** A ControlMaster of the system's ssh. Each channel is an ssh process that shares it. */
export class OpenSshConnection implements Connection {
  isOpen = true;
  private readonly streams = new Set<Duplex>();

  constructor(
    private readonly label: string,
    private readonly processes: Processes,
    private readonly master: LocalProcess,
    /** The program, and the flag that names the master's socket. */
    private readonly sharing: readonly string[],
    private readonly masterMessages: () => string,
  ) {
    void master.ended.then(() => {
      this.isOpen = false;
      for (const stream of this.streams) stream.destroy(this.failure());
    });
  }

  /** A ProxyCommand by which another ssh goes through this connection. */
  get proxyCommand(): string {
    return `${this.client([]).slice(0, -1).map(quote).join(" ").replaceAll("%", "%%")} -W '[%h]:%p' master`;
  }

  async start(command: string): Promise<Channel> {
    const child = await this.processes.start([...this.client(["-T"]), command]);
    // ssh does not say that it has its session, but every command of ours speaks at once.
    const waiting = new AbortController();
    const spoken = [child.stdout, child.stderr].map((stream) => once(stream, "readable", waiting).catch(ignore));
    await Promise.race([...spoken, child.ended]);
    waiting.abort();
    if (/^mux_client_request_session: session request failed/.test(peek(child.stderr))) {
      child.abandon();
      throw new ChannelRefused("session refused", true);
    }
    const ended = child.exitCode.then((code) => (code === SSH_FAILED ? this.explainExit() : undefined));
    return { ...child, ended, release: child.abandon };
  }

  async forward(address: string, port: number): Promise<Duplex> {
    const child = await this.processes.start(this.client(["-v", "-W", `[${address}]:${port}`]));
    const messages = recentText(child.stderr);
    const stream = joinStreams(child.stdout, child.stdin, child.abandon);
    this.streams.add(stream.once("close", () => this.streams.delete(stream)));
    return new Promise((resolve, reject) => {
      child.stderr.on("data", () => messages().includes("master session id") && resolve(stream));
      void child.ended.then(() => {
        const why = [...this.masterMessages().matchAll(/open failed: (.*?)\r?$/gm)].at(-1)?.[1] ?? "";
        const wasRefused = messages().includes("forwarding request failed");
        reject(wasRefused ? new ChannelRefused(why, !why.startsWith("connect failed")) : this.failure());
        if (wasRefused) stream.destroy();
      });
    });
  }

  close(): void {
    this.isOpen = false;
    this.master.abandon();
  }

  /** With its master gone, ssh would connect by itself: the ProxyCommand makes it fail instead. */
  private client(args: readonly string[]): string[] {
    return [...this.sharing, "-F", "/dev/null", "-o", "ProxyCommand=false", ...args, "master"];
  }

  /** A client can notice its master's end before we do. A call made at once must not be given this connection. */
  private async explainExit(): Promise<LinkError> {
    const { code } = await this.processes.run(this.client(["-O", "check"])).catch(() => ({ code: SSH_FAILED }));
    if (code !== 0) this.close();
    return this.failure();
  }

  private failure(): LinkError {
    return dropped(this.label, lastLines(this.masterMessages()).at(-1) ?? "ssh ended");
  }
}
