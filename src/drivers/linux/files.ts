import { posix } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { type HostFile, STATE_DIR } from "../../host/facts.js";
import type { Host } from "../../host/types.js";
import { ask, checked, failure, type Remote, run, script } from "./remote.js";

export async function readFiles(remote: Remote, paths: readonly string[]): Promise<HostFile[]> {
  return (await ask(remote, `read ${paths.join(", ")}`, script("read-files", ...paths))).files("file");
}

export async function readFolder(remote: Remote, path: string): Promise<HostFile[]> {
  return (await ask(remote, `read ${path}`, script("read-folder", path.replace(/\/+$/, "")))).files("file");
}

export async function freeBytes(remote: Remote, path: string): Promise<number> {
  const output = await run(remote, `measure the free space at ${path}`, script("free-bytes", posix.resolve("/", path)));
  const [blocks = 0, blockBytes = 0] = output.split(" ").map(Number);
  return blocks * blockBytes;
}

export async function writeFile(
  remote: Remote,
  ...[path, content, options]: Parameters<Host["writeFile"]>
): Promise<void> {
  const { mode = "", owner = "", group = "" } = options ?? {};
  const stdin = Buffer.from(content);
  const write = script("write-file", posix.resolve("/", path), stdin.length, mode, owner, group);
  await run(remote, `write ${path}`, write, { stdin });
}

export async function pushBinary(
  remote: Remote,
  ...[version, name, content]: Parameters<Host["pushBinary"]>
): Promise<void> {
  const file = [`${STATE_DIR}/stage/${checked("version", version)}/pushed`, checked("binary", name)];
  let length = 0;
  async function* counted(): AsyncIterable<Uint8Array> {
    for await (const chunk of content) {
      length += chunk.length;
      yield chunk;
    }
  }
  const stdin = Readable.from(counted());
  await run(remote, `receive ${name}`, script("receive-binary", ...file), { stdin, timeoutMs: undefined });
  await run(remote, `receive ${name}`, script("receive-binary", ...file, length));
}

export async function pruneEtcdCopies(remote: Remote): Promise<{ path: string; bytes: number }[]> {
  const output = await run(remote, "remove older copies of etcd's data", script("prune-etcd-copies"));
  return [...output.matchAll(/^(\d+) (\/.+)$/gm)].map(([, kib, path = ""]) => ({ path, bytes: Number(kib) * 1024 }));
}

export async function* configArchive(remote: Remote): AsyncIterable<Uint8Array> {
  const stdout = new PassThrough();
  remote.transport.exec(script("config-archive"), { stdout }).then(
    // tar exits with 1 when a file changed as it was read, which leaves a whole archive.
    ({ code, stderr }) =>
      code > 1 ? stdout.destroy(failure(remote, "archive /etc/kubernetes", stderr)) : stdout.end(),
    (error: Error) => stdout.destroy(error),
  );
  yield* stdout;
}
