import { parseArgs } from "node:util";
import { describeFailure, simulateSeed } from "./simulation.js";
import { sweep } from "./sweep.js";

const USAGE = "Usage: npm run simulate -- [--seeds COUNT] [--from FIRST] [--until RULE] | --seed SEED | --sweep";

function refuse(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readOptions() {
  const text = { type: "string" } as const;
  try {
    return parseArgs({ options: { seeds: text, from: text, seed: text, until: text, sweep: { type: "boolean" } } })
      .values;
  } catch (error) {
    return refuse((error as Error).message);
  }
}

function count(flag: string, text: string): number {
  return /^[1-9]\d*$/.test(text) ? Number(text) : refuse(`--${flag} takes a whole number from 1, not "${text}".`);
}

/** With `until`, it stops at the first violation of that rule and passes over the others. */
async function runSeeds(first: number, seeds: number, replays: boolean, until?: string): Promise<number> {
  const struck: Record<string, number> = {};
  let commands = 0;
  let failures = 0;
  for (let seed = first; seed < first + seeds; seed++) {
    const result = await simulateSeed(seed, replays ? console.log : undefined);
    commands += result.commands;
    for (const kind of result.struck) struck[kind] = (struck[kind] ?? 0) + 1;
    if ((seed - first + 1) % 1000 === 0) console.error(`${seed - first + 1} seeds done`);
    if (!result.violation || (until && result.violation.rule !== until)) continue;
    console.log(describeFailure(seed, result.violation));
    failures++;
    if (until) return failures;
  }
  const { user, system } = process.cpuUsage();
  const faults = Object.entries(struck).map(([kind, times]) => `${kind} ${times}`);
  console.log(`Faults that struck: ${faults.sort().join(", ")}`);
  console.log(
    `${seeds} seeds, ${commands} commands, ${failures} violations, ${Math.round((user + system) / 1e6)} s of CPU`,
  );
  return failures;
}

const { seeds = "300", from = "1", seed, until, sweep: sweeps } = readOptions();
// A host that is away makes thousands of errors, and their stacks are dear.
if (!seed) Error.stackTraceLimit = 0;
const failures = sweeps
  ? await sweep(console.log)
  : seed
    ? await runSeeds(count("seed", seed), 1, true)
    : await runSeeds(count("from", from), count("seeds", seeds), false, until);
process.exitCode = failures > 0 ? 1 : 0;
