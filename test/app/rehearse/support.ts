import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { runCli } from "../../../src/cli/program.js";
import { createFakeWorld, fakeHosts } from "../../../src/drivers/fake/index.js";

export const TO = ["--to", "1.33.4"];

/** A fake cluster that plays the real one, and the command line pointed at it. */
export function cluster(spec = {}, vars = {}, children = {}) {
  const dir = mkdtempSync(join(tmpdir(), "kuberoll-rehearse-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const hosts = spec.hosts ?? fakeHosts(1, 2);
  const world = createFakeWorld({ ...spec, hosts });
  const inventory = join(dir, "inventory.yml");
  function setInventory(allVars, names = hosts.map(({ name }) => name)) {
    const listed = Object.fromEntries(names.map((name) => [name, {}]));
    const all = { hosts: listed, vars: { ansible_connection: "fake", ...allVars }, children };
    writeFileSync(inventory, stringify({ all }));
  }
  setInventory(vars);

  async function bare(...args) {
    const text = { stdout: "", stderr: "" };
    const stream = (name) => new PassThrough().on("data", (chunk) => (text[name] += chunk));
    const code = await runCli(args, {
      stdin: new PassThrough(),
      stdout: stream("stdout"),
      stderr: stream("stderr"),
      env: { HOME: dir },
      onSignal: () => () => {},
      exit() {},
      backends: [world.backend()],
    });
    const events = args.includes("--json")
      ? text.stdout
          .split("\n")
          .filter(Boolean)
          .map((line) => JSON.parse(line))
      : [];
    return { code, ...text, events, last: events.at(-1) };
  }
  const run = (...args) => bare(...args, "-i", inventory);
  return {
    world,
    dir,
    file: join(dir, "plan.json"),
    setInventory,
    bare,
    run,
    rehearse: (...args) => run("rehearse", ...TO, "--json", ...args),
    upgrade: (...args) => run("upgrade", ...TO, "--json", "--yes", ...args),
    async blockers(...args) {
      const { findings } = JSON.parse((await run("plan", ...TO, "--json", ...args)).stdout);
      return [...new Set(findings.filter(({ severity }) => severity === "blocker").map(({ id }) => id))];
    },
  };
}

export function stepsOf({ events }) {
  return events
    .filter(({ type }) => type === "step-started")
    .map(({ host, step, hook }) => [host, step, hook].join(" ").trim());
}
