import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { messageOf } from "../../util/errors.js";
import { sh } from "../../util/shell.js";
import { signalGroup } from "../process-group.js";
import { type Channel, ignore } from "./channel.js";

export interface LocalProcess extends Channel {
  readonly exitCode: Promise<number | null>;
}

// Its input ends however kuberoll does, even by SIGKILL. The last line names the groups that are still running.
const REAPER = `while read -r line; do groups=$line; done; for group in $groups; do kill -s TERM -- "-$group"; done`;

/** Local programs, each in a session of its own so that the terminal's Ctrl-C does not reach it. */
export class Processes {
  private readonly running = new Set<number>();
  private reaper: Promise<Writable> | undefined;
  private isClosed = false;

  constructor(readonly env: NodeJS.ProcessEnv) {}

  async start(argv: readonly string[], extraEnv: NodeJS.ProcessEnv = {}): Promise<LocalProcess> {
    if (this.isClosed) throw new Error("the connections are closed");
    this.reaper ??= startReaper();
    const reaper = await this.reaper;
    // zx keeps all of descriptors 1 and 2 in memory, so output takes a way round it.
    const child = await launch(sh`exec ${argv} >&3 2>&4 3>&- 4>&-`, { ...this.env, ...extraEnv }, 2);
    const { pid = 0 } = child;
    const [stdin, , , stdout, stderr] = child.stdio as unknown as [Writable, null, null, Readable, Readable];
    for (const stream of [stdin, stdout, stderr]) stream.on("error", ignore);

    const tellReaper = (): void => {
      if (reaper.writable) reaper.write(`${[...this.running].join(" ")}\n`);
    };
    this.running.add(pid);
    tellReaper();
    const exitCode = new Promise<number | null>((resolve) => child.once("close", resolve));
    void exitCode.then(() => {
      this.running.delete(pid);
      tellReaper();
    });

    const release = (): void => {
      for (const stream of [stdin, stdout, stderr]) stream.destroy();
      child.unref();
    };
    const abandon = (): void => {
      if (this.running.has(pid)) signalGroup(pid, "SIGTERM");
      release();
    };
    if (this.isClosed) abandon();
    return { stdin, stdout, stderr, exitCode, ended: exitCode.then(() => undefined), release, abandon };
  }

  /** Runs a short program to its end. */
  async run(argv: readonly string[]): Promise<{ code: number | null; stdout: string; stderr: string }> {
    const child = await this.start(argv);
    child.stdin.end();
    const [code, stdout, stderr] = await Promise.all([child.exitCode, text(child.stdout), text(child.stderr)]);
    return { code, stdout, stderr };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    (await this.reaper)?.end();
  }
}

async function launch(script: string, env: NodeJS.ProcessEnv, extraPipes: number): Promise<ChildProcess> {
  const { $ } = await import("zx/core");
  const { child } = $({
    shell: "/bin/sh",
    prefix: "",
    postfix: "",
    quote: (finished: string) => finished,
    env,
    detached: true,
    nothrow: true,
    quiet: true,
    stdio: ["pipe", "ignore", "ignore", ...Array<"pipe">(extraPipes).fill("pipe")],
  })`${script}`;
  if (child === undefined) throw new Error("cannot start /bin/sh");
  if (child.pid === undefined) throw new Error(`cannot start /bin/sh: ${messageOf((await once(child, "error"))[0])}`);
  return child;
}

async function startReaper(): Promise<Writable> {
  const child = await launch(REAPER, {}, 0);
  const input = child.stdin as Socket;
  child.unref();
  return input.on("error", ignore).unref();
}
