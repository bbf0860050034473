import { createHmac } from "node:crypto";
import ssh2 from "ssh2";
import { describe, expect, it, vi } from "vitest";
import type { HostSettings } from "../support/inventory.js";
import { has, newKey, Sandbox } from "../support/sandbox.js";
import { startSshd } from "../support/servers.js";

const clients = [["ssh2", ""], ...(has("ssh") ? [["the system's ssh", "-b 127.0.0.1"]] : [])];

describe.each(clients)("with %s", (_client, clientArgs) => {
  async function setUp(knownHosts: (name: string, key: string) => string, hostKeys: string[] = []) {
    const sandbox = new Sandbox();
    const sshd = await startSshd(sandbox, { hostKeys });
    const file = sandbox.write(".ssh/known_hosts", knownHosts(`[127.0.0.1]:${sshd.port}`, sshd.hostKey.public));
    const logIn = ({ sshArgs = "", ...settings }: HostSettings = {}, confirm?: () => Promise<boolean>) =>
      sandbox
        .open(sshd.host({ sshArgs: `${sshArgs} ${clientArgs}`, ...settings }), {
          prompter: confirm && { confirm, secret: async () => "" },
        })
        .exec(":");
    return { sandbox, sshd, file, logIn };
  }
  const hashed = (name: string) => {
    const salt = Buffer.alloc(20, 7);
    return `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;
  };

  it.each<[string, (name: string, key: string) => string]>([
    ["hashed", (name, key) => `${hashed(name)} ${key}\n`],
    ["by wildcard", (_name, key) => `other,[127.0.?.*]:* ${key}\n`],
    ["without its port", (_name, key) => `127.0.0.1 ${key}\n`],
    [
      "after comments, junk and an old key",
      (name, key) => `# c\r\n\r\njunk\n${name} ${newKey().public}\n ${name}\t${key}\r\n`,
    ],
  ])("accepts a key listed %s", async (_how, knownHosts) => {
    expect((await (await setUp(knownHosts)).logIn()).code).toBe(0);
  });

  it("asks for the type of key that is on file", async () => {
    const other = ssh2.utils.generateKeyPairSync("ecdsa", { bits: 521 });
    const { logIn } = await setUp((name) => `${name} ${other.public}\n`, [other.private]);
    expect((await logIn()).code).toBe(0);
  });

  it("reads several files, under an alias", async () => {
    const { sandbox, sshd, logIn } = await setUp(() => "");
    const second = sandbox.write("second", `node ${sshd.hostKey.public}\n`);
    expect((await logIn({ sshArgs: `-o HostKeyAlias=node -o "UserKnownHostsFile=/dev/null ${second}"` })).code).toBe(0);
  });

  it("refuses a changed key with its file and line, even with checking off", async () => {
    const { file, sshd, logIn } = await setUp((name) => `# first\n${name} ${newKey().public}\n`);
    const refusal = { fault: "host-key", message: `w1: its host key has changed from the one at ${file}:2` };
    await expect(logIn({}, async () => true)).rejects.toMatchObject(refusal);
    await expect(logIn({ checksHostKey: false })).rejects.toMatchObject(refusal);
    expect(sshd.seen.users).toEqual([]);
  });

  it("refuses a revoked key", async () => {
    const { logIn } = await setUp((name, key) => `${name} ${key}\n@revoked * ${key}\n`);
    await expect(logIn({ checksHostKey: false })).rejects.toMatchObject({ fault: "host-key" });
  });

  it("refuses an unknown key unless somebody says yes", async () => {
    const { logIn } = await setUp((name, key) => `[127.*]:*,!${name} ${key}\n`);
    const refusal = { fault: "host-key", fix: expect.stringContaining("accept-new") };
    await expect(logIn()).rejects.toMatchObject(refusal);
    await expect(logIn({}, async () => false)).rejects.toMatchObject(refusal);
    await expect(logIn({ sshArgs: "-o StrictHostKeyChecking=yes" }, async () => true)).rejects.toMatchObject(refusal);
  });

  it("records a key that was confirmed", async () => {
    const { logIn } = await setUp(() => (clientArgs === "" ? "# no final newline" : ""));
    const confirm = vi.fn(async () => true);
    await logIn({}, confirm);
    expect(confirm).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/^w1: .*SHA256:/));
    expect((await logIn()).code).toBe(0);
  });

  it("records a new key under accept-new, but not with checking off", async () => {
    const { sandbox, sshd, logIn } = await setUp(() => "");
    await logIn({ checksHostKey: false });
    expect(sandbox.read(".ssh/known_hosts")).toBe("");
    await logIn({ sshArgs: "-o StrictHostKeyChecking=accept-new" });
    expect(sandbox.read(".ssh/known_hosts")).toContain(sshd.hostKey.public);
  });
});

it("asks about unknown keys one at a time", async () => {
  const sandbox = new Sandbox();
  const hosts = [(await startSshd(sandbox)).host({}, "a"), (await startSshd(sandbox)).host({}, "b")];
  sandbox.write(".ssh/known_hosts", "");
  const events: string[] = [];
  const confirm = async () => {
    events.push("asked");
    await new Promise((resolve) => setTimeout(resolve, 200));
    return events.push("answered") > 0;
  };
  const transports = sandbox.connect(hosts, { prompter: { confirm, secret: async () => "" } });
  await Promise.all(hosts.map((host) => transports.open(host).exec(":")));
  expect(events).toEqual(["asked", "answered", "asked", "answered"]);
});
