import { randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { access, mkdtemp, open, rename, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { hostname, tmpdir, userInfo } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { type AdminHost, type LocalCommand, TIMED_OUT } from "../../host/backend.js";
import { SECOND } from "../../util/duration.js";
import { InputError, KuberollError, messageOf } from "../../util/errors.js";
import { makeFolder } from "../../util/own-files.js";
import { quote } from "../../util/shell.js";
import { stoppingAfter } from "../process-group.js";
import { actingFor } from "./acting-for.js";

const CONNECT_TIMEOUT_MS = 5 * SECOND;

export const systemAdminHost: AdminHost = {
  get identity(): string {
    return `${userName()}@${hostname()}`;
  },
  get actingFor(): AdminHost["actingFor"] {
    return actingFor(userName(), process.env);
  },
  uniqueId,
  readFile,
  exists: (path) =>
    access(path).then(
      () => true,
      () => false,
    ),
  saveFile,
  readSnapshot: async (path, prefix) => (await import("./snapshot.js")).readSnapshot(path, prefix),
  run,
  runAnsible: async (call) => (await import("./ansible.js")).runAnsible(call),
  http: async (request) => (await import("./http.js")).http(request),
  canConnect,
};

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // In a container, the user often has no entry in /etc/passwd.
    return process.env.USER ?? `uid-${process.getuid?.()}`;
  }
}

function uniqueId(): string {
  return randomBytes(8).toString("hex");
}

async function* readFile(path: string): AsyncIterable<Uint8Array> {
  try {
    yield* createReadStream(path);
  } catch (cause) {
    throw new InputError(`${path}: cannot be read: ${messageOf(cause)}`, {
      fix: "Check the path and its permissions.",
      cause,
    });
  }
}

async function saveFile(path: string, content: AsyncIterable<Uint8Array>): Promise<string> {
  const target = resolve(path);
  const partial = join(dirname(target), `.${basename(target)}.${uniqueId()}`);
  try {
    makeFolder(dirname(target));
    const file = await open(partial, "wx", 0o600);
    try {
      await writeFile(file, content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(partial, target);
    return target;
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => undefined);
    if (!(cause instanceof Error && "syscall" in cause)) throw cause;
    throw new KuberollError(`${target}: cannot be written: ${cause.message}`, {
      fix: "Check the folder's permissions and free space.",
      cause,
    });
  }
}

async function run({ script, environment, directory, timeoutMs }: LocalCommand): ReturnType<AdminHost["run"]> {
  const { $ } = await import("zx/core");
  const folder = await mkdtemp(join(tmpdir(), "kuberoll-"));
  try {
    // The script may hold secrets, so it is a private file and not an argument.
    const file = join(folder, "script");
    await writeFile(file, script, { mode: 0o600 });
    // A process group of its own keeps the terminal's Ctrl-C away, and lets a timeout reach its children.
    const running = $({
      shell: "/bin/sh",
      prefix: "",
      quote,
      env: { ...process.env, ...environment },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
      nothrow: true,
      quiet: true,
    })`cd -- ${directory ?? "."} && exec /bin/sh ${file}`.run();
    const { value, hasTimedOut } = await stoppingAfter(timeoutMs, () => running.child?.pid, running);
    const { exitCode, stdout, stderr } = value;
    return { code: hasTimedOut ? TIMED_OUT : (exitCode ?? 1), stdout, stderr };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function canConnect(address: string, port: number): Promise<boolean> {
  return new Promise((answer) => {
    const socket = connect({ host: address, port, timeout: CONNECT_TIMEOUT_MS });
    const finish = (isConnected: boolean) => (): void => {
      socket.destroy();
      answer(isConnected);
    };
    socket.once("connect", finish(true)).once("timeout", finish(false)).on("error", finish(false));
  });
}
