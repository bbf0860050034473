import type { Duplex } from "node:stream";
import type { Client, ClientChannel } from "ssh2";
import type { LinkError } from "../../../util/errors.js";
import { type Channel, ignore, joinStreams } from "../channel.js";
import { deferred } from "../deferred.js";
import { ChannelRefused, type Connection, dropped } from "./connection.js";

const CONNECT_FAILED = 2;

type Opened = (error: (Error & { reason?: unknown }) | undefined, channel: ClientChannel) => void;

/**
 * sshd leaves Nagle's algorithm on until it runs a command, which a jump host never does, so each reply would wait
 * 40 ms for our delayed ACK. An empty window adjustment carries the ACK at once. ssh2 has no public way to send one.
 */
function acknowledge(client: Client, channel: ClientChannel): void {
  const { _protocol } = client as { _protocol?: { channelWindowAdjust?(id: number, bytes: number): void } };
  const { outgoing } = channel as { outgoing?: { id: number; state: string } };
  if (outgoing?.state === "open") _protocol?.channelWindowAdjust?.(outgoing.id, 0);
}

export class Ssh2Connection implements Connection {
  private hasRunCommand = false;
  private failure: LinkError | undefined;
  private readonly dependants = new Set<(error: LinkError) => void>();

  constructor(
    private readonly label: string,
    private readonly client: Client,
    private readonly socket: Duplex,
  ) {
    client.on("error", (error) =>
      this.end(/keepalive/i.test(error.message) ? "the host stopped answering" : error.message),
    );
    for (const event of ["end", "close"] as const) client.on(event as "end", () => this.end("the other end closed it"));
  }

  get isOpen(): boolean {
    return this.failure === undefined;
  }

  start(command: string): Promise<Channel> {
    this.hasRunCommand = true;
    return this.open(
      (opened) => this.client.exec(command, opened),
      (channel) => {
        const { promise: ended, resolve } = deferred<LinkError | undefined>();
        this.dependants.add(resolve);
        channel.once("close", () => {
          this.dependants.delete(resolve);
          // What is left of stderr is delivered first.
          setImmediate(resolve, undefined);
        });
        const release = (): void => {
          channel.resume().stderr.resume();
          channel.close();
        };
        return { stdin: channel, stdout: channel, stderr: channel.stderr, ended, release, abandon: release };
      },
    );
  }

  forward(address: string, port: number): Promise<Duplex> {
    return this.open(
      (opened) => this.client.forwardOut("127.0.0.1", 0, address, port, opened),
      (channel) => {
        const destroy = (error: LinkError): void => void stream.destroy(error);
        const stream = joinStreams(channel, channel, () => {
          this.dependants.delete(destroy);
          channel.close();
        });
        this.dependants.add(destroy);
        channel.on("data", () => this.hasRunCommand || acknowledge(this.client, channel));
        return stream;
      },
    );
  }

  close(): void {
    if (this.isOpen) this.client.end();
    this.end("it was closed");
  }

  private open<T>(request: (opened: Opened) => void, wrap: (channel: ClientChannel) => T): Promise<T> {
    const { promise, resolve, reject } = deferred<T>();
    if (this.failure !== undefined) return Promise.reject(this.failure);
    this.dependants.add(reject);
    try {
      request((error, channel) => {
        this.dependants.delete(reject);
        if (error === undefined) resolve(wrap(channel.on("error", ignore)));
        else reject(new ChannelRefused(error.message.replace(/^.*failure: /, ""), error.reason !== CONNECT_FAILED));
      });
    } catch {
      this.end("the other end closed it");
    }
    return promise;
  }

  private end(why: string): void {
    if (this.failure !== undefined) return;
    this.failure = dropped(this.label, why);
    for (const fail of this.dependants) fail(this.failure);
    this.dependants.clear();
    this.socket.destroy();
  }
}
