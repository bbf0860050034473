import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer as createPlainServer, type RequestListener } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { ApiServer } from "../../../src/drivers/linux/api.js";
import type { WatchEvent } from "../../../src/kube/types.js";
import { LinkError } from "../../../src/util/errors.js";
import { isLinux, sandbox } from "./support.js";

function selfSigned(name = "kubernetes") {
  const { root, read } = sandbox();
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout key -out cert`;
  execFileSync("openssl", command.split(" "), { cwd: root, stdio: "ignore" });
  return { cert: read("/cert"), key: read("/key") };
}

async function serve(listener: RequestListener, { stallMs = 60_000, identity = selfSigned() } = {}) {
  const server = createServer(identity, listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const command = [`--secure-port=${port}`, `--etcd-servers=https://127.0.0.1:${port}`];
  const { remote, write, host } = sandbox({
    "/etc/kubernetes/manifests/kube-apiserver.yaml": JSON.stringify({ spec: { containers: [{ command }] } }),
  });
  const configure = (token: string, ca = identity.cert) => {
    const clusters = [{ cluster: { "certificate-authority-data": btoa(ca) } }];
    write("/etc/kubernetes/admin.conf", JSON.stringify({ clusters, users: [{ user: { token } }] }));
  };
  configure("first");
  const api = new ApiServer(remote, stallMs);
  const stop = () => server.close().closeAllConnections();
  onTestFinished(() => api.close().then(stop));
  const get = (path = "/") => api.request({ method: "GET", path });
  onTestFinished(() => host.close());
  return { api, get, server, configure, stop, host, port, write };
}

describe.runIf(isLinux && spawnSync("openssl", ["version"]).status === 0)("a host's API server", () => {
  test("is asked over a few kept connections, with gzip", async () => {
    const { get, server } = await serve((_, response) => {
      response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" });
      response.end(gzipSync('{"kind":"List"}'));
    });
    let connections = 0;
    server.on("connection", () => connections++);
    const replies = await Promise.all(Array.from({ length: 60 }, () => get()));
    expect(replies).toEqual(Array(60).fill({ status: 200, body: { kind: "List" } }));
    expect(connections).toBeLessThanOrEqual(16);
  });

  test("is asked for metadata alone where that is enough", async () => {
    const { host } = await serve((request, response) => response.end(request.headers.accept));
    expect((await host.apiGet("/", { metadataOnly: true })).body).toContain("as=PartialObjectMetadataList");
    expect((await host.apiGet("/")).body).toBe("application/json, */*");
  });

  test("gets renewed credentials after a refusal", async () => {
    let accepted = "first";
    const { get, configure } = await serve((request, response) => {
      response.writeHead(request.headers.authorization === `Bearer ${accepted}` ? 200 : 401).end();
    });
    await get();
    accepted = "second";
    configure("second");
    expect((await get()).status).toBe(200);
    accepted = "third";
    await expect(get()).rejects.toThrow("admin.conf is refused");
  });

  test("must prove the cluster's CA and its name", async () => {
    const stranger = await serve((_, response) => response.end());
    stranger.configure("first", selfSigned().cert);
    await expect(stranger.get()).rejects.toThrow("could not agree on TLS");
    const misnamed = await serve((_, response) => response.end(), { identity: selfSigned("other") });
    await expect(misnamed.get()).rejects.toThrow("could not agree on TLS");
  });

  test("gives a LinkError when it is silent, stops halfway, or is down", async () => {
    const listener: RequestListener = (request, response) => {
      if (request.url !== "/silent") response.write("{", () => request.url === "/cut" && response.destroy());
    };
    const { get, stop } = await serve(listener, { stallMs: 300 });
    for (const path of ["/silent", "/stalled", "/cut"]) await expect(get(path)).rejects.toThrow(LinkError);
    stop();
    await expect(get()).rejects.toThrow(LinkError);
  });

  test("turns a refused watch into an event, and ends a quiet one only when the server is gone", async () => {
    const listener: RequestListener = (request, response) => {
      if (request.url === "/old") response.writeHead(410, { "content-type": "application/json" }).end("{}");
      if (request.url === "/quiet") response.write('{"type":"ADDED"}\n');
    };
    const { api } = await serve(listener, { stallMs: 2000 });
    const events: WatchEvent[] = [];
    const watch = (path: string) => api.watch(path, (event) => events.push(event), new AbortController().signal);
    await watch("/old");
    await expect(watch("/quiet")).rejects.toThrow(LinkError);
    expect(events).toEqual([{ type: "ERROR", object: { code: 410 } }, { type: "ADDED" }]);
  });

  test("shows when its certificate expires, until it is down", async () => {
    const { host, port, stop } = await serve((_, response) => response.end());
    expect(await host.servedCertificateExpiry("127.0.0.1", port)).toBeGreaterThan(Date.now());
    stop();
    expect(await host.servedCertificateExpiry("127.0.0.1", port)).toBeUndefined();
    expect(await host.canConnect("127.0.0.1", port)).toBe(false);
  });
});

