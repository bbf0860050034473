import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { systemAdminHost } from "../../../src/drivers/admin/admin.js";
import { findStep } from "../../../src/steps/index.js";

/** These run real shells, files and loopback servers, which the fake cannot show. Waits take no real time. */
function apply(name, args, more = {}) {
  const step = findStep(name);
  let now = 0;
  return step.apply({
    args: step.args.parse(args),
    hostName: "w1",
    onAdminHost: true,
    admin: systemAdminHost,
    environment: {},
    clock: { now: () => now },
    journal: { remember: (_key, find) => find() },
    localFile: () => readFileSync(args.src),
    async waitUntil(condition, { pollMs }) {
      while (await condition()) now += pollMs;
    },
    ...more,
  });
}

let folder = "";
beforeEach(() => {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "kuberoll-")));
  return () => rmSync(folder, { recursive: true });
});

async function serve(status, body) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ method: request.method, headers: request.headers, body: await text(request) });
    response.writeHead(status).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address();
  return { requests, port, url: `http://127.0.0.1:${port}/hook/s3cret`, close: () => once(server.close(), "close") };
}

describe("shell and command", () => {
  it("gives Ansible's result", async () => {
    const result = await apply(
      "shell",
      { cmd: "echo $A; pwd; echo oops >&2; exit 3", chdir: folder },
      { environment: { A: "a b" } },
    );
    expect(result).toMatchObject({
      failed: true,
      rc: 3,
      stdout: `a b\n${folder}`,
      stdout_lines: ["a b", folder],
      stderr: "oops",
    });
  });

  it("passes a script and its input to another shell as they are", async () => {
    const stdin = "$HOME `x` \\n\nKUBEROLL_END";
    const result = await apply("shell", { cmd: '[[ 1 ]] && cat # "', executable: "bash", stdin });
    expect(result).toMatchObject({ rc: 0, stdout: stdin });
  });

  it("lets no shell interpret a command", async () => {
    const words = ["$HOME", "a b", "*", ";", ">", "`x`"];
    expect(
      (await apply("command", { cmd: `printf '%s\\n' $HOME "a b" * ; > \`x\``, chdir: folder })).stdout_lines,
    ).toEqual(words);
    expect((await apply("command", { argv: ["printf", "%s\\n", ...words] })).stdout_lines).toEqual(words);
  });

  it("honours creates and removes", async () => {
    const make = { cmd: "touch made", chdir: folder, creates: "made" };
    expect(await apply("command", { cmd: "false", chdir: folder, removes: "made" })).toMatchObject({
      changed: false,
      rc: 0,
    });
    expect(await apply("command", make)).toMatchObject({ changed: true });
    expect(await apply("command", make)).toMatchObject({ changed: false });
  });
});

it("copies bytes, and reports a change only when they differ", async () => {
  const bytes = Buffer.from([0, 255, 254, 10]);
  writeFileSync(join(folder, "blob"), bytes);
  const args = { src: join(folder, "blob"), dest: `${folder}/to/`, mode: 0o640 };
  expect(await apply("copy", args)).toMatchObject({ changed: true, dest: `${folder}/to/blob` });
  expect(await apply("copy", args)).toMatchObject({ changed: false });
  expect(await apply("copy", { content: "x", dest: `${folder}/to/blob`, force: "no" })).toMatchObject({
    changed: false,
  });
  expect(readFileSync(`${folder}/to/blob`)).toEqual(bytes);
  expect(statSync(`${folder}/to/blob`).mode & 0o777).toBe(0o640);
});

describe("uri", () => {
  it("sends JSON with credentials, and parses the reply", async () => {
    const { url, requests } = await serve(201, '{"ok":true}');
    const args = {
      url,
      method: "post",
      body_format: "json",
      body: { text: 'a "b"' },
      status_code: "200, 201",
      url_username: "u",
      url_password: "p",
    };
    expect(await apply("uri", args)).toMatchObject({ failed: false, status: 201, json: { ok: true } });
    expect(requests).toMatchObject([
      {
        method: "POST",
        body: '{"text":"a \\"b\\""}',
        headers: { "content-type": "application/json", authorization: "Basic dTpw" },
      },
    ]);
  });

  it("encodes a form", async () => {
    const { url, requests } = await serve(200, "");
    await apply("uri", { url, method: "POST", body_format: "form-urlencoded", body: { q: "a&b", n: [1, 2] } });
    expect(requests[0].body).toBe("q=a%26b&n=1&n=2");
  });

  it("fails on another status or no reply, without showing the URL's path", async () => {
    const { url, close } = await serve(503, "busy");
    const refused = await apply("uri", { url });
    await close();
    const unanswered = await apply("uri", { url });
    expect([refused, unanswered]).toMatchObject([
      { failed: true, status: 503 },
      { failed: true, status: -1 },
    ]);
    expect(JSON.stringify([refused, unanswered])).not.toContain("s3cret");
  });
});

describe("wait_for", () => {
  it("sees a port open and close", async () => {
    const { port, close } = await serve(200, "");
    expect((await apply("wait_for", { port })).failed).toBeUndefined();
    expect(await apply("wait_for", { port, state: "stopped", timeout: 3 })).toMatchObject({ failed: true, elapsed: 3 });
    await close();
    expect((await apply("wait_for", { port, state: "stopped" })).failed).toBeUndefined();
  });

  it("searches a file", async () => {
    const path = join(folder, "log");
    writeFileSync(path, "starting\nready\n");
    expect((await apply("wait_for", { path, search_regex: "^ready$" })).failed).toBeUndefined();
    expect(await apply("wait_for", { path, search_regex: "done", timeout: 2, msg: "no" })).toMatchObject({
      failed: true,
      msg: "no",
    });
  });
});

describe("pause", () => {
  it("lets the time pass", async () => {
    expect(await apply("pause", { minutes: "1.5" })).toMatchObject({ delta: 90 });
  });

  it("goes on only if an operator says so", async () => {
    expect(await apply("pause", { prompt: "Ready?" }, { confirm: async () => true })).toMatchObject({ changed: false });
    await expect(apply("pause", {}, { confirm: async () => false })).rejects.toThrow(/chose not to go on/);
    await expect(apply("pause", {})).rejects.toThrow(/nobody is there/);
  });
});

it.each(["reboot", "os_patch"])("refuses %s on the admin host", async (name) => {
  await expect(apply(name, {})).rejects.toThrow(/cannot run on the admin host/);
});
