import { posix } from "node:path";
import PQueue from "p-queue";
import { MANIFESTS_DIR } from "../../host/facts.js";
import { apiListenerOf, commandOf } from "../../kube/flags.js";
import type { ApiRequest, ApiResponse, GetOptions, WatchEvent } from "../../kube/types.js";
import { documentIn } from "../../kube/yaml.js";
import { SECOND } from "../../util/duration.js";
import { LinkError } from "../../util/errors.js";
import { readFiles } from "./files.js";
import { parseCertificate } from "./identity.js";
import type { Remote } from "./remote.js";
import { type Call, linesOf, parseJson, RENEW_FIX, type Reply, TlsError, Tunnel, textOf } from "./tunnel.js";

export const API_MANIFEST = `${MANIFESTS_DIR}/kube-apiserver.yaml`;
const ADMIN_CONF = "/etc/kubernetes/admin.conf";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
const MAX_REQUESTS = 8;

type Settings = Record<string, string | undefined>;

interface Kubeconfig {
  "current-context"?: string;
  contexts?: { name: string; context?: Settings }[];
  clusters?: { name: string; cluster?: Settings }[];
  users?: { name: string; user?: Settings }[];
}

interface Session {
  tunnel: Tunnel;
  token: string | undefined;
  expires: number | undefined;
}

/** A control plane's own API server, spoken to as the cluster's admin. The credentials never leave memory. */
export class ApiServer {
  private session: Promise<Session> | undefined;
  private readonly requests = new PQueue({ concurrency: MAX_REQUESTS });

  constructor(
    private readonly remote: Remote,
    private readonly stallMs: number = 15 * SECOND,
  ) {}

  request({ method, path, body }: ApiRequest, { metadataOnly }: GetOptions = {}): Promise<ApiResponse> {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const text = body === undefined ? undefined : JSON.stringify(body);
    const content = text === undefined ? {} : { "content-type": type, "content-length": Buffer.byteLength(text) };
    const headers = { "accept-encoding": "gzip", ...content, ...(metadataOnly && { accept: METADATA_LIST }) };
    return this.requests.add(async () => responseOf(await this.send({ method, path, headers, body: text })));
  }

  async watch(path: string, onEvent: (event: WatchEvent) => void, signal: AbortSignal): Promise<void> {
    // A watch may rightly be quiet for long, so silence only prompts the question whether its server is still there.
    const onSilence = async (): Promise<void> => void (await this.request({ method: "GET", path: "/version" }));
    try {
      if (signal.aborted) return;
      const reply = await this.send({ method: "GET", path, onSilence, signal });
      if (reply.status !== 200) {
        const { status: code, body } = await responseOf(reply);
        const status = typeof body === "object" ? body : { message: String(body) };
        return onEvent({ type: "ERROR", object: { ...status, code } });
      }
      for await (const line of linesOf(reply)) {
        const event = parseJson<WatchEvent>(line);
        if (event === undefined) throw new LinkError("dropped", `${this.remote.name}: a watch was cut short`);
        if (signal.aborted) return;
        onEvent(event);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async close(): Promise<void> {
    (await this.session?.catch(() => undefined))?.tunnel.close();
  }

  /** kubeadm renews admin.conf as it upgrades. A refused request had no effect, so it is sent once more. */
  private async send(call: Omit<Call, "stallMs">, mayRepeat: boolean = true): Promise<Reply> {
    const isFresh = this.session === undefined;
    this.session ??= this.open();
    const opening = this.session;
    const forget = (): void => {
      if (this.session === opening) this.session = undefined;
    };
    const { tunnel, token, expires } = await opening.catch((error: unknown) => {
      forget();
      throw error;
    });
    const headers = { accept: "application/json, */*", "user-agent": "kuberoll", ...call.headers };
    const authorization = token === undefined ? {} : { authorization: `Bearer ${token}` };
    const outcome = await tunnel
      .send({ ...call, headers: { ...headers, ...authorization }, stallMs: this.stallMs })
      .catch((error: unknown) => {
        if (error instanceof TlsError) return error;
        throw error;
      });
    if (!(outcome instanceof TlsError) && outcome.status !== 401) return outcome;

    if (!(outcome instanceof TlsError)) await textOf(outcome);
    forget();
    tunnel.dropIdle();
    if (mayRepeat && !isFresh) return this.send(call, false);
    if (outcome instanceof TlsError) throw outcome;
    const hasExpired = expires !== undefined && expires < Date.now();
    const problem = hasExpired ? `expired on ${new Date(expires).toISOString()}` : "is refused by the API server";
    throw new LinkError("unreachable", `${this.remote.name}: the certificate in ${ADMIN_CONF} ${problem}`, {
      fix: RENEW_FIX,
    });
  }

  private async open(): Promise<Session> {
    const files = await readFiles(this.remote, [ADMIN_CONF, API_MANIFEST]);
    const content = (path: string): string => {
      const file = files.find((found) => found.path === path);
      if (!file) throw new LinkError("unreachable", `${this.remote.name}: has no API server: ${path} is missing`);
      return file.content;
    };
    const command = commandOf(content(API_MANIFEST));
    const settings = currentSettings(content(ADMIN_CONF));
    const [ca, cert, key] = await Promise.all(
      ["certificate-authority", "client-certificate", "client-key"].map((name) => this.pem(settings, name)),
    );
    if (ca === undefined || (settings.token === undefined && (cert === undefined || key === undefined))) {
      throw new LinkError("unreachable", `${this.remote.name}: ${ADMIN_CONF} holds no usable credentials`, {
        fix: "Write it again with `kubeadm init phase kubeconfig admin`.",
      });
    }
    const { address, port } = apiListenerOf(command);
    const tls = { ca, cert, key, servername: "kubernetes" };
    const validTo = parseCertificate(cert)?.validTo;
    return {
      tunnel: new Tunnel(this.remote, { title: "the API server", address, port, tls }),
      token: settings.token,
      expires: validTo === undefined ? undefined : Date.parse(validTo),
    };
  }

  private async pem(settings: Settings, name: string): Promise<string | undefined> {
    const [data, path] = [settings[`${name}-data`], settings[name]];
    if (data) return Buffer.from(data, "base64").toString();
    return path ? (await readFiles(this.remote, [posix.resolve("/etc/kubernetes", path)]))[0]?.content : undefined;
  }
}

function currentSettings(text: string): Settings {
  const config: Kubeconfig = documentIn(text) ?? {};
  const pick = <T extends { name: string }>(items: T[] | undefined, name: string | undefined): T | undefined =>
    items?.find((item) => item.name === name) ?? items?.[0];
  const context = pick(config.contexts, config["current-context"])?.context;
  return { ...pick(config.clusters, context?.cluster)?.cluster, ...pick(config.users, context?.user)?.user };
}

async function responseOf(reply: Reply): Promise<ApiResponse> {
  const text = await textOf(reply);
  return { status: reply.status, body: (reply.isJson ? parseJson(text) : undefined) ?? text };
}
