import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Argument, Command, Option } from "commander";
import { messageOf } from "../../src/util/errors.js";
import { kuberollCommand, ROOT, say } from "./command.js";
import { figuresOf } from "./figures.js";
import { whyNoLab } from "./lab.js";
import { formatReport } from "./report.js";
import { ResultStore, TOOLS, type Tool } from "./results.js";
import { PARTS, type Part, runParts } from "./session.js";

interface Options {
  pairs: string;
  only?: Tool;
  reuse?: boolean;
  results: string;
  json?: boolean;
}

function partsToRun(named: (Part | "report")[]): readonly Part[] {
  const obstacle = whyNoLab();
  if (named.length === 0 && obstacle) say(`Only the fake is measured, because ${obstacle}`);
  if (named.length === 0) return obstacle ? ["fake"] : PARTS;
  const parts = named.filter((part) => part !== "report");
  if (obstacle && parts.some((part) => part !== "fake")) throw new Error(obstacle);
  return parts;
}

async function bench(named: (Part | "report")[], options: Options): Promise<void> {
  if (!/^[1-9]\d*$/.test(options.pairs)) throw new Error("--pairs takes a whole number from 1");
  const parts = partsToRun(named);
  const store = new ResultStore(resolve(options.results));
  const isWhole =
    parts.length === 0 ||
    (await runParts({
      parts,
      pairs: Number(options.pairs),
      tools: options.only ? [options.only] : TOOLS,
      reuse: options.reuse === true,
      kuberoll: await kuberollCommand(store.directory),
      store,
    }));
  const results = store.read();
  const figures = figuresOf(results);
  const json = JSON.stringify(figures, undefined, 2);
  writeFileSync(join(store.directory, "figures.json"), `${json}\n`);
  console.log(options.json ? json : `${formatReport(results)}\n\nResults: ${store.file}`);
  if (!isWhole || figures.some(({ verdict }) => verdict === "MISSED")) process.exitCode = 1;
}

process.setMaxListeners(0);
// Leaving through exit() lets the watches be stopped.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

await new Command("npm run bench --")
  .addArgument(new Argument("[parts...]", "what to measure (default: all that can run)").choices([...PARTS, "report"]))
  .option("--pairs <n>", "runs of each tool, in each comparison", "1")
  .addOption(new Option("--only <tool>", "run one side of the upgrade comparisons").choices(TOOLS))
  .option("--reuse", "begin with the lab cluster that is up")
  .option("--results <dir>", "where output and results are kept", join(ROOT, "bench-results"))
  .option("--json", "print the figures as JSON")
  .action(bench)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(`bench: ${messageOf(error)}`);
    process.exitCode = 2;
  });
