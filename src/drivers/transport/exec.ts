import { Readable } from "node:stream";
import { LinkError } from "../../util/errors.js";
import { framedScriptLine, rootCommand } from "./bootstrap.js";
import { type Channel, ignore, type Link, lastLines } from "./channel.js";
import { deferred } from "./deferred.js";
import { Frame, Markers } from "./framing.js";
import { explainSudo, onlySudo, WrongSudoPassword } from "./sudo.js";
import type { ExecOptions, ExecResult } from "./types.js";

export interface ExecRequest extends ExecOptions {
  host: string;
  script: string;
  sudoPassword: string | null;
  /** With this, only a root login will do: the password may be root's own, and sudo would count it as a wrong one. */
  unsupportedBecome?: string;
  signal: AbortSignal;
}

/** Runs a script as root on one channel. */
export async function execute(link: Link, request: ExecRequest): Promise<ExecResult> {
  const markers = new Markers();
  const line = framedScriptLine(request.script, markers);
  const channel = await link.start(
    rootCommand(markers, request.sudoPassword !== null, !request.unsupportedBecome),
    "exec",
  );
  if (request.signal.aborted) {
    channel.release();
    throw request.signal.reason;
  }
  try {
    const result = await converse(link, channel, markers, line, request);
    channel.release();
    return result;
  } catch (error) {
    channel.abandon();
    throw error;
  }
}

export function explainNoShell(host: string, link: Link, output: string): LinkError {
  return (
    link.explainFailure?.(output) ??
    new LinkError("unreachable", `${host}: the login ended without starting /bin/sh`, {
      details: lastLines(output),
      fix: "Check that this user has a working shell, an unexpired password and no forced command.",
    })
  );
}

function converse(
  link: Link,
  channel: Channel,
  markers: Markers,
  line: string,
  request: ExecRequest,
): Promise<ExecResult> {
  const { host, sudoPassword, signal, stdin, stdout: sink } = request;
  const [out, err] = [new Frame(markers), new Frame(markers)];
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  let hasSentScript = false;
  let hasSentPassword = false;
  let pendingWrites = 0;
  let isComplete = false;
  const { promise, resolve, reject } = deferred<ExecResult>();

  function sendScript(): void {
    hasSentScript = true;
    if (stdin instanceof Readable) {
      channel.stdin.write(line);
      stdin.pipe(channel.stdin);
    } else {
      channel.stdin.end(Buffer.concat([Buffer.from(line), Buffer.from(stdin ?? "")]));
    }
  }

  function answerSudo(): void {
    const prompts = err.noise.split(markers.password).length - 1;
    if (prompts > 1) reject(new WrongSudoPassword(host));
    else if (prompts === 1 && !hasSentPassword) {
      hasSentPassword = true;
      channel.stdin.write(`${sudoPassword}\n`);
    }
  }

  function onWritten(error: Error | null | undefined): void {
    if (error) {
      // The stream emits it too, by when the call is over.
      sink?.once("error", ignore);
      reject(error);
    } else if (--pendingWrites === 0 && isComplete) finish();
  }

  function finish(): void {
    isComplete = true;
    if (pendingWrites > 0) return;
    resolve({
      code: Number(out.trailer),
      stdout: Buffer.concat(stdout).toString(),
      stderr: Buffer.concat(stderr).toString(),
    });
  }

  function onStdout(chunk: Buffer): void {
    const data = out.push(chunk);
    if (sink === undefined) stdout.push(data);
    else if (data.length > 0) {
      pendingWrites++;
      if (!sink.write(data, onWritten)) channel.stdout.pause();
    }
    if (out.hasBegun && !hasSentScript) sendScript();
    if (out.trailer !== undefined && err.trailer !== undefined) finish();
  }

  function onStderr(chunk: Buffer): void {
    stderr.push(err.push(chunk));
    if (!hasSentScript && !err.hasBegun) answerSudo();
    if (out.trailer !== undefined && err.trailer !== undefined) finish();
  }

  function explainEnd(): LinkError {
    if (out.hasBegun) {
      return new LinkError("dropped", `${host}: the command was cut off before it gave an exit code`, {
        details: lastLines(Buffer.concat(stderr).toString()),
        fix: "Check that the host is up, then run the same command again.",
      });
    }
    if (hasSentPassword && /incorrect password/.test(err.noise)) return new WrongSudoPassword(host);
    if (request.unsupportedBecome && err.noise.includes(markers.noSudo))
      return onlySudo(host, request.unsupportedBecome);
    return explainSudo(host, err.noise, markers) ?? explainNoShell(host, link, `${out.noise}\n${err.noise}`);
  }

  const onDrain = (): void => void channel.stdout.resume();
  const onAbort = (): void => reject(signal.reason);
  channel.stdout.on("data", onStdout);
  channel.stderr.on("data", onStderr);
  sink?.on("drain", onDrain).on("error", reject);
  signal.addEventListener("abort", onAbort);
  void channel.ended.then((error) => (out.trailer === undefined ? reject(error ?? explainEnd()) : finish()));
  // With a password, the script waits: sudo would take its first line for the answer.
  if (sudoPassword === null) sendScript();

  return promise.finally(() => {
    channel.stdout.off("data", onStdout).resume();
    channel.stderr.off("data", onStderr).resume();
    sink?.off("drain", onDrain).off("error", reject);
    signal.removeEventListener("abort", onAbort);
    if (stdin instanceof Readable) stdin.unpipe(channel.stdin);
  });
}
