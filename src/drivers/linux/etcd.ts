import { Readable } from "node:stream";
import { restoreFolder } from "../../host/etcd.js";
import { MANIFESTS_DIR } from "../../host/facts.js";
import type { EtcdHealth } from "../../host/types.js";
import { ApiReader } from "../../kube/client.js";
import { commandOf, flagValue } from "../../kube/flags.js";
import { type EtcdEndpoints, readClusterConfiguration } from "../../kube/kubeadm-config.js";
import type { ReadableApi } from "../../kube/types.js";
import { getOrSet } from "../../util/collections.js";
import { SECOND } from "../../util/duration.js";
import { LinkError, messageOf } from "../../util/errors.js";
import { attempt } from "../../util/reading.js";
import { API_MANIFEST } from "./api.js";
import { readFiles } from "./files.js";
import { parseCertificate } from "./identity.js";
import type { Remote } from "./remote.js";
import { run, script } from "./remote.js";
import { type Endpoint, linesOf, parseJson, RENEW_FIX, Tunnel, textOf } from "./tunnel.js";

const ETCD_MANIFEST = `${MANIFESTS_DIR}/etcd.yaml`;
const ANSWER_MS = 5 * SECOND;
const SNAPSHOT_STALL_MS = 60 * SECOND;

interface Member {
  ID: string;
  name?: string;
  clientURLs?: string[];
  isLearner?: boolean;
}

interface MemberStatus {
  version?: string;
  dbSize?: string;
  errors?: string[];
}

export type ReadEndpoints = () => Promise<EtcdEndpoints>;

/** From kubeadm-config. The answer is kept, since etcd is also asked when the API is down. */
export function externalEtcdOf(api: () => ReadableApi): ReadEndpoints {
  let known: EtcdEndpoints | undefined;
  return async () => {
    known ??= (await attempt(() => readClusterConfiguration(new ApiReader([api()])))).value?.externalEtcd;
    return known ?? { endpoints: [], httpEndpoints: [] };
  };
}

function parseUrl(url: string): URL {
  return new URL(url.includes("://") ? url : `https://${url}`);
}

/** With `--listen-client-http-urls`, the URLs that etcd advertises and the API server uses speak only gRPC. */
function httpUrlOf(clientUrl: string, { endpoints, httpEndpoints }: EtcdEndpoints): string {
  const [first] = httpEndpoints;
  if (!first) return clientUrl;
  const { hostname } = parseUrl(clientUrl);
  const isSameHost = (url: string): boolean => parseUrl(url).hostname === hostname;
  const paired = endpoints.length === httpEndpoints.length ? httpEndpoints[endpoints.findIndex(isSameHost)] : undefined;
  return httpEndpoints.find(isSameHost) ?? paired ?? Object.assign(parseUrl(first), { hostname }).origin;
}

/** etcd's HTTP gateway, reached with the API server's own endpoints and credentials. */
class Gateway {
  private readonly tunnels = new Map<string, Tunnel>();

  private constructor(
    private readonly remote: Remote,
    private readonly urls: string[],
    private readonly tls: Endpoint["tls"],
    private readonly endpoints: EtcdEndpoints,
  ) {}

  static async open(remote: Remote, external: ReadEndpoints): Promise<Gateway> {
    const manifests = await readFiles(remote, [API_MANIFEST, ETCD_MANIFEST]);
    const [command = [], stacked = []] = [API_MANIFEST, ETCD_MANIFEST].map((wanted) =>
      commandOf(manifests.find(({ path }) => path === wanted)?.content ?? ""),
    );
    const urls = flagValue(command, "etcd-servers")?.split(",");
    if (!urls) throw new LinkError("unreachable", `${remote.name}: ${API_MANIFEST} is missing, or names no etcd`);
    const paths = ["etcd-cafile", "etcd-certfile", "etcd-keyfile"].map((flag) => flagValue(command, flag) ?? "");
    const files = await readFiles(remote, paths);
    const [ca, cert, key] = paths.map((path) => files.find((file) => file.path === path)?.content);
    if (Date.parse(parseCertificate(cert)?.validTo ?? "") < Date.now()) {
      throw new LinkError("unreachable", `${remote.name}: etcd's client certificate ${paths[1]} has expired`, {
        fix: RENEW_FIX,
      });
    }
    const httpEndpoints = flagValue(stacked, "listen-client-http-urls")?.split(",") ?? [];
    const endpoints = stacked.length > 0 ? { endpoints: [], httpEndpoints } : await external();
    return new Gateway(remote, urls, { ca, cert, key }, endpoints);
  }

