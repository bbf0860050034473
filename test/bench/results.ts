import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Movements } from "./observer.js";
import type { Timing } from "./timing.js";

export const TOOLS = ["ansible", "kuberoll"] as const;
export type Tool = (typeof TOOLS)[number];
export type Comparison = "control-planes" | "workers";

export interface Usage {
  nodes: number;
  wallSeconds: number;
  cpuSeconds: number;
  peakBytes: number;
  apiRequests: number;
}

/** One command on the fake, at a size and at a tenth of it. */
export interface Scaling {
  name: string;
  most: { seconds: number; bytes?: number };
  small: Usage;
  large: Usage;
}

export interface UpgradeRun {
  comparison: Comparison;
  tool: Tool;
  directory: string;
  exit: number;
  verified: boolean;
  wallSeconds: number;
  webFailed: number;
  movements?: Movements;
  timing?: Timing;
}

export interface Results {
  fake?: Scaling[];
  /** Oldest first. */
  upgrades: UpgradeRun[];
  reads?: { nodes: number; seconds: Record<"setup" | "status" | "plan", number[]> };
  pages?: { extraPods: number; target: string; exit: number; seconds: number; podLists: number };
}

/** A folder with every run's output, and `results.json`, which grows from one invocation to the next. */
export class ResultStore {
  readonly file: string;

  constructor(readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    this.file = join(directory, "results.json");
  }

  read(): Results {
    return existsSync(this.file) ? JSON.parse(readFileSync(this.file, "utf8")) : { upgrades: [] };
  }

  update(change: (results: Results) => Partial<Results>): void {
    const results = this.read();
    writeFileSync(this.file, `${JSON.stringify({ ...results, ...change(results) }, undefined, 2)}\n`);
  }

  newFolder(name: string): string {
    const folder = join(this.directory, `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${name}`);
    mkdirSync(folder, { recursive: true });
    return folder;
  }
}
