import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, it, vi } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { hostOf } from "./support/inventory.js";
import { has, Sandbox } from "./support/sandbox.js";
import { startSshd } from "./support/servers.js";

const patiently = { timeout: 60_000, interval: 100 };

/** A program in its own process group, as under a terminal, with `transport` open. */
function startProgram(sandbox: Sandbox, settings: object, body: string) {
  const source = `
    import { createTransports } from "./src/drivers/transport/index.ts";
    import { hostOf, inventoryOf } from "./test/drivers/transport/support/inventory.ts";
    const host = hostOf("w1", ${JSON.stringify(settings)});
    const transports = createTransports({ inventory: inventoryOf([host]) });
    const transport = transports.open(host);
    ${body}`;
  const child = spawn(process.execPath, ["--import", "tsx", "--input-type=module"], {
    env: sandbox.env,
    detached: true,
  });
  child.stdin.end(source);
  return child;
}

it.each(["docker", "containers.podman.podman"])("passes the user and extra arguments to %s", async (connection) => {
  const sandbox = new Sandbox();
  const extraArgs = `ansible_${connection.split(".").at(-1)}_extra_args="--log-level error"`;
  const { hosts } = inventoryFromText(
    `w1 ansible_connection=${connection} ansible_host=node ansible_user=ops ${extraArgs}`,
  );
  await sandbox.open(hosts[0]).exec("echo private");
  expect(sandbox.read("engine.log")).toMatch(/^--log-level error exec -i -u ops node \/bin\/sh -c /);
  expect(sandbox.read("engine.log")).not.toContain("private");
});

it("explains a missing container, a name that is a flag, and an unknown connection", async () => {
  const attempt = (connection: string, address: string) =>
    new Sandbox().open(hostOf("w1", { connection, address })).exec(":");
  await expect(attempt("docker", "gone")).rejects.toMatchObject({
    fault: "unreachable",
    details: [expect.stringContaining("No such container")],
  });
  await expect(attempt("docker", "--help")).rejects.toThrow("is not a container's name");
  await expect(attempt("winrm", "node")).rejects.toThrow("w1: ansible_connection=winrm is not supported");
});

it("keeps a command running through Ctrl-C", async () => {
  const sandbox = new Sandbox();
  const script = 'echo yes > "$HOME/started"; until [ -e "$HOME/interrupted" ]; do sleep 0.05; done; echo survived';
  const child = startProgram(
    sandbox,
    { connection: "local" },
    `import { writeFileSync } from "node:fs";
    process.on("SIGINT", () => writeFileSync(process.env.HOME + "/interrupted", ""));
    console.log((await transport.exec(${JSON.stringify(script)})).stdout);
    await transports.close();`,
  );
  await vi.waitFor(() => expect(sandbox.read("started")).toBe("yes\n"), patiently);
  process.kill(-(child.pid as number), "SIGINT");
  expect(await text(child.stdout)).toContain("survived");
});

it("leaves no process behind when it is killed", async () => {
  const tag = randomUUID();
  const child = startProgram(
    new Sandbox(),
    { connection: "local" },
    `await transport.exec("sh -c 'sleep 100; :' ${tag}");`,
  );
  await vi.waitFor(() => expect(Sandbox.processesWith(tag)).toHaveLength(1), patiently);
  child.kill("SIGKILL");
  await vi.waitFor(() => expect(Sandbox.processesWith(tag)).toEqual([]), patiently);
});

it.each(has("ssh") ? ["", "-b 127.0.0.1"] : [""])("lets the program exit after close (ssh %s)", async (sshArgs) => {
  const sandbox = new Sandbox();
  const { port, identityFile } = await startSshd(sandbox);
  const child = startProgram(
    sandbox,
    { port, identityFile, sshArgs },
    `await transport.openStream("127.0.0.1", ${port});
    const { PassThrough } = await import("node:stream");
    transport.exec("cat", { stdin: new PassThrough(), timeoutMs: 1e6 }).catch(() => {});
    await transport.exec(":");
    await transports.close();`,
  );
  expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
});
