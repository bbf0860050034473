import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { allSteps } from "../src/steps/index.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const LAYERS = ["util", "ansible", "kube", "host", "survey", "checks", "steps", "plan", "run", "app", "cli"];
const FOLDERS = [...LAYERS, "drivers"];

function mayImport(from, to) {
  if (to === "drivers") return from === "app";
  return LAYERS.indexOf(to) < LAYERS.indexOf(from === "drivers" ? "survey" : from);
}

/** Of files that each import one thing, the names of those that the project's lint refuses. */
function refusedAmong(imports: Record<string, string>) {
  const project = mkdtempSync(join(tmpdir(), "kuberoll-lint-"));
  onTestFinished(() => rmSync(project, { recursive: true }));
  cpSync(join(ROOT, "biome.json"), join(project, "biome.json"));
  for (const folder of FOLDERS) mkdirSync(join(project, "src", folder), { recursive: true });
  for (const [name, source] of Object.entries(imports))
    writeFileSync(join(project, "src", `${name}.ts`), `import type { A } from "${source}";\n\nexport type B = A;\n`);
  const flags = ["lint", "--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(join(ROOT, "node_modules/.bin/biome"), flags, { cwd: project, encoding: "utf8" });
  return [...stdout.matchAll(/^::error .*noRestrictedImports,file=.*src\/(.+?)\.ts/gm)].map(([, name]) => name).sort();
}

it("has no folder outside the layers", () => {
  expect(readdirSync(join(ROOT, "src")).sort()).toEqual([...FOLDERS, "index.ts"].sort());
});

it("lints every import that points up, and no other", () => {
  const pairs = FOLDERS.flatMap((from) => FOLDERS.filter((to) => to !== from).map((to) => [from, to]));
  const imports = Object.fromEntries(pairs.map(([from, to]) => [`${from}/${to}`, `../${to}/deep/a.js`]));
  const upward = pairs.filter(([from, to]) => !mayImport(from, to)).map((pair) => pair.join("/"));
  expect(refusedAmong(imports)).toEqual(upward.sort());
});

it("lints real I/O in the engine", () => {
  const imports = { "plan/a": "node:fs", "checks/a": "node:fs/promises", "run/a": "node:net", "app/a": "node:fs" };
  expect(refusedAmong(imports)).toEqual(["checks/a", "plan/a", "run/a"]);
});

it("names no built-in step outside steps/", () => {
  // These are also kinds of job, or Kubernetes' words.
  const isHomonym = (name) => ["command", "copy", "pause", "reboot", "service", "shell", "stage"].includes(name);
  const named = (line) =>
    !/\.o(n|ff)\("drain"/.test(line) &&
    [...allSteps.keys()].some((name) => line.includes(`"${name}"`) && (!isHomonym(name) || /\bstep\b/.test(line)));
  const found = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts") && !file.startsWith("steps/"))
    .flatMap((file) =>
      readFileSync(join(ROOT, "src", file), "utf8")
        .split("\n")
        .filter(named)
        .map((line) => `${file}: ${line}`),
    );
  expect(found).toEqual([]);
});
