import { describe, expect, it } from "vitest";
import { hostOf } from "../support/inventory.js";
import { has, Sandbox } from "../support/sandbox.js";
import { closedPort, startSshd } from "../support/servers.js";

type Sshd = Awaited<ReturnType<typeof startSshd>>;

const block = (name: string, { port, identityFile }: Sshd, more = "") =>
  `Host ${name}\n  HostName 127.0.0.1\n  Port=${port}\n  User ${name}-user\n  IdentityFile "${identityFile}"\n  ${more}\n`;

const PIPE = `const socket = require("node:net").connect(process.argv[3], process.argv[2]);
process.stdin.pipe(socket).pipe(process.stdout);`;

describe.each(has("ssh") ? ["with ssh", "without ssh"] : ["without ssh"])("%s installed", (mode) => {
  async function setUp() {
    const sandbox = new Sandbox();
    const env = mode === "with ssh" ? sandbox.env : sandbox.withoutSsh();
    return { sandbox, env, node: await startSshd(sandbox), gate: await startSshd(sandbox) };
  }

  it("reads $HOME/.ssh/config and its includes, and lets the inventory win", async () => {
    const { sandbox, env, node } = await setUp();
    sandbox.write(".ssh/conf.d/node", block("localhost", node));
    sandbox.write(
      ".ssh/config",
      `Include ${sandbox.home}/.ssh/conf.d/*\nHost * !localhost\n Port 1\nMatch all\n User last\n`,
    );
    await sandbox.open(hostOf("w1", { address: "localhost" }), { env }).exec(":");
    await sandbox.open(hostOf("w1", { address: "localhost", user: "mine" }), { env }).exec(":");
    expect(node.seen.users).toEqual(["localhost-user", "mine"]);
  });

  it("follows a chain of jump hosts", async () => {
    const { sandbox, env, node, gate } = await setUp();
    const inner = await startSshd(sandbox);
    sandbox.write(".ssh/config", block("outer", gate) + block("inner", inner));
    await sandbox.open(node.host({ sshArgs: "-J outer,me@inner" }), { env }).exec(":");
    expect([gate.seen.forwards, inner.seen.forwards, inner.seen.users]).toEqual([[inner.port], [node.port], ["me"]]);
  });

  it("runs a ProxyCommand, and shows why one failed", async () => {
    const { sandbox, env, node } = await setUp();
    const sshArgs = `-o 'ProxyCommand=${process.execPath} ${sandbox.write("pipe.cjs", PIPE)} %h %p'`;
    expect((await sandbox.open(node.host({ sshArgs }), { env }).exec("echo in")).stdout).toBe("in\n");
    await expect(
      sandbox.open(node.host({ sshArgs: "-o 'ProxyCommand=echo token expired >&2'" }), { env }).exec(":"),
    ).rejects.toMatchObject({
      fault: "unreachable",
      details: expect.arrayContaining(["token expired"]),
    });
  });

  it.each(["a bastion host", "ssh -W"])(
    "takes many hosts through %s on one connection, a few at a time",
    async (way) => {
      const { sandbox, env, node, gate } = await setUp();
      const sshArgs =
        way === "ssh -W"
          ? `-o ProxyCommand="ssh -q -W %h:%p -p ${gate.port} ops@127.0.0.1 -i ${gate.identityFile}"`
          : null;
      const hosts = Array.from({ length: 25 }, (_, index) => node.host({ sshArgs }, `w${index}`));
      const transports = sandbox.connect(sshArgs === null ? [gate.host({}, "bastion"), ...hosts] : hosts, { env });
      await Promise.all(hosts.map((host) => transports.open(host).exec(":")));
      expect([gate.seen.users.length, gate.seen.forwards.length]).toEqual([1, 25]);
      expect(node.seen.mostStartups).toBeLessThan(10);
    },
  );

  it("leaves the bastion out for a host with a proxy of its own", async () => {
    const { sandbox, env, node, gate } = await setUp();
    const bastion = await startSshd(sandbox);
    sandbox.write(".ssh/config", block("own", gate));
    const hosts = [node.host({ sshArgs: "-o ProxyJump=own" }, "a"), node.host({ sshArgs: "-o ProxyJump=none" }, "b")];
    const transports = sandbox.connect([bastion.host({}, "bastion"), ...hosts], { env });
    await Promise.all(hosts.map((host) => transports.open(host).exec(":")));
    expect([bastion.seen.users, gate.seen.forwards]).toEqual([[], [node.port]]);
  });

  it("says which hop failed", async () => {
    const { sandbox, env, node, gate } = await setUp();
    const port = await closedPort();
    const through = (bastion: ReturnType<Sshd["host"]>, host = node.host()) =>
      sandbox.connect([bastion, host], { env }).open(host).exec(":");
    await expect(through(gate.host({ port }, "bastion"))).rejects.toThrow(
      `w1: jump host 127.0.0.1: cannot reach 127.0.0.1:${port}: connection refused`,
    );
    await expect(through(gate.host({}, "bastion"), node.host({ port }))).rejects.toThrow(
      `w1: cannot reach 127.0.0.1:${port}: jump host`,
    );
    await expect(through((await startSshd(sandbox, { forwarding: false })).host({}, "bastion"))).rejects.toThrow(
      "does not allow forwarding",
    );
  });

  it("refuses settings that make no sense", async () => {
    const { sandbox, env, node } = await setUp();
    const attempt = (settings: Parameters<Sshd["host"]>[0]) => sandbox.open(node.host(settings), { env }).exec(":");
    for (const address of ["-V", "a;b", "$(b)"])
      await expect(attempt({ address })).rejects.toThrow("is not a valid host name");
    await expect(attempt({ sshArgs: "-o 'User=x" })).rejects.toThrow("an unclosed quote");
    sandbox.write(".ssh/config", "Host *\n ProxyJump localhost\n");
    await expect(attempt({})).rejects.toMatchObject({ exitCode: 2 });
  });
});
