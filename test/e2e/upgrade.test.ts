import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loadInventory, openSite, surveyCluster } from "../../src/index.js";

// These upgrade the cluster that $KUBEROLL_E2E_INVENTORY names, for real, through the built command.
const source = process.env.KUBEROLL_E2E_INVENTORY;
const target = process.env.KUBEROLL_E2E_TO ?? "1.33.4";
const cli = new URL("../../dist/cli/main.js", import.meta.url).pathname;
const scratch = mkdtempSync(join(tmpdir(), "kuberoll-e2e-"));
// Real hosts ignore it, and a fake cluster needs it to last from one command to the next.
const extraVars = [`fake_state=${join(scratch, "fake.json")}`, "fake_speed=0"];

function kuberoll(...args) {
  const { KUBECONFIG: _, ...env } = process.env;
  const flags = ["-i", source, ...extraVars.flatMap((pair) => ["-e", pair]), "--json"];
  const child = spawn(process.execPath, [cli, ...args, ...flags], { env: { ...env, XDG_STATE_HOME: scratch } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (output[name] += chunk));
  return new Promise((resolve) =>
    child.on("close", (code) => {
      const lines = output.stdout.split("\n").filter(Boolean);
      resolve({ code, stderr: output.stderr, json: lines.map((line) => JSON.parse(line)) });
    }),
  );
}

/** Everything that only a change by kuberoll would alter. */
async function fingerprint() {
  const site = await openSite(await loadInventory({ sources: [source], extraVars }));
  try {
    const { members, cluster, epoch } = await surveyCluster(site);
    const hosts = await Promise.all(
      members.map(async ({ name, facts, node }) => ({
        versions: facts.node.versions,
        install: facts.node.install,
        manifests: facts.node.manifests,
        hasState: await site.host(name).exists("/var/lib/kuberoll"),
        spec: node.spec,
        annotations: node.metadata.annotations,
      })),
    );
    return { hosts, epoch, pods: cluster.value.pods.map(({ metadata }) => metadata.uid).sort() };
  } finally {
    await site.close();
  }
}

afterAll(() => rmSync(scratch, { recursive: true }));

describe(`an upgrade to ${target}`, () => {
  let before;
  let events;

  beforeAll(async () => {
    before = await fingerprint();
  });

  test("is planned without a blocker and without a change", async () => {
    const { code, json, stderr } = await kuberoll("plan", "--to", target);
    expect(
      json[0]?.findings.filter(({ severity }) => severity === "blocker"),
      stderr,
    ).toEqual([]);
    expect(code).toBe(0);
    expect(json[0].path.at(-1)).toBe(target);
    expect(json[0].steps).not.toEqual([]);
    expect(await fingerprint()).toEqual(before);
  });

  test("does not start unasked", async () => {
    expect((await kuberoll("upgrade", "--to", target)).code).toBe(2);
    expect(await fingerprint()).toEqual(before);
  });

  test("succeeds", async () => {
    const { code, json, stderr } = await kuberoll("upgrade", "--to", target, "--yes", "--reason", "An end-to-end test");
    events = json;
    expect(code, stderr).toBe(0);
    expect(events.at(-1)).toMatchObject({ type: "run-finished", summary: { outcome: "done", leftBehind: [] } });
  });

  test("has every node Ready at the target, with its holds, cordons and taints as they were", async () => {
    const [{ nodes }] = (await kuberoll("status")).json;
    for (const node of nodes) expect(node).toMatchObject({ kubelet: target, ready: true });
    const after = await fingerprint();
    const leftAlone = ({ install, spec }) => ({ held: install.held, spec });
    expect(after.hosts.map(leftAlone)).toEqual(before.hosts.map(leftAlone));
    expect(JSON.stringify(after.hosts.map(({ annotations }) => annotations))).not.toContain("kuberoll.io");
  });

  test("is in the cluster's history, with who ran it, why, and its backups", async () => {
    const { code, json, stderr } = await kuberoll("history");
    expect(code, stderr).toBe(0);
    const { run, origin } = events.find(({ type }) => type === "run-started");
    const attempt = {
      ...origin,
      reason: "An end-to-end test",
      outcome: "done",
      backups: events.at(-1).summary.backups,
    };
    expect(json[0].runs.at(-1)).toMatchObject({ run, playbook: "upgrade", outcome: "done", attempts: [attempt] });
    const commands = events.flatMap(({ type, commands }) => (type === "action" && commands) || []);
    expect(commands).toContainEqual(expect.stringContaining(`kubeadm upgrade apply v${target}`));
  });

  test("never had two nodes out at once", () => {
    const steps = events.filter(({ type, step }) => type === "step-started" && /^(un)?cordon$/.test(step));
    const cordons = steps.filter(({ step }) => step === "cordon");
    expect(steps.map(({ step, host }) => `${step} ${host}`)).toEqual(
      cordons.flatMap(({ host }) => [`cordon ${host}`, `uncordon ${host}`]),
    );
  });

  test("left a private etcd snapshot whose checksum holds", ({ skip }) => {
    const { path } = events.find(({ type, kind }) => type === "backup" && kind === "etcd");
    skip(path.startsWith("fake:"));
    const snapshot = readFileSync(path);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(createHash("sha256").update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));
  });

  test("changes nothing when it is run again", async () => {
    const upgraded = await fingerprint();
    expect((await kuberoll("upgrade", "--to", target, "--yes")).code).toBe(0);
    const { code, json } = await kuberoll("plan", "--to", target);
    expect({ code, steps: json[0].steps }).toEqual({ code: 0, steps: [] });
    const { hosts, epoch } = await fingerprint();
    expect({ hosts, epoch }).toEqual({ hosts: upgraded.hosts, epoch: upgraded.epoch });
  });
});
