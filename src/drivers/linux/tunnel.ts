import { Agent, type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { isIP } from "node:net";
import { type Duplex, pipeline, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import { connect, createSecureContext, type SecureContext } from "node:tls";
import { createGunzip } from "node:zlib";
import { formatDuration } from "../../util/duration.js";
import { KuberollError, LinkError, messageOf } from "../../util/errors.js";
import type { Remote } from "./remote.js";

export interface Endpoint {
  /** For messages: "the API server". */
  title: string;
  address: string;
  port: number;
  /** Absent for plain HTTP. `servername` is the name that the server must prove, if not its address. */
  tls?: { ca?: string; cert?: string; key?: string; servername?: string };
}

export interface Call {
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: string;
  /** The longest silence, before the reply and within it. */
  stallMs: number;
  /** Called after each silence within the reply, which goes on unless it throws. */
  onSilence?: () => Promise<void>;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  isJson: boolean;
  /** Must be read, to the end or until a `break`. */
  body: AsyncIterable<Buffer>;
}

export const RENEW_FIX = "Renew the cluster's certificates with `kuberoll run renew-certs`.";

/** A failure that other credentials might fix. */
export class TlsError extends LinkError {}

/** HTTP to one server through a host, with TLS that ends here. Connections are kept for the next call. */
export class Tunnel {
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 8 });
  private context: SecureContext | undefined;

  constructor(
    private readonly remote: Remote,
    private readonly endpoint: Endpoint,
  ) {
    const createConnection = (_: unknown, done: (error: unknown, socket?: Duplex) => void): void => {
      this.connect().then((socket) => done(null, socket), done);
    };
    Object.assign(this.agent, { createConnection });
  }

  async send(call: Call): Promise<Reply> {
    const { address, port } = this.endpoint;
    const { method, path, headers, signal } = call;
    let outgoing: ClientRequest | undefined;
    try {
      const sent = request({ agent: this.agent, host: address, port, method, path, headers, signal });
      outgoing = sent;
      const answered = new Promise<IncomingMessage>((resolve, reject) => {
        sent.once("response", resolve).on("error", reject).end(call.body);
        // A request that has no connection yet would not notice.
        signal?.addEventListener("abort", reject, { once: true });
        sent.once("close", () => signal?.removeEventListener("abort", reject));
      });
      const response = await within(call.stallMs, answered);
      if (response === SILENCE) throw silent(call);
      const isJson = /json/.test(response.headers["content-type"] ?? "");
      return { status: response.statusCode ?? 0, isJson, body: this.read(response, call) };
    } catch (error) {
      outgoing?.destroy();
      this.dropIdle();
      // The server may have closed a kept connection just as it was used again.
      const wasStale = outgoing?.reusedSocket && (error as NodeJS.ErrnoException).code === "ECONNRESET";
      if (wasStale && method === "GET") return this.send(call);
      throw this.explain(error);
    }
  }

  /** Calls under way are left to finish. */
  dropIdle(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  close(): void {
    this.agent.destroy();
  }

  private async connect(): Promise<Duplex> {
    const { address, port, tls } = this.endpoint;
    if (tls) this.context ??= createSecureContext({ ca: tls.ca, cert: tls.cert, key: tls.key });
    const stream = await this.remote.transport.openStream(address, port);
    if (!tls) return withSocketMethods(stream);
    const servername = tls.servername ?? (isIP(address) ? undefined : address);
    const socket = connect({ socket: stream, host: address, servername, secureContext: this.context });
    stream.on("error", (error) => socket.destroy(error)).once("close", () => socket.destroySoon());
    return socket.on("error", () => undefined).once("close", () => stream.destroy());
  }

  private async *read(response: IncomingMessage, call: Call): AsyncIterable<Buffer> {
    const isGzipped = response.headers["content-encoding"] === "gzip";
    const source: Readable = isGzipped ? pipeline(response, createGunzip(), () => undefined) : response;
    const chunks: AsyncIterator<Buffer> = source[Symbol.asyncIterator]();
    try {
      for (;;) {
        const coming = chunks.next();
        let next = await within(call.stallMs, coming);
        while (next === SILENCE) {
          if (!call.onSilence) throw silent(call);
          next = await Promise.race([coming, call.onSilence().then(() => within(call.stallMs, coming))]);
        }
        if (next.done) return;
        yield next.value;
      }
    } catch (error) {
      throw this.explain(error);
    } finally {
      if (!response.complete) response.destroy();
    }
  }

  private explain(cause: unknown): KuberollError {
    if (cause instanceof KuberollError) return cause;
    const { title, address, port } = this.endpoint;
    const code = String((cause as NodeJS.ErrnoException).code);
    const server = `${this.remote.name}: ${title} at ${address}:${port}`;
    if (code === "CERT_HAS_EXPIRED") {
      return new TlsError("unreachable", `${server} has a certificate that has expired`, { fix: RENEW_FIX, cause });
    }
    if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code)) {
      const reason = (cause as { reason?: string }).reason ?? messageOf(cause);
      return new TlsError("unreachable", `${server} could not agree on TLS: ${reason}`, { cause });
    }
    const fault = cause instanceof Silence || code === "ECONNRESET" ? "dropped" : "unreachable";
    return new LinkError(fault, `${server} does not answer: ${messageOf(cause)}`, { cause });
  }
}

class Silence extends Error {}
const SILENCE = Symbol("silence");

function silent({ stallMs }: Call): Silence {
  return new Silence(`nothing came for ${formatDuration(stallMs)}`);
}

function within<T>(ms: number, work: Promise<T>): Promise<T | typeof SILENCE> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, SILENCE);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** An Agent expects these of a connection that it keeps. */
function withSocketMethods(stream: Duplex): Duplex {
  for (const name of ["setKeepAlive", "setNoDelay", "setTimeout", "ref", "unref"]) {
    if (!(name in stream)) Object.assign(stream, { [name]: () => stream });
  }
  return stream;
}

export function textOf({ body }: Reply): Promise<string> {
  return text(body);
}

export async function* linesOf({ body }: Reply): AsyncIterable<string> {
  const decoder = new StringDecoder();
  let rest = "";
  for await (const chunk of body) {
    const lines = decoder.write(chunk).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
  if (rest !== "") yield rest;
}

export function parseJson<T>(text: string): T | undefined {
  try {
    return JSON.parse(text) as T;
  } catch {
    return undefined;
  }
}
