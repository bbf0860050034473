import { connect } from "node:net";
import { type Duplex, PassThrough } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { LinkError } from "../../../util/errors.js";
import { ignore, joinStreams, lastLines, recentText } from "../channel.js";
import type { Processes } from "../process.js";
import { ChannelRefused, type Connection } from "./connection.js";
import { turnedAway, unreachable } from "./handshake.js";
import type { Target } from "./target.js";

/** A byte stream to the target's sshd. */
export async function dial(
  label: string,
  target: Target,
  jump: Connection | undefined,
  processes: Processes,
): Promise<Duplex> {
  if (jump !== undefined) return dialThrough(jump, label, target);
  if (target.proxyCommand !== undefined) return dialByCommand(target.proxyCommand, label, target, processes);
  return connect({ host: target.hostname, port: target.port, noDelay: true });
}

async function dialByCommand(command: string, label: string, target: Target, processes: Processes): Promise<Duplex> {
  const proxy = await processes.start(["/bin/sh", "-c", command]);
  const messages = recentText(proxy.stderr);
  // Neither pipe may end the socket before the command has exited, so that its last words can explain the failure.
  const [toProxy, fromProxy] = [new PassThrough(), new PassThrough()];
  toProxy.pipe(proxy.stdin);
  proxy.stdout.pipe(fromProxy, { end: false });
  const socket = joinStreams(fromProxy, toProxy, proxy.abandon);
  void proxy.ended.then(() =>
    socket.destroy(turnedAway(label, target, ["Its ProxyCommand ended.", ...lastLines(messages())])),
  );
  return socket;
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
