import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { Readable, Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import tls from "node:tls";
import { describe, expect, it, vi } from "vitest";
import { StreamRefusedError, type Transport } from "../../../src/drivers/transport/types.js";
import { sh } from "../../../src/util/shell.js";
import { type HostSettings, hostOf } from "./support/inventory.js";
import { has, Sandbox } from "./support/sandbox.js";
import { closedPort, listen, type SshdOptions, startSshd } from "./support/servers.js";

type Opener = (sandbox: Sandbox) => Promise<Transport>;

const overSsh =
  (options: SshdOptions, settings?: HostSettings): Opener =>
  async (sandbox) =>
    sandbox.open((await startSshd(sandbox, options)).host(settings));

const standIns: Record<string, Opener> = {
  "ssh as root": overSsh({ env: { TEST_UID: "0" } }),
  "ssh with a sudo password, noisy logins and no forwarding": overSsh(
    { forwarding: false, noisy: true, env: { TEST_SUDO_PASSWORD: "it's $ecret" } },
    { becomePassword: "it's $ecret" },
  ),
  local: async (sandbox) => sandbox.open(hostOf("w1", { connection: "local" })),
  docker: async (sandbox) => sandbox.open(hostOf("w1", { connection: "docker", address: "node" })),
};
// BindAddress is one of the settings that hand a host to the system's ssh.
if (has("ssh")) standIns["the system's ssh"] = overSsh({ noisy: true }, { sshArgs: "-b 127.0.0.1" });

/** Real hosts in place of the stand-ins, as JSON: see README.md. They must share this machine's loopback. */
const realHosts: Record<string, HostSettings> = JSON.parse(process.env.KUBEROLL_TEST_TRANSPORTS ?? "{}");
const real = Object.entries(realHosts).map(([name, settings]): [string, Opener] => [
  name,
  async (sandbox) => sandbox.open(hostOf("w1", settings), { env: process.env }),
]);
const MEGABYTES = real.length > 0 ? 128 : 8;
const patiently = { timeout: 60_000 };

describe.each(real.length > 0 ? real : Object.entries(standIns))("%s", (_name, opener) => {
  const open = () => opener(new Sandbox());
  const echoServer = () => listen(createServer({ noDelay: true }, (socket) => socket.pipe(socket)));

  it("runs as root, and returns exactly the script's output and exit code", async () => {
    const transport = await open();
    expect(await transport.exec("id -u; printf out; printf err >&2; exit 255")).toEqual({
      code: 255,
      stdout: "0\nout",
      stderr: "err",
    });
    expect(await transport.exec("")).toEqual({ code: 0, stdout: "", stderr: "" });
    expect((await transport.exec("set -e; false; echo reached")).code).toBe(1);
    expect((await transport.exec("if then")).code).toBe(2);
  });

  it("sets the locale and PATH", async () => {
    const { stdout } = await (await open()).exec("printenv LC_ALL PATH");
    expect(stdout.split(/[:\n]/)).toEqual(expect.arrayContaining(["C", "/usr/local/bin", "/usr/sbin", "/opt/bin"]));
  });

  it("carries any script text, and keeps it apart from its input", async () => {
    const awkward = `'"\\ \\n \\c \\0101 %s $(x) \`x\` ! é 🙂 \u0085\t\r\x01\x7f\n\n${"long ".repeat(30_000)}`;
    const result = await (await open()).exec(sh`printf %s ${awkward}; cat # comment`, { stdin: "exit 9\n" });
    expect(result).toEqual({ code: 0, stdout: `${awkward}exit 9\n`, stderr: "" });
  });

  it("gives a script without input an empty one, and lets it leave input unread", async () => {
    const transport = await open();
    expect((await transport.exec("cat; echo done")).stdout).toBe("done\n");
    expect((await transport.exec("echo done", { stdin: Buffer.alloc(5_000_000) })).stdout).toBe("done\n");
    expect((await transport.exec("echo again")).stdout).toBe("again\n");
  });

  it("streams binary data both ways", async () => {
    const block = randomBytes(1 << 20);
    const blocks = Array<Buffer>(MEGABYTES).fill(block);
    const [sent, received] = [createHash("sha256"), createHash("sha256")];
    for (const each of blocks) sent.update(each);
    let mostQueued = 0;
    const stdout: Writable = new Writable({
      write(chunk, _encoding, done) {
        received.update(chunk);
        mostQueued = Math.max(mostQueued, stdout.writableLength);
        setTimeout(done, 0);
      },
    });
    const result = await (await open()).exec("cat", { stdin: Readable.from(blocks), stdout });
    expect(stdout.writableEnded).toBe(false);
    await once(stdout.end(), "finish");
    expect(result).toEqual({ code: 0, stdout: "", stderr: "" });
    expect(received.digest("hex")).toBe(sent.digest("hex"));
    expect(mostQueued).toBeLessThan(1 << 20);
  });

  it("fails when its input or output does", async () => {
    const transport = await open();
    const stdin = new Readable({ read: () => void stdin.destroy(new Error("bad disk")) });
    await expect(transport.exec("cat", { stdin })).rejects.toThrow("bad disk");
    const stdout = new Writable({
      write: (_chunk, _encoding, done) => void setTimeout(done, 100, new Error("disk full")),
    });
    await expect(transport.exec("echo data", { stdout })).rejects.toThrow("disk full");
  });

  it("runs many scripts at once", async () => {
    const transport = await open();
    const numbers = Array.from({ length: 30 }, (_, index) => String(index));
    const results = await Promise.all(numbers.map((stdin) => transport.exec("cat", { stdin })));
    expect(results.map(({ stdout }) => stdout)).toEqual(numbers);
  });

  it("gives up at the deadline, and still works afterwards", async () => {
    const transport = await open();
    await transport.exec(":");
    const stuck = Array.from({ length: 11 }, () =>
      transport.exec("cat", { stdin: new Readable({ read() {} }), timeoutMs: 500 }),
    );
    await Promise.all(
      stuck.map((call) =>
        expect(call).rejects.toMatchObject({ fault: "dropped", message: expect.stringMatching(/^w1: /) }),
      ),
    );
    expect((await transport.exec("echo alive")).stdout).toBe("alive\n");
  });

  it("reports no exit code for a script that was cut off", async () => {
    await expect((await open()).exec("kill -9 $$")).rejects.toMatchObject({ fault: "dropped" });
  });

  it("carries a stream both ways", async () => {
    const stream = await (await open()).openStream("127.0.0.1", await echoServer());
    const data = randomBytes(3_000_000);
    const chunks: Buffer[] = [];
    stream.on("data", (chunk) => chunks.push(chunk)).write(data);
    await vi.waitFor(() => expect(chunks.reduce((sum, { length }) => sum + length, 0)).toBe(data.length), patiently);
    expect(Buffer.concat(chunks).equals(data)).toBe(true);
  });

  it("delivers all that a server says before it hangs up", async () => {
    const data = randomBytes(500_000);
    const port = await listen(createServer((socket) => socket.end(data)));
    expect((await buffer(await (await open()).openStream("127.0.0.1", port))).equals(data)).toBe(true);
  });

  it.skipIf(!has("openssl"))("carries TLS", async () => {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -keyout -".split(" ");
    const pem = execFileSync("openssl", request, { stdio: "pipe" });
    const port = await listen(
      tls.createServer({ key: pem, cert: pem }, (peer) => peer.once("data", (data) => peer.end(`got ${data}`))),
    );
    const secure = tls.connect({
      socket: await (await open()).openStream("127.0.0.1", port),
      ca: pem,
      servername: "api",
    });
    secure.write("hello");
    expect(await text(secure)).toBe("got hello");
  });

  it("says when nothing listens", async () => {
    const transport = await open();
    await expect(transport.openStream("127.0.0.1", await closedPort())).rejects.toThrow(StreamRefusedError);
    await expect(transport.openStream("127.0.0.1,fork", 1)).rejects.toThrow("is not an address and port");
  });

  it("runs scripts beside 21 open streams, and leaves none of them connected", async () => {
    const transport = await open();
    const peers = new Set<Socket>();
    const port = await listen(
      createServer((socket) => peers.add(socket.resume().on("close", () => peers.delete(socket)))),
    );
    const streams = await Promise.all(Array.from({ length: 21 }, () => transport.openStream("127.0.0.1", port)));
    await vi.waitFor(() => expect(peers.size).toBe(21), patiently);
    expect((await transport.exec("echo renewed")).stdout).toBe("renewed\n");
    for (const stream of streams.slice(1)) stream.destroy();
    await vi.waitFor(() => expect(peers.size).toBe(1), patiently);
    await transport.close();
    await vi.waitFor(() => expect(peers.size).toBe(0), patiently);
  });
});
