import { type Duplex, Readable } from "node:stream";
import type { InventoryHost } from "../../ansible/inventory/types.js";
import { InputError, LinkError } from "../../util/errors.js";
import { ignore, type Link } from "./channel.js";
import { execute } from "./exec.js";
import { checkEndpoint, openRelay } from "./relay.js";
import { WrongSudoPassword } from "./sudo.js";
import type { ExecOptions, ExecResult, Transport } from "./types.js";

/** Everything that transports share: root, framing, deadlines and relays, over any kind of link. */
export class LinkTransport implements Transport {
  private link: Promise<Link> | undefined;
  private readonly calls = new Set<AbortController>();
  private readonly streams = new Set<Duplex>();
  private wrongPassword: WrongSudoPassword | undefined;
  private passwordTrial: Promise<unknown> | undefined;

  constructor(
    private readonly host: InventoryHost,
    private readonly createLink: () => Promise<Link>,
  ) {}

  exec(script: string, options: ExecOptions = {}): Promise<ExecResult> {
    const { name } = this.host;
    return this.call(options, async (link, signal) => {
      const unsupportedBecome = this.host.unsupportedBecome?.();
      const sudoPassword = unsupportedBecome ? null : this.sudoPassword();
      if (sudoPassword !== null) await this.tryPassword(link, sudoPassword, signal);
      signal.throwIfAborted();
      return execute(link, { ...options, host: name, script, sudoPassword, unsupportedBecome, signal });
    });
  }

  openStream(address: string, port: number): Promise<Duplex> {
    const { name } = this.host;
    return this.call({}, async (link, signal) => {
      checkEndpoint(name, address, port);
      const stream = (await link.forward(address, port)) ?? (await openRelay(link, name, address, port));
      if (signal.aborted) return stream.destroy();
      this.streams.add(stream);
      return stream.once("close", () => this.streams.delete(stream));
    });
  }

  async close(): Promise<void> {
    const { link } = this;
    this.link = undefined;
    for (const call of this.calls) call.abort(new LinkError("dropped", `${this.host.name}: the connection was closed`));
    for (const stream of this.streams) stream.destroy();
    await link?.then((opened) => opened.close(), ignore);
  }

  private sudoPassword(): string | null {
    const password = this.host.credentials().becomePassword?.replace(/\r?\n$/, "") || null;
    if (password?.includes("\n")) {
      throw new InputError(`${this.host.name}: the sudo password holds a line break, which sudo cannot read`);
    }
    return password;
  }

  /** A password is tried alone and refused only once, since a few failures lock the account on many systems. */
  private async tryPassword(link: Link, sudoPassword: string, signal: AbortSignal): Promise<void> {
    if (this.wrongPassword !== undefined) throw this.wrongPassword;
    this.passwordTrial ??= execute(link, { host: this.host.name, script: ":", sudoPassword, signal }).catch(
      (error: unknown) => {
        if (error instanceof WrongSudoPassword) this.wrongPassword = error;
        this.passwordTrial = undefined;
        throw error;
      },
    );
    await this.passwordTrial;
  }

  private async call<T>(options: ExecOptions, work: (link: Link, signal: AbortSignal) => Promise<T>): Promise<T> {
    const { timeoutMs, stdin } = options;
    const call = new AbortController();
    const aborted = new Promise<never>((_, reject) => {
      call.signal.addEventListener("abort", () => reject(call.signal.reason));
    });
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => call.abort(this.late(timeoutMs)), timeoutMs);
    if (stdin instanceof Readable) stdin.on("error", (error) => call.abort(error));
    this.calls.add(call);
    this.link ??= this.createLink();
    try {
      return await Promise.race([aborted, this.link.then((link) => work(link, call.signal))]);
    } finally {
      clearTimeout(timer);
      this.calls.delete(call);
    }
  }

  private late(timeoutMs: number): LinkError {
    return new LinkError("dropped", `${this.host.name}: a command gave no answer within ${timeoutMs / 1000}s`, {
      fix: "It may still be running. Check the host's load and network, then run the same command again.",
    });
  }
}
