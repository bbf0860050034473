import { accessSync, closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { InputError } from "../../util/errors.js";
import { decodeSourceText, MAX_FILE_BYTES } from "../../util/read-text.js";

const TIME_LIMIT_SECONDS = 300;
const NOT_FOUND = 127;

export interface Surroundings {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

/** Some file systems mark every file executable, so a program must also begin like one. */
export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    if (!statSync(path).isFile()) return false;
    const start = Buffer.alloc(4);
    const descriptor = openSync(path, "r");
    readSync(descriptor, start);
    closeSync(descriptor);
    // `#!`, ELF, and Mach-O thin or universal.
    return /^(?:2321|7f454c46|cffaedfe|cafebabe)/.test(start.toString("hex"));
  } catch {
    return false;
  }
}

/** Runs a program on the admin host and gives what it printed. */
export async function outputOf(argv: readonly string[], { cwd, env }: Surroundings, fix?: string): Promise<string> {
  const { $ } = await import("zx");
  const command = argv.join(" ");
  const running = $({
    cwd,
    env,
    nothrow: true,
    quiet: true,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIME_LIMIT_SECONDS * 1000,
  })`exec ${argv}`.run();
  let printed = 0;
  running.stdout.on("data", (chunk: Buffer) => {
    printed += chunk.length;
    if (printed > MAX_FILE_BYTES) running.stdout.destroy();
  });
  const { exitCode, signal, stdout, stderr } = await running;
  if (printed > MAX_FILE_BYTES) {
    throw new InputError(`${command}: printed more than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB`);
  }
  if (exitCode === 0) return decodeSourceText(Buffer.from(stdout), command);
  let reason = exitCode === NOT_FOUND ? "was not found, or needs a program that was not" : `exited with ${exitCode}`;
  if (signal) reason = `was stopped by ${signal} (the time limit is ${TIME_LIMIT_SECONDS} s)`;
  throw new InputError(`${command}: ${reason}`, { details: stderr.split("\n").filter(Boolean).slice(-10), fix });
}
