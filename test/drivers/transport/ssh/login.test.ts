import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import ssh2, { type AuthContext, type ParsedKey } from "ssh2";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { has, newKey, Sandbox } from "../support/sandbox.js";
import { startSshd } from "../support/servers.js";

const clients = [["ssh2", ""], ...(has("ssh") ? [["the system's ssh", "-b 127.0.0.1"]] : [])];
const answering = (secret: (question: string) => Promise<string>) => ({
  prompter: { confirm: async () => false, secret },
});

const takesKey = (key: { public: string }) => (context: AuthContext) =>
  context.method === "publickey" && key.public.includes(context.key.data.toString("base64"))
    ? context.accept()
    : context.reject(["publickey"]);

const asks = (questions: Record<string, string>) => (context: AuthContext) => {
  if (context.method !== "keyboard-interactive") return context.reject(["keyboard-interactive"]);
  const prompts = Object.keys(questions).map((prompt) => ({ prompt, echo: false }));
  context.prompt(prompts, (answers) =>
    `${answers}` === `${Object.values(questions)}` ? context.accept() : context.reject(["keyboard-interactive"]),
  );
};

describe.each(clients)("with %s", (_client, sshArgs) => {
  it("finds a default key under $HOME", async () => {
    const [sandbox, key] = [new Sandbox(), newKey()];
    const sshd = await startSshd(sandbox, { authenticate: takesKey(key) });
    sandbox.write(".ssh/id_ecdsa", key.private);
    expect((await sandbox.open(sshd.host({ sshArgs, identityFile: null })).exec(":")).code).toBe(0);
  });

  it("asks for a passphrase once for all hosts, and again if it was wrong", async () => {
    const [sandbox, key] = [new Sandbox(), newKey("open sesame")];
    const sshd = await startSshd(sandbox, { authenticate: takesKey(key) });
    const identityFile = sandbox.write("locked key", key.private);
    const hosts = ["a", "b", "c"].map((name) => sshd.host({ sshArgs, identityFile }, name));
    const secret = vi.fn().mockResolvedValueOnce("typo").mockResolvedValue("open sesame");
    const transports = sandbox.connect(hosts, answering(secret));
    await Promise.all(hosts.map((host) => transports.open(host).exec(":")));
    expect(secret).toHaveBeenCalledTimes(2);
    await expect(sandbox.open(hosts[0]).exec(":")).rejects.toMatchObject({ fault: "authentication" });
  });

  it("logs in by password, and sends a wrong one once", async () => {
    const sandbox = new Sandbox();
    const sent: string[] = [];
    const authenticate = (context: AuthContext) =>
      context.method === "password" && sent.push(context.password) && context.password === "right"
        ? context.accept()
        : context.reject(["publickey", "password"]);
    const sshd = await startSshd(sandbox, { authenticate });
    await sandbox.open(sshd.host({ sshArgs, password: "right" })).exec(":");
    await expect(sandbox.open(sshd.host({ sshArgs, password: "wrong" })).exec(":")).rejects.toMatchObject({
      fault: "authentication",
      message: "w1: SSH login as ops at 127.0.0.1 was refused",
    });
    expect(sent).toEqual(["right", "wrong"]);
  });

  it("answers keyboard-interactive from the inventory, and asks for the rest", async () => {
    const sandbox = new Sandbox();
    const sshd = await startSshd(sandbox, { authenticate: asks({ "Password: ": "right", "Code: ": "123456" }) });
    const secret = vi.fn(async () => "123456");
    await sandbox.open(sshd.host({ sshArgs, password: "right" }), answering(secret)).exec(":");
    expect(secret).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/^w1: .*Code:$/));
  });
});

it("uses the agent's keys, and only the named ones under IdentitiesOnly", async () => {
  const [sandbox, key] = [new Sandbox(), newKey()];
  const held = [newKey(), key].map((pair) => ssh2.utils.parseKey(pair.private) as ParsedKey);
  const agent = createServer((socket) => {
    const protocol = new ssh2.AgentProtocol(false);
    protocol.on("identities", (request) => protocol.getIdentitiesReply(request, held));
    protocol.on("sign", (request) => protocol.signReply(request, Buffer.from("00000001010000000101", "hex")));
    socket.pipe(protocol).pipe(socket);
  });
  sandbox.env.SSH_AUTH_SOCK = join(sandbox.home, "agent");
  await once(agent.listen(sandbox.env.SSH_AUTH_SOCK), "listening");
  onTestFinished(() => void agent.close());
  const sshd = await startSshd(sandbox, { authenticate: takesKey(key) });
  const logIn = (sshArgs: string) => sandbox.open(sshd.host({ sshArgs })).exec(":");
  expect((await logIn("")).code).toBe(0);
  await expect(logIn("-o IdentitiesOnly=yes")).rejects.toMatchObject({ fault: "authentication" });
  expect((await logIn(`-o IdentitiesOnly=yes -i ${sandbox.write("key.pub", key.public)}`)).code).toBe(0);
});

it("names a key file that cannot be read", async () => {
  const sandbox = new Sandbox();
  const host = (await startSshd(sandbox)).host({ identityFile: "~/missing" });
  await expect(sandbox.open(host).exec(":")).rejects.toMatchObject({
    details: expect.arrayContaining([`${sandbox.home}/missing cannot be read.`]),
  });
});

it("says that a certificate needs ssh when there is none", async () => {
  const sandbox = new Sandbox();
  const host = (await startSshd(sandbox)).host({ identityFile: null, sshArgs: "-o CertificateFile=~/cert.pub" });
  await expect(sandbox.open(host, { env: sandbox.withoutSsh() }).exec(":")).rejects.toMatchObject({
    fix: "Install the OpenSSH client: only ssh itself can use a certificate.",
  });
});
