import type { Duplex } from "node:stream";
import { connect } from "node:tls";
import type { HttpRequest, HttpResponse } from "../../host/types.js";
import { SECOND } from "../../util/duration.js";
import { followingRedirects } from "../redirects.js";
import { StreamRefusedError } from "../transport/types.js";
import { ask, DEFAULT_TIMEOUT_MS, type Remote, run, script } from "./remote.js";

const CONNECT_TIMEOUT_MS = 5 * SECOND;

function curlOptions({ url, method = "GET", headers = {}, body, verifyCertificate, timeoutMs }: HttpRequest): string {
  const option = (name: string, value: string): string =>
    `${name} = "${value.replace(/[\\"]/g, "\\$&").replace(/[\r\n]+/g, " ")}"`;
  const verb = method.toUpperCase();
  const hasType = Object.keys(headers).some((name) => name.toLowerCase() === "content-type");
  return [
    option("url", url),
    verb === "HEAD" ? "head" : option("request", verb),
    option("max-time", String(Math.max(timeoutMs, 1) / SECOND)),
    ...Object.entries(headers).map(([name, value]) => option("header", `${name}: ${value}`)),
    ...(body === undefined ? [] : [option("data-binary", "@body")]),
    ...(body === undefined || hasType ? [] : [option("header", "Content-Type:")]),
    ...(verifyCertificate ? [] : ["insecure"]),
  ].join("\n");
}

/** Redirects are followed here, since curl would take the headers, and the tokens in them, to any other server. */
export function http(remote: Remote, first: HttpRequest): Promise<HttpResponse> {
  const deadline = Date.now() + first.timeoutMs;
  return followingRedirects(first, async (request) => {
    const timeoutMs = deadline - Date.now();
    const call = script("http", curlOptions({ ...request, timeoutMs }), request.body ?? "");
    const reply = await ask(remote, "make an HTTP request", call, { timeoutMs: timeoutMs + DEFAULT_TIMEOUT_MS });
    const [, status = 0, location] = reply.text("status").match(/^(\d+) ?(.*)$/) ?? [];
    return { status: Number(status), body: reply.raw("body"), location };
  });
}

/** Undefined when the address refuses or is silent. A host that cannot be reached itself gives a LinkError. */
async function tryStream(remote: Remote, address: string, port: number): Promise<Duplex | undefined> {
  const opening = remote.transport.openStream(address, port).catch((error: unknown) => {
    if (error instanceof StreamRefusedError) return undefined;
    throw error;
  });
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, CONNECT_TIMEOUT_MS);
  }).then(async () => {
    await run(remote, "answer", ":");
    return undefined;
  });
  const stream = await Promise.race([opening, silence]).finally(() => clearTimeout(timer));
  if (stream === undefined) void opening.then((late) => late?.destroy()).catch(() => undefined);
  return stream?.on("error", () => undefined);
}

export async function canConnect(remote: Remote, address: string, port: number): Promise<boolean> {
  return (await tryStream(remote, address, port))?.destroy() !== undefined;
}

export async function servedCertificateExpiry(
  remote: Remote,
  address: string,
  port: number,
): Promise<number | undefined> {
  const stream = await tryStream(remote, address, port);
  if (stream === undefined) return undefined;
  // Nothing is sent, and an expired certificate is just what the caller wants to hear of.
  const socket = connect({ socket: stream, rejectUnauthorized: false });
  const timer = setTimeout(() => socket.destroy(), CONNECT_TIMEOUT_MS);
  return new Promise<number | undefined>((resolve) => {
    socket.once("secureConnect", () => resolve(Date.parse(socket.getPeerCertificate().valid_to) || undefined));
    socket.on("error", () => resolve(undefined)).once("close", () => resolve(undefined));
  }).finally(() => {
    clearTimeout(timer);
    socket.destroy();
    stream.destroy();
  });
}
