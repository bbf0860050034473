import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { lastLines } from "../../src/util/text.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const FROM = "1.32.3";
export const TO = "1.33.4";

export interface Finished {
  exit: number;
  seconds: number;
  stdout: string;
  stderr: string;
}

/** Runs a command with its output in `NAME.out` and `NAME.err`. */
export async function run(argv: string[], name: string, env: NodeJS.ProcessEnv = {}): Promise<Finished> {
  const [program = "", ...args] = argv;
  const files = [openSync(`${name}.out`, "w"), openSync(`${name}.err`, "w")];
  const began = performance.now();
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, ...env }, stdio: ["ignore", ...files] });
  const [code] = await once(child, "exit").finally(() => files.map((file) => closeSync(file)));
  const seconds = (performance.now() - began) / 1000;
  const [stdout, stderr] = [readFileSync(`${name}.out`, "utf8"), readFileSync(`${name}.err`, "utf8")];
  return { exit: code ?? 128, seconds, stdout, stderr };
}

export async function mustRun(argv: string[], name: string, env?: NodeJS.ProcessEnv): Promise<Finished> {
  const finished = await run(argv, name, env);
  if (finished.exit === 0) return finished;
  const tail = lastLines(`${finished.stdout}\n${finished.stderr}`, 10).map((line) => line.slice(0, 300));
  throw new Error([`${argv.join(" ")} exited with ${finished.exit} (see ${name}.out and .err)`, ...tail].join("\n  "));
}

/** The CLI that $KUBEROLL_BIN names, or else this checkout's, freshly built. */
export async function kuberollCommand(directory: string): Promise<string[]> {
  const named = process.env.KUBEROLL_BIN;
  if (named)
    return named.endsWith(".js") ? [process.execPath, resolve(named)] : [named.includes("/") ? resolve(named) : named];
  await mustRun(["npm", "run", "build"], join(directory, "build"));
  return [process.execPath, join(ROOT, "dist/cli/main.js")];
}

/** A killed command can leave half a line, which is dropped with any other text. */
export function jsonLines<T>(text: string): T[] {
  return text.split("\n").flatMap((line) => {
    try {
      return line.startsWith("{") ? [JSON.parse(line) as T] : [];
    } catch {
      return [];
    }
  });
}

export function say(text: string): void {
  console.error(`${new Date().toISOString().slice(11, 19)} ${text}`);
}