  tunnel(url: string): Tunnel {
    const { protocol, hostname, port } = parseUrl(httpUrlOf(url, this.endpoints));
    const address = hostname.replace(/^\[|\]$/g, "");
    const tls = protocol === "https:" ? this.tls : undefined;
    const endpoint = { title: "etcd", address, port: Number(port || (tls ? 443 : 80)), tls };
    return getOrSet(this.tunnels, url, () => new Tunnel(this.remote, endpoint));
  }

  async post<T>(url: string, path: string, body: object = {}): Promise<T> {
    const reply = await this.tunnel(url).send({ method: "POST", path, body: JSON.stringify(body), stallMs: ANSWER_MS });
    const text = await textOf(reply);
    const answer = parseJson<T & { message?: string }>(text);
    if (reply.status !== 200 || answer === undefined) throw this.refusal(url, answer?.message ?? text);
    return answer;
  }

  /** The members, from the first endpoint that lists them. */
  async members(): Promise<{ url: string; members: Member[] }> {
    let firstError: unknown;
    for (const url of this.urls) {
      try {
        const { members = [] } = await this.post<{ members?: Member[] }>(url, "/v3/cluster/member/list");
        return { url, members };
      } catch (error) {
        firstError ??= error;
      }
    }
    throw firstError;
  }

  refusal(url: string, reason: string): LinkError {
    return new LinkError("unreachable", `${this.remote.name}: etcd at ${url} says: ${reason.trim().slice(0, 200)}`);
  }

  close(): void {
    for (const tunnel of this.tunnels.values()) tunnel.close();
  }
}

export async function etcdHealth(remote: Remote, external: ReadEndpoints): Promise<EtcdHealth> {
  const gateway = await Gateway.open(remote, external);
  try {
    const { members } = await gateway.members();
    const answers = await Promise.all(members.map((member) => askMember(gateway, member)));
    return {
      members: answers.map(({ health }) => health).sort((a, b) => a.name.localeCompare(b.name)),
      alarms: [...new Set(answers.flatMap(({ alarms }) => alarms))],
    };
  } finally {
    gateway.close();
  }
}

/** A member's status lists the cluster's alarms, and unlike the call made for that, it needs no quorum. */
async function askMember(
  gateway: Gateway,
  member: Member,
): Promise<{ health: EtcdHealth["members"][number]; alarms: string[] }> {
  const known = { name: member.name || BigInt(member.ID).toString(16), learner: member.isLearner ?? false };
  const [url] = member.clientURLs ?? [];
  if (url === undefined) return { health: { ...known, healthy: false, problem: "it has never started" }, alarms: [] };
  const address = url.replace(/^\w+:\/\/\[?|\]?(:\d+)?\/?$/g, "");
  let status: MemberStatus = {};
  let problem: string | undefined;
  try {
    status = await gateway.post<MemberStatus>(url, "/v3/maintenance/status");
    const path = "/health?exclude=NOSPACE";
    const text = await textOf(await gateway.tunnel(url).send({ method: "GET", path, stallMs: ANSWER_MS }));
    const answer = parseJson<{ health?: string; reason?: string }>(text);
    if (answer?.health !== "true") problem = answer?.reason || "it reports that it is unhealthy";
  } catch (error) {
    problem = messageOf(error);
  }
  const sizeBytes = status.dbSize === undefined ? undefined : Number(status.dbSize);
  return {
    health: { ...known, address, healthy: problem === undefined, version: status.version, sizeBytes, problem },
    alarms: (status.errors ?? []).flatMap((error) => error.match(/alarm:\s*(\w+)/)?.[1] ?? []),
  };
}

export async function* etcdSnapshot(remote: Remote, external: ReadEndpoints): AsyncIterable<Uint8Array> {
  const gateway = await Gateway.open(remote, external);
  try {
    const { url } = await gateway.members();
    const call = { method: "POST", path: "/v3/maintenance/snapshot", body: "{}", stallMs: SNAPSHOT_STALL_MS };
    for await (const line of linesOf(await gateway.tunnel(url).send(call))) {
      const message = parseJson<{ result?: { blob?: string }; error?: { message?: string }; message?: string }>(line);
      if (!message?.result) {
        throw gateway.refusal(url, message?.error?.message ?? message?.message ?? "the snapshot was cut short");
      }
      yield Buffer.from(message.result.blob ?? "", "base64");
    }
  } finally {
    gateway.close();
  }
}

export async function receiveSnapshot(
  remote: Remote,
  dataDir: string,
  content: AsyncIterable<Uint8Array>,
  sha256: string,
): Promise<void> {
  const receive = script("receive-snapshot", restoreFolder(dataDir), sha256);
  await run(remote, "receive the snapshot", receive, { stdin: Readable.from(content), timeoutMs: undefined });
}

export async function replaceEtcdData(remote: Remote, dataDir: string, aside: string): Promise<void> {
  await run(remote, "replace etcd's data", script("replace-etcd-data", restoreFolder(dataDir), aside));
}
