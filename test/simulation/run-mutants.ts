import { runBundled } from "./bundle.js";
import { MUTANTS } from "./mutants.js";

const MOST_SEEDS = "3000";

const rules = process.argv.slice(2);
const unknown = rules.find((name) => !MUTANTS.some(({ rule }) => rule === name));
if (unknown) {
  console.error(`No mutant breaks a rule named "${unknown}". The rules are listed in test/simulation/README.md.`);
  process.exit(2);
}

for (const { rule, fault, edits } of MUTANTS.filter((mutant) => rules.length === 0 || rules.includes(mutant.rule))) {
  const { stdout, stderr } = await runBundled(["--seeds", MOST_SEEDS, "--until", rule], "pipe", edits);
  const caught = stdout.match(/^seed \d+ breaks .*/)?.[0];
  console.log(caught ? `caught    ${fault}: ${caught}` : `SURVIVED  ${fault} ${stderr}`);
  if (!caught) process.exitCode = 1;
}