describe.runIf(isLinux && spawnSync("openssl", ["version"]).status === 0)("etcd", () => {
  const MANIFESTS = "/etc/kubernetes/manifests";
  const pod = (command: string[]) => JSON.stringify({ spec: { containers: [{ command }] } });
  const gateway =
    (advertised: () => string): RequestListener =>
    (_, response) =>
      response.end(JSON.stringify({ members: [{ name: "etcd1", clientURLs: [advertised()] }], health: "true" }));
  async function listening(server) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return server.address().port;
  }
  /** The port for gRPC gives nothing that reads as HTTP. */
  async function splitEtcd() {
    const grpc = `http://127.0.0.1:${await listening(createPlainServer((request) => request.socket.end("\0\0")))}`;
    return { grpc, http: `http://127.0.0.1:${await listening(createPlainServer(gateway(() => grpc)))}` };
  }
  async function controlPlane(flags: string[], external: object = {}) {
    const data = { ClusterConfiguration: JSON.stringify({ etcd: { external } }) };
    const served = await serve((_, response) => {
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ data }));
    });
    served.write(`${MANIFESTS}/kube-apiserver.yaml`, pod([`--secure-port=${served.port}`, ...flags]));
    return served;
  }
  const HEALTHY = { members: [{ name: "etcd1", healthy: true }] };

  test("is asked with the API server's own client certificate, wherever that lies", async () => {
    const identity = selfSigned("localhost");
    const demanding = { ...identity, ca: identity.cert, requestCert: true };
    const url: string = `https://localhost:${await listening(
      createServer(
        demanding,
        gateway(() => url),
      ),
    )}`;
    const [cert, key] = ["node-cp1.pem", "node-cp1-key.pem"].map((name) => `/etc/kubernetes/etcd-ssl/${name}`);
    const flags = [
      `--etcd-servers=${url}`,
      `--etcd-cafile=${cert}`,
      `--etcd-certfile=${cert}`,
      `--etcd-keyfile=${key}`,
    ];
    const { host, write } = await controlPlane(flags, { endpoints: [url] });
    write(cert, identity.cert);
    write(key, identity.key);
    expect(await host.etcdHealth()).toMatchObject(HEALTHY);
  });

  test("is asked at kubeadm-config's httpEndpoints, also once the API has gone", async () => {
    const { grpc, http } = await splitEtcd();
    const { host, stop } = await controlPlane([`--etcd-servers=${grpc}`], { endpoints: [grpc], httpEndpoints: [http] });
    expect(await host.etcdHealth()).toMatchObject(HEALTHY);
    stop();
    expect(await host.etcdHealth()).toMatchObject(HEALTHY);
  });

  test("is asked where a stacked member listens for HTTP", async () => {
    const { grpc, http } = await splitEtcd();
    const { host, write } = await controlPlane([`--etcd-servers=${grpc}`]);
    await expect(host.etcdHealth()).rejects.toThrow("does not answer");
    write(`${MANIFESTS}/etcd.yaml`, pod([`--listen-client-http-urls=${http.replace("127.0.0.1", "0.0.0.0")}`]));
    expect(await host.etcdHealth()).toMatchObject(HEALTHY);
  });
});
