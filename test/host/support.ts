import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { linuxHost } from "../../src/host/linux-host.js";
import { StreamRefusedError, type Transport } from "../../src/transport/types.js";

export const isLinux = process.platform === "linux";

const SYSTEM_FOLDERS = /\/(?:etc\/(?:apt|yum\.repos\.d|kubernetes)|var\/(?:lib\/(?:kuberoll|apt)|cache))\b/g;

/** Runs a host's scripts in a real shell, with the system's folders moved into a temporary one. */
export function sandbox(files: Record<string, string> = {}) {
  const root = mkdtempSync(join(tmpdir(), "kuberoll-host-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const write = (path: string, content: string) => {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, content);
  };
  for (const [path, content] of Object.entries(files)) write(path, content);

  const transport: Transport = {
    async exec(script, { stdin = "" } = {}) {
      const child = spawn("/bin/sh", ["-c", script.replace(SYSTEM_FOLDERS, `${root}$&`)]);
      child.stdin.on("error", () => undefined);
      (stdin instanceof Readable ? stdin : Readable.from([stdin])).pipe(child.stdin);
      const [stdout, stderr, [code]] = await Promise.all([
        text(child.stdout),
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
