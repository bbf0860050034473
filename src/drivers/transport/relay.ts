import type { Duplex } from "node:stream";
import { InputError, LinkError } from "../../util/errors.js";
import { sh } from "../../util/shell.js";
import { scriptLine, userCommand } from "./bootstrap.js";
import { joinStreams, type Link, lastLines } from "./channel.js";
import { deferred } from "./deferred.js";
import { explainNoShell } from "./exec.js";
import { Frame, Markers, Splitter } from "./framing.js";
import { StreamRefusedError } from "./types.js";

// Every relay says on stderr when it has connected, and ends within a second of the end of its input.
const CONNECTED = /starting data transfer loop|succeeded|Connected to|\) open$|^relay connected$/m;
const NO_RELAY = "no relay program";

const BASH = `
exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit
echo relay connected >&2
exec 2>/dev/null
cat <&3 & down=$!
{ cat <&4 >&3; sleep 1; kill $down; } >/dev/null &
wait $down`;

const PYTHON = `
import os, socket, sys, threading, time
peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
os.write(2, b"relay connected\\n")
def download():
    try:
        for data in iter(lambda: peer.recv(65536), b""):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)
threading.Thread(target=download).start()
try:
    for data in iter(lambda: os.read(0, 65536), b""):
        peer.sendall(data)
    peer.shutdown(socket.SHUT_WR)
    time.sleep(1)
finally:
    os._exit(0)`;

export const RELAY_PROGRAMS = ["socat", "python3", "bash", "nc"] as const;
export type RelayProgram = (typeof RELAY_PROGRAMS)[number];

function relayScript(address: string, port: number, programs: readonly RelayProgram[]): string {
  const endpoint = address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
  const commands: Record<RelayProgram, string> = {
    socat: sh`exec socat -d -d - ${`TCP:${endpoint},nodelay`}`.text,
    python3: sh`exec python3 -I -S -c ${PYTHON} ${address} ${port}`.text,
    bash: sh`exec bash --norc -c ${BASH} relay ${address} ${port}`.text,
    nc: sh`nc -h 2>&1 | grep -q -e '-q ' && exec nc -v -q 1 ${address} ${port}; exec nc -v ${address} ${port}`.text,
  };
  const attempts = programs.map((name) => `if command -v ${name} >/dev/null; then ${commands[name]}; fi`);
  return [...attempts, `echo ${NO_RELAY} >&2`].join("\n");
}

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
  channel.stdin.write(`${scriptLine(relayScript(address, port, programs))}\n`);
  return promise.catch((error: unknown) => {
    channel.release();
    throw error;
  });
}
