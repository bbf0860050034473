import { readdirSync, readFileSync, statSync } from "node:fs";
import type { Agent, IncomingMessage } from "node:http";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { checkServerIdentity, type PeerCertificate, rootCertificates } from "node:tls";
import type { HttpRequest, HttpResponse } from "../../host/types.js";
import { SECOND } from "../../util/duration.js";
import { messageOf } from "../../util/errors.js";
import { followingRedirects } from "../redirects.js";

/** Debian's, then Red Hat's. */
const SYSTEM_AUTHORITIES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

function isFile(path: string | undefined): path is string {
  return path !== undefined && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/** As for OpenSSL, `SSL_CERT_FILE` replaces the usual bundles, and `SSL_CERT_DIR` comes beside them. */
async function authorities({ SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS }: NodeJS.ProcessEnv): Promise<string[]> {
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : [];
  const inFolders = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  const read = (path: string): string => readFileSync(path, "utf8");
  const usual = [...rootCertificates, ...SYSTEM_AUTHORITIES.filter(isFile).map(read)];
  const added = [...inFolders, NODE_EXTRA_CA_CERTS].filter(isFile).map(read);
  return [...(SSL_CERT_FILE ? [read(SSL_CERT_FILE)] : usual), ...added];
}

/** As Python, and so Ansible, reads `https_proxy` and `no_proxy`. */
function proxyFor({ protocol, hostname, host }: URL, env: NodeJS.ProcessEnv): string | undefined {
  const setting = (name: string): string => env[name] ?? env[name.toUpperCase()] ?? "";
  const proxy = setting(`${protocol.slice(0, -1)}_proxy`);
  const direct = setting("no_proxy")
    .split(",")
    .map((entry) => entry.trim().replace(/^\.+/, "").toLowerCase());
  const isDirect = direct.some(
    (entry) => entry === "*" || [hostname, host].some((name) => entry !== "" && `.${name}`.endsWith(`.${entry}`)),
  );
  if (!proxy || isDirect) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

async function send(url: URL, request: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const { method, headers, body, verifyCertificate: rejectUnauthorized, environment } = request;
  const env = { ...process.env, ...environment };
  const isSecure = url.protocol === "https:";
  const proxy = proxyFor(url, env);
  const ca = isSecure || proxy?.startsWith("https:") ? await authorities(env) : undefined;
  let agent: Agent | false = false;
  if (proxy && isSecure) agent = new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, { ca, signal });
  else if (proxy) agent = new (await import("http-proxy-agent")).HttpProxyAgent(proxy, { ca, signal });
  const client = isSecure ? await import("node:https") : await import("node:http");
  // Through a proxy, the certificate of a bare address would be checked against "localhost".
  const tls = {
    rejectUnauthorized,
    ca,
    checkServerIdentity: (_: string, certificate: PeerCertificate) =>
      checkServerIdentity(url.hostname.replace(/^\[|\]$/g, ""), certificate),
  };
  return new Promise((answer, fail) => {
    client
      .request(url, { method, headers, signal, agent, ...tls }, answer)
      .on("error", fail)
      .end(body);
  });
}

export async function http(request: HttpRequest): Promise<HttpResponse> {
  const signal = AbortSignal.timeout(request.timeoutMs);
  try {
    return await followingRedirects(request, async (next) => {
      const response = await send(new URL(next.url), next, signal);
      const { statusCode: status = 0, headers } = response;
      const location =
        status >= 300 && status < 400 && headers.location ? new URL(headers.location, next.url).href : undefined;
      return { status, body: await text(response), location };
    });
  } catch (error) {
    const reason = messageOf(error) || String((error as NodeJS.ErrnoException).code);
    return { status: 0, body: signal.aborted ? `no reply within ${request.timeoutMs / SECOND}s` : reason };
  }
}
