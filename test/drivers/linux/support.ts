import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { onTestFinished } from "vitest";
import { linuxHost } from "../../../src/drivers/linux/linux-host.js";
import { StreamRefusedError, type Transport } from "../../../src/drivers/transport/types.js";

export const isLinux = process.platform === "linux";

const SYSTEM_FOLDERS =
  /\/(?:etc\/(?:apt|dnf|yum|kubernetes|fstab|environment|systemd|cron|crontab|rc\.local)|boot(?=\/)|var\/(?:lib\/(?:kuberoll|kubelet|apt|dpkg)|cache|log|spool))\b|\/proc\/(?=\[)/g;

/**
 * Runs a host's scripts in a real shell, with the system's folders moved into a temporary one.
 * Files in `/bin` are scripts that stand in for programs, and find that folder in `$ROOT`.
 */
export function sandbox(files: Record<string, string> = {}, shell = "/bin/sh") {
  const root = mkdtempSync(join(tmpdir(), "kuberoll-host-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const write = (path: string, content: string) => {
    mkdirSync(dirname(root + path), { recursive: true });
    if (path.startsWith("/bin/")) writeFileSync(root + path, `#!/bin/sh\n${content}\n`, { mode: 0o755 });
    else writeFileSync(root + path, content);
  };
  for (const [path, content] of Object.entries(files)) write(path, content);

  const env = { ...process.env, LC_ALL: "C", ROOT: root, PATH: `${root}/bin:${process.env.PATH}` };
  const transport: Transport = {
    async exec(script, { stdin = "", stdout: sink } = {}) {
      const child = spawn(shell, ["-c", script.replace(SYSTEM_FOLDERS, `${root}$&`)], { argv0: "sh", env });
      child.stdin.on("error", () => undefined);
      (stdin instanceof Readable ? stdin : Readable.from([stdin])).pipe(child.stdin);
      const [stdout, stderr, [code]] = await Promise.all([
        sink ? pipeline(child.stdout, sink, { end: false }).then(() => "") : text(child.stdout),
        text(child.stderr),
        once(child, "close"),
      ]);
      return { code, stdout: stdout.replaceAll(root, ""), stderr };
    },
    async openStream(address, port) {
      const socket = connect(port, address);
      await once(socket, "connect").catch(() => Promise.reject(new StreamRefusedError("connection refused")));
      return socket;
    },
    close: async () => undefined,
  };
  const remote = { name: "cp1", transport };
  return { root, remote, host: linuxHost(remote), write, read: (path: string) => readFileSync(root + path, "utf8") };
}
