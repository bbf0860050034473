import { once } from "node:events";
import { createServer } from "node:net";
import { PassThrough } from "node:stream";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Transport } from "../../../../src/drivers/transport/types.js";
import { hostOf } from "../support/inventory.js";
import { has, Sandbox } from "../support/sandbox.js";
import { listen, startSshd } from "../support/servers.js";

/** Starts a script that never ends, and waits until it is running. */
async function hang(transport: Transport) {
  const stdout = new PassThrough();
  const outcome = transport.exec("echo running; cat", { stdin: new PassThrough(), stdout }).catch((error) => error);
  await once(stdout, "data");
  return { outcome };
}

it("connects on first use, once, with one channel a script and no script on its command line", async () => {
  const sandbox = new Sandbox();
  const sshd = await startSshd(sandbox, { noisy: true, onLogout: "echo Goodbye; echo Goodbye >&2" });
  const transport = sandbox.open(sshd.host());
  expect(sshd.seen.mostStartups).toBe(0);
  const results = await Promise.all([transport.exec("echo private"), transport.exec("echo private")]);
  expect(results).toEqual(Array(2).fill({ code: 0, stdout: "private\n", stderr: "" }));
  expect([sshd.seen.users.length, sshd.seen.commands.length]).toEqual([1, 2]);
  expect(sshd.seen.commands.join()).not.toMatch(/private|[\n!\\]/);
});

it.each([2, 100])("keeps within ten sessions, and within a MaxSessions of %i", async (maxSessions) => {
  const sandbox = new Sandbox();
  const sshd = await startSshd(sandbox, { maxSessions, forwarding: false });
  const transport = sandbox.open(sshd.host());
  const port = await listen(createServer());
  await Promise.all(Array.from({ length: 12 }, () => transport.openStream("127.0.0.1", port)));
  const results = await Promise.all(Array.from({ length: 25 }, () => transport.exec("echo ok")));
  expect(results.map(({ stdout }) => stdout)).toEqual(Array(25).fill("ok\n"));
  expect(sshd.seen.mostSessions).toBeLessThanOrEqual(10);
});

it("explains an sshd that allows no sessions", async () => {
  const sandbox = new Sandbox();
  const sshd = await startSshd(sandbox, { maxSessions: 0 });
  await expect(sandbox.open(sshd.host()).exec(":")).rejects.toMatchObject({
    fix: expect.stringContaining("MaxSessions"),
  });
});

const ways = [
  { forwarding: true, sshArgs: "" },
  { forwarding: false, sshArgs: "" },
  ...(has("ssh") ? [{ forwarding: true, sshArgs: "-b 127.0.0.1" }] : []),
];

describe.each(ways)("with %j", ({ forwarding, sshArgs }) => {
  it("fails what was in flight when the link drops, then connects again", async () => {
    const sandbox = new Sandbox();
    const sshd = await startSshd(sandbox, { forwarding });
    const transport = sandbox.open(sshd.host({ sshArgs }));
    const stream = await transport.openStream("127.0.0.1", await listen(createServer()));
    const [{ outcome }, streamError] = [await hang(transport), once(stream, "error")];
    sshd.dropLinks();
    expect(await outcome).toMatchObject({ fault: "dropped", message: expect.stringMatching(/^w1: /) });
    expect(await streamError).toMatchObject([{ fault: "dropped" }]);
    expect((await transport.exec("echo back")).stdout).toBe("back\n");
  });
});

it("notices a link that has gone silent", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const sandbox = new Sandbox();
  const sshd = await startSshd(sandbox);
  const { outcome } = await hang(sandbox.open(sshd.host()));
  sshd.goSilent();
  vi.advanceTimersByTime(15_000);
  expect(await outcome).toMatchObject({ fault: "dropped", message: expect.stringContaining("stopped answering") });
});

it("connects again through a bastion that has dropped", async () => {
  const sandbox = new Sandbox();
  const [gate, host] = [await startSshd(sandbox), (await startSshd(sandbox)).host()];
  const transport = sandbox.connect([gate.host({}, "bastion"), host]).open(host);
  const { outcome } = await hang(transport);
  gate.dropLinks();
  expect(await outcome).toMatchObject({ fault: "dropped" });
  expect((await transport.exec("echo back")).stdout).toBe("back\n");
});

it("gives up on a port that never answers", async () => {
  const host = hostOf("w1", { port: await listen(createServer()), sshArgs: "-o ConnectTimeout=1" });
  await expect(new Sandbox().open(host).exec(":")).rejects.toMatchObject({
    fault: "unreachable",
    message: expect.stringContaining("no answer within 1s"),
  });
});
