import { once } from "node:events";
import { mkdtempSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { systemAdminHost as admin } from "../../../src/drivers/admin/admin.js";
import { InputError } from "../../../src/util/errors.js";

function folder() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "kuberoll it's ")));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

test("runs a script in its folder, with its variables", async () => {
  const directory = folder();
  const result = await admin.run({ script: 'echo "$A"; pwd >&2; exit 3', environment: { A: "it's" }, directory });
  expect(result).toEqual({ code: 3, stdout: "it's\n", stderr: `${directory}\n` });
});

test("kills a script and its children at the timeout", async () => {
  expect((await admin.run({ script: "sleep 500; :", environment: {}, timeoutMs: 100 })).code).toBe(124);
});

test("saves a private file, or none", async () => {
  const directory = folder();
  const path = await admin.saveFile(join(directory, "a/b"), Readable.from([Buffer.from("data")]));
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await text(admin.readFile(path))).toBe("data");
  async function* broken() {
    yield Buffer.from("half");
    throw new Error("cut");
  }
  await expect(admin.saveFile(join(directory, "a/c"), broken())).rejects.toThrow("cut");
  expect(readdirSync(join(directory, "a"))).toEqual(["b"]);
  await expect(text(admin.readFile(join(directory, "none")))).rejects.toThrow(InputError);
});

test("makes requests, follows redirects, and says why there was no reply", async () => {
  const server = createServer(async (request, response) => {
    if (request.url === "/moved") response.writeHead(302, { location: "/" }).end();
    else response.end(`${request.method} ${await text(request)}`);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const ask = (path: string, rest = {}) =>
    admin.http({ url: `http://127.0.0.1:${port}${path}`, verifyCertificate: true, timeoutMs: 60_000, ...rest });
  expect(await ask("/", { method: "post", body: "hi" })).toEqual({ status: 200, body: "POST hi" });
  expect(await ask("/moved")).toEqual({ status: 200, body: "GET " });
  expect(await admin.canConnect("127.0.0.1", port)).toBe(true);
  await once(server.close(), "close");
  expect(await ask("/")).toEqual({ status: 0, body: expect.stringContaining("ECONNREFUSED") });
  expect(await admin.canConnect("127.0.0.1", port)).toBe(false);
});
