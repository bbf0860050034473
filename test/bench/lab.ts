import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { List, Node } from "../../src/kube/types.js";
import { type Finished, FROM, jsonLines, mustRun, ROOT, run, say } from "./command.js";

export const LAB = join(ROOT, "test/lab/lab");
export const BASELINE = join(dirname(LAB), "baselines/ansible.yml");

/** Ansible keeps its SSH connections for a minute, so one to an earlier cluster must not be found. */
export function ansibleEnv(): NodeJS.ProcessEnv {
  const sockets = mkdtempSync(join(tmpdir(), "bench-"));
  process.once("exit", () => rmSync(sockets, { recursive: true, force: true }));
  return { ANSIBLE_PIPELINING: "1", ANSIBLE_SSH_CONTROL_PATH_DIR: sockets, LC_ALL: "C.UTF-8" };
}

export interface Shape {
  controlPlanes: number;
  workers: number;
}

export interface Probed extends Finished {
  wallSeconds: number;
  webFailed: number;
  endedAt: number;
}

/** The probe outlives its command, so the command's own end is noted. */
const NOTE_END = '"$@"; code=$?; echo "{\\"ended_ms\\": $(date +%s%3N)}" >&2; exit $code';

export function whyNoLab(): string | undefined {
  return process.getuid?.() === 0 ? undefined : "the lab needs root";
}

/** The lab's script. Each call's output is kept in one folder. */
export class Lab {
  private calls = 0;

  constructor(readonly folder: string) {}

  async up({ controlPlanes, workers }: Shape): Promise<void> {
    say(`lab up: ${controlPlanes}+${workers} nodes`);
    const shape = ["--control-planes", `${controlPlanes}`, "--workers", `${workers}`, "--version", FROM];
    await mustRun([LAB, "up", ...shape], this.output("up"));
  }

  async inventory(): Promise<string> {
    return (await mustRun([LAB, "inventory"], this.output("inventory"))).stdout.trim();
  }

  run(name: string, argv: string[], env?: NodeJS.ProcessEnv): Promise<Finished> {
    return run([LAB, "run", ...argv], this.output(name), env);
  }

  mustRun(name: string, argv: string[], env?: NodeJS.ProcessEnv): Promise<Finished> {
    return mustRun([LAB, "run", ...argv], this.output(name), env);
  }

  async kubectl(...args: string[]): Promise<string> {
    return (await this.mustRun("kubectl", ["kubectl", ...args])).stdout;
  }

  async nodes(): Promise<Node[]> {
    return (JSON.parse(await this.kubectl("get", "nodes", "-o", "json")) as List<Node>).items;
  }

  async create(name: string, items: object[]): Promise<void> {
    const file = join(this.folder, `${name}.json`);
    writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    await this.kubectl("create", "--validate=false", "-f", file);
  }

  async probe(name: string, argv: string[], env?: NodeJS.ProcessEnv): Promise<Probed> {
    const output = this.output(name);
    const finished = await run([LAB, "probe", "sh", "-c", NOTE_END, "sh", ...argv], output, env);
    // The probe's own complaints can share a line with either record.
    const records = (finished.stderr.match(/\{"(ended_ms|exit)":.*\}/g) ?? []).join("\n");
    const { wall_s, web_failed, ended_ms } = Object.assign({}, ...jsonLines<object>(records));
    if ([wall_s, web_failed, ended_ms].includes(undefined))
      throw new Error(`The probe gave no figures: see ${output}.err`);
    return { ...finished, wallSeconds: wall_s, webFailed: web_failed, endedAt: ended_ms };
  }

  async verify(version: string): Promise<boolean> {
    return (await run([LAB, "verify", version], this.output("verify"))).exit === 0;
  }

  private output(name: string): string {
    return join(this.folder, `${String(++this.calls).padStart(2, "0")}-${name}`);
  }
}
