import type { Duplex } from "node:stream";
import { InputError, LinkError } from "../../util/errors.js";
import { scriptsIn } from "../../util/shell.js";
import { scriptLine, userCommand } from "./bootstrap.js";
import { joinStreams, type Link, lastLines } from "./channel.js";
import { deferred } from "./deferred.js";
import { explainNoShell } from "./exec.js";
import { Frame, Markers, Splitter } from "./framing.js";
import { StreamRefusedError } from "./types.js";

const CONNECTED = /starting data transfer loop|succeeded|Connected to|\) open$|^relay connected$/m;
const NO_RELAY = "no relay program";

const script = scriptsIn(new URL(".", import.meta.url));

export const RELAY_PROGRAMS = ["socat", "python3", "bash", "nc"] as const;
export type RelayProgram = (typeof RELAY_PROGRAMS)[number];

export function checkEndpoint(host: string, address: string, port: number): void {
  if (!/^[\w:][\w.:%-]*$/.test(address) || !Number.isInteger(port) || port < 1 || port > 65535) {
    throw new InputError(`${host}: ${JSON.stringify(`${address}:${port}`)} is not an address and port`);
  }
}

export function refusal(host: string, address: string, port: number, why: string): StreamRefusedError {
  return new StreamRefusedError(`${host}: cannot connect to ${address}:${port} from there: ${why}`);
}

/** A TCP connection carried by a program on the host. It runs as the login user, since it needs no more. */
export async function openRelay(
  link: Link,
  host: string,
  address: string,
  port: number,
  programs: readonly RelayProgram[] = RELAY_PROGRAMS,
): Promise<Duplex> {
  const markers = new Markers();
  const channel = await link.start(userCommand(markers), "relay");
  const { promise, resolve, reject } = deferred<Duplex>();
  const opening = new Splitter(markers.begin);
  const errors = new Frame(markers);
  let messages = "";
  let stream: Duplex | undefined;

  function resolveIfConnected(): void {
    if (stream !== undefined && CONNECTED.test(messages)) resolve(stream);
  }

  function skipNoise(chunk: Buffer): void {
    const { after } = opening.push(chunk);
    if (after === undefined) return;
    channel.stdout.off("data", skipNoise);
    stream = joinStreams(channel.stdout, channel.stdin, () => channel.release());
    if (after.length > 0) stream.push(after);
    resolveIfConnected();
  }

  function explainEnd(): Error {
    if (!errors.hasBegun) return explainNoShell(host, link, errors.noise);
    if (!messages.includes(NO_RELAY))
      return refusal(host, address, port, /Connection refused/.exec(messages)?.[0] ?? lastLines(messages).join("; "));
    return new LinkError("unreachable", `${host}: nothing there can carry a connection to ${address}:${port}`, {
      fix: `Allow TCP forwarding in its sshd, or install one of: ${programs.join(", ")}.`,
    });
  }

  channel.stdout.on("data", skipNoise);
  channel.stderr.on("data", (chunk: Buffer) => {
    messages = (messages + errors.push(chunk).toString()).slice(-4096);
    resolveIfConnected();
  });
  void channel.ended.then((error) => {
    reject(error ?? explainEnd());
    if (error !== undefined) stream?.destroy(error);
  });
  channel.stdin.write(`${scriptLine(script("relay", address, port, ...programs))}\n`);
  return promise.catch((error: unknown) => {
    channel.release();
    throw error;
  });
}
