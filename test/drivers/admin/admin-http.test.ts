import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { systemAdminHost as admin } from "../../../src/drivers/admin/admin.js";
import { project } from "../../ansible/inventory/project.js";
import { has } from "../transport/support/sandbox.js";
import { listen } from "../transport/support/servers.js";

beforeEach(() => {
  for (const name of ["http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"]) vi.stubEnv(name, "");
});
afterEach(() => vi.unstubAllEnvs());

const get = (url: string, environment = {}) =>
  admin.http({ url, environment, verifyCertificate: true, timeoutMs: 60_000 });

/** A server with a certificate of its own, and a proxy that notes what it is asked for. */
async function servers() {
  const { cwd } = project({});
  const [key, cert] = [`${cwd}/key.pem`, `${cwd}/cert.pem`];
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  execFileSync("openssl", ["req", "-x509", ...newKey, ...subject, "-keyout", key, "-out", cert], { stdio: "ignore" });
  const keys = { key: readFileSync(key), cert: readFileSync(cert) };
  const port = await listen(createSecureServer(keys, (_, response) => response.end("direct")));
  const asked: string[] = [];
  const proxy = createServer(({ url }, response) => response.end(`proxied ${url}`)).on("connect", ({ url }, client) => {
    asked.push(url);
    const server = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.pipe(server.on("error", () => {})).pipe(client);
  });
  return { cwd, cert, port, url: `https://127.0.0.1:${port}/`, proxy: `127.0.0.1:${await listen(proxy)}`, asked };
}

it.runIf(has("openssl"))("trusts the authorities in SSL_CERT_FILE or SSL_CERT_DIR", async () => {
  const { cwd, cert, url } = await servers();
  expect(await get(url)).toEqual({ status: 0, body: expect.stringContaining("self-signed") });
  expect((await get(url, { SSL_CERT_DIR: cwd })).status).toBe(200);
  vi.stubEnv("SSL_CERT_FILE", cert);
  expect((await get(url)).status).toBe(200);
});

it.runIf(has("openssl"))("goes through the environment's proxy, but for no_proxy", async () => {
  const { cert, port, url, proxy, asked } = await servers();
  vi.stubEnv("https_proxy", `http://${proxy}`);
  expect((await get(url)).body).toContain("self-signed");
  vi.stubEnv("SSL_CERT_FILE", cert);
  expect((await get(url)).status).toBe(200);
  expect((await get(url, { no_proxy: "other, 127.0.0.1" })).status).toBe(200);
  expect(asked).toEqual(Array(2).fill(`127.0.0.1:${port}`));
  const plain = `http://127.0.0.1:${port}/a`;
  expect((await get(plain, { http_proxy: proxy })).body).toBe(`proxied ${plain}`);
});
