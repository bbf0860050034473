import { spawn, spawnSync } from "node:child_process";
import { fstatSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import type { Backend, Prompter } from "../host/backend.js";
import type { Clock } from "../util/clock.js";
import { InputError, InterruptedError } from "../util/errors.js";
import { printable } from "../util/text.js";
import type { AccessOptions, RunOptions } from "./options.js";
import { jsonLine } from "./view/outlet.js";
import { type OutputStream, type Style, styleFor } from "./view/style.js";

/** The process around a command. Tests and embedding programs bring their own. */
export interface Terminal {
  stdin: NodeJS.ReadableStream & { isTTY?: boolean; setRawMode?(isRaw: boolean): unknown };
  stdout: OutputStream;
  stderr: OutputStream;
  env: NodeJS.ProcessEnv;
  /** Calls back on Ctrl-C, SIGTERM and SIGHUP, until the returned function is called. */
  onSignal(listener: (signal: string) => void): () => void;
  /** Calls back when the pipe on stdout is closed, though nothing is written to it. The same way to stop. */
  onLostReader?(listener: () => void): () => void;
  /** False for a shell's background job, which the system would stop if it read the keyboard. */
  isInForeground?(): boolean;
  exit(code: number): void;
  backends?: readonly Backend[];
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Node learns of a closed pipe only by writing. GNU tail polls for it, and then dies of SIGPIPE; any other just fails. */
function onLostReader(listener: () => void): () => void {
  if (!fstatSync(1).isFIFO()) return () => {};
  const tail = spawn("tail", ["-f", `--pid=${process.pid}`, "/dev/null"], { stdio: ["ignore", "inherit", "ignore"] });
  tail.on("error", () => {}).on("exit", (_code, signal) => signal === "SIGPIPE" && listener());
  return () => void tail.kill();
}

function isInForeground(): boolean {
  let own: string | undefined;
  let foreground: string | undefined;
  if (process.platform === "linux") {
    const stat = readFileSync("/proc/self/stat", "utf8");
    [, , own, , , foreground] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  } else {
    const { stdout } = spawnSync("ps", ["-o", "pgid=", "-o", "tpgid=", "-p", String(process.pid)]);
    [own, foreground] = String(stdout).trim().split(/\s+/);
  }
  // With no controlling terminal there is no job control.
  return own === foreground || Number(foreground) <= 0;
}

export function processTerminal(): Terminal {
  return {
    get stdin() {
      return process.stdin;
    },
    stdout: process.stdout,
    stderr: process.stderr,
    env: process.env,
    onSignal(listener) {
      for (const signal of STOP_SIGNALS) process.on(signal, listener);
      return () => {
        for (const signal of STOP_SIGNALS) process.off(signal, listener);
      };
    },
    onLostReader,
    isInForeground,
    exit: (code) => process.exit(code),
  };
}

export function print(stream: OutputStream, text: string): void {
  stream.write(text.endsWith("\n") ? text : `${text}\n`);
}

/** What a command was asked for: as JSON, or in words. */
export function printResult<T>(
  { stdout, env }: Terminal,
  options: AccessOptions,
  result: T,
  format: (result: T, style: Style, options: AccessOptions) => string,
): void {
  print(stdout, options.json ? jsonLine(result) : format(result, styleFor(stdout, env), options));
}

/** Asks on the terminal, one question at a time. */
export class Questions implements Prompter {
  /** Set while a view has the screen, to take it back for a question. */
  around: <T>(work: () => Promise<T>) => Promise<T> = (work) => work();
  /** Stops a fake cluster's time, which would race on while a person thinks. */
  holdTime: Clock["hold"];
  private queue: Promise<unknown> = Promise.resolve();
  private giveUp: (() => void) | undefined;

  constructor(private readonly terminal: Terminal) {}

  /** Ctrl-C and the end of input count as no. */
  async confirm(question: string): Promise<boolean> {
    return /^y(es)?$/i.test((await this.ask(`${question} [y/N] `, true))?.trim() ?? "");
  }

  async secret(question: string): Promise<string> {
    const answer = await this.ask(/[:?]\s*$/.test(question) ? `${question.trimEnd()} ` : `${question}: `, false);
    if (answer === undefined) throw new InterruptedError("Interrupted at a prompt");
    return answer;
  }

  /** Ends the open question, unanswered. */
  cancel(): void {
    this.giveUp?.();
  }

  private ask(prompt: string, echoes: boolean): Promise<string | undefined> {
    const answer = this.queue.then(() => this.around(() => this.readLine(printable(prompt), echoes)));
    this.queue = answer.catch(() => {});
    return answer.finally(this.holdTime?.());
  }

  private readLine(prompt: string, echoes: boolean): Promise<string | undefined> {
    const { stdin, stderr } = this.terminal;
    const output = echoes ? stderr : new Writable({ write: (_chunk, _encoding, done) => done() });
    const reader = createInterface({ input: stdin, output, terminal: true });
    if (!echoes) stderr.write(prompt);
    return new Promise((resolve) => {
      let answer: string | undefined;
      this.giveUp = () => reader.close();
      reader.on("SIGINT", this.giveUp);
      reader.on("close", () => {
        this.giveUp = undefined;
        if (!echoes || answer === undefined) stderr.write("\n");
        resolve(answer);
      });
      reader.question(prompt, (line) => {
        answer = line;
        reader.close();
      });
    });
  }
}

export async function isApproved(
  { yes }: RunOptions,
  questions: Questions | undefined,
  question: string,
): Promise<boolean> {
  if (yes) return true;
  if (questions) return questions.confirm(question);
  throw new InputError("There is no terminal to ask, so nothing was changed", {
    fix: "Add --yes to go ahead without being asked.",
  });
}
