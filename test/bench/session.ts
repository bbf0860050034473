import { messageOf } from "../../src/util/errors.js";
import { say } from "./command.js";
import { benchFake } from "./fake.js";
import { Lab } from "./lab.js";
import { timePages, timeReads } from "./reads.js";
import type { Comparison, ResultStore, Tool } from "./results.js";
import { addSlowPods, requireFresh, SHAPES, timeUpgrade } from "./upgrades.js";

export const PARTS = ["fake", "control-planes", "workers", "reads", "pages"] as const;
export type Part = (typeof PARTS)[number];

export interface SessionOptions {
  parts: readonly Part[];
  pairs: number;
  tools: readonly Tool[];
  reuse: boolean;
  kuberoll: string[];
  store: ResultStore;
}

/** Runs the parts with as few clusters as will do. One that breaks does not stop the rest; returns whether none did. */
export async function runParts({ parts, pairs, tools, reuse, kuberoll, store }: SessionOptions): Promise<boolean> {
  let isWhole = true;
  let mayReuse = reuse;
  let isUp = reuse;
  let readsAreDue = parts.includes("reads");

  async function attempt(name: string, work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      isWhole = false;
      say(`${name} BROKE: ${messageOf(error)}`);
    });
  }

  async function onAnyCluster(name: "reads" | "pages"): Promise<void> {
    const lab = new Lab(store.newFolder(name));
    if (!isUp) await lab.up(SHAPES.workers);
    isUp = true;
    const measured = await (name === "reads" ? timeReads : timePages)(lab, kuberoll);
    store.update(() => ({ [name]: measured }));
  }

  async function upgrade(comparison: Comparison, tool: Tool): Promise<void> {
    const lab = new Lab(store.newFolder(`${comparison}-${tool}`));
    const reuses = mayReuse;
    [mayReuse, isUp] = [false, false];
    await (reuses ? requireFresh(lab, SHAPES[comparison]) : lab.up(SHAPES[comparison]));
    if (comparison === "workers") {
      isUp = true;
      await addSlowPods(lab);
      if (readsAreDue) await attempt("reads", () => onAnyCluster("reads"));
      readsAreDue = false;
    }
    const run = await timeUpgrade(lab, comparison, tool, kuberoll);
    store.update(({ upgrades }) => ({ upgrades: [...upgrades, run] }));
    isUp ||= reuse;
  }

  if (parts.includes("fake")) await attempt("fake", () => benchFake(kuberoll, store));
  for (const comparison of ["control-planes", "workers"] as const) {
    for (let pair = 0; parts.includes(comparison) && pair < pairs; pair++)
      for (const tool of tools) await attempt(`${comparison}, ${tool}`, () => upgrade(comparison, tool));
  }
  if (readsAreDue) await attempt("reads", () => onAnyCluster("reads"));
  // Last, because its pods would weigh on anything after it.
  if (parts.includes("pages")) await attempt("pages", () => onAnyCluster("pages"));
  return isWhole;
}
