import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { fakeHosts } from "../../src/drivers/fake/index.js";
import { cluster, stepsOf, TO } from "../app/rehearse/support.js";

const FORMAT_1 = fileURLToPath(new URL("../released/fixtures/format-1-plan.json", import.meta.url));
const API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const KUBELET = "/var/lib/kubelet/config.yaml";
const HOOKS = { kuberoll_before_drain: [{ name: "Tell", shell: "echo hello" }] };

async function saved(flags = [], spec = {}, vars = {}) {
  const setting = cluster(spec, vars);
  const save = (...more) => setting.run("plan", ...TO, "--out", setting.file, ...more);
  await save(...flags);
  return {
    ...setting,
    save,
    follow: (...more) => setting.bare("upgrade", "--plan", setting.file, "--yes", "--json", ...more),
  };
}

function edit(world, host, path, change) {
  world.writeFile(host, path, change(world.truth.file(host, path)));
  return world.advance(120_000);
}

function writePatch(dir, value) {
  const folder = join(dir, "patches");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "kube-scheduler.yaml"), `metadata:\n  annotations:\n    note: ${value}\n`);
  return folder;
}

it("begins with what plan --json prints, and leaves no other file", async () => {
  const { save, file, dir } = await saved();
  const { last } = await save("--json");
  const { choices, copy, ...plan } = JSON.parse(readFileSync(file, "utf8"));
  expect(plan).toEqual(last);
  expect(readFileSync(file, "utf8")).toMatch(/^\{\n {2}"format": 1,/);
  expect([choices.to, copy.hosts.length]).toEqual(["1.33.4", 3]);
  expect(readdirSync(dir).sort()).toEqual(["inventory.yml", "plan.json"]);
});

it("gives a folder of patches the digest that 0acc68d saved for it", async () => {
  const { save, file, dir } = await saved();
  await save("--patches", writePatch(dir, "a"));
  expect(JSON.parse(readFileSync(file, "utf8")).choices.patches.digest).toBe("ce2285ac812ef2f2c0a44b8d");
});

it("holds no secret", async () => {
  const containers = [
    { name: "app", image: "app:1", env: [{ name: "A", value: "PLANTED-env" }], args: ["PLANTED-arg"] },
  ];
  const { world, dir, file, save } = await saved(
    [],
    {
      workloads: [{ name: "shop/app", podSpec: { containers } }],
      operators: { postgres: [{ name: "db/pg", instances: 2 }] },
    },
    {
      token: "none",
      kuberoll_binary_mirror: "https://me:PLANTED-mirror@mirror.invalid",
      kuberoll_before_drain: [
        {
          name: "Tell {{ token }}",
          shell: "echo PLANTED-hook",
          environment: { A: "PLANTED-hookenv" },
          when: "token != 'PLANTED-when'",
        },
        { copy: { dest: "/etc/x", content: "PLANTED-copy" } },
        { uri: { url: "https://planted-host.invalid/PLANTED-url" } },
      ],
    },
  );
  const patch = (path, body) => expect(world.request({ method: "PATCH", path, body }).status).toBe(200);
  patch("/api/v1/namespaces/kube-system/configmaps/coredns", { data: { extra: "PLANTED-map" } });
  patch("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", {
    metadata: { annotations: { a: "PLANTED-note" } },
    spec: { template: { spec: { containers } } },
  });
  patch("/apis/postgresql.cnpg.io/v1/namespaces/db/clusters/pg", {
    spec: { env: [{ name: "A", value: "PLANTED-operator" }] },
  });
  await edit(world, "cp1", API_SERVER, (text) =>
    text.replace(/^( *- )--secure-port.*$/m, "$&\n$1--oidc-client-id=PLANTED-flag"),
  );
  await edit(world, "w1", KUBELET, (text) => `${text}providerID: PLANTED-kubelet\n`);

  for (const flags of [[], ["--keep-edits"]]) {
    await save("-e", "token=PLANTED-extra", "--patches", writePatch(dir, "PLANTED-patch"), ...flags);
    const text = readFileSync(file, "utf8");
    expect(text).toContain("Tell {{ token }}");
    expect(text).toContain("kube-apiserver.yaml");
    expect(text.match(/.{0,80}planted.{0,20}/gi)).toBeNull();
  }
});

it("runs just what was saved, resumes it, and then has nothing to do", async () => {
  const { world, follow } = await saved(["--limit", "cp1,w1"], {}, HOOKS);
  world.breakKubelet("w1", "1.33");
  expect((await follow()).code).toBe(1);
  world.breakKubelet("w1", undefined);
  const resumed = await follow();
  expect(resumed.code, resumed.stderr).toBe(0);
  expect(world.truth.hosts().map(({ kubelet }) => kubelet)).toEqual(["1.33.4", "1.33.4", "1.32.3"]);
  const again = await follow();
  expect([again.code, stepsOf(again)]).toEqual([0, []]);
});

it.each([40, 150, 300, 450, 600, 800])("resumes after a kill %i s into two minors with kept edits", async (seconds) => {
  const { world, save, follow } = await saved([], { version: "1.31.4", hosts: fakeHosts(3, 2) }, HOOKS);
  await edit(world, "w2", KUBELET, (text) => `${text}maxPods: 50\n`);
  await save("--keep-edits");
  const killed = new Promise((resolve) => world.after(seconds * 1000, () => resolve(world.sessions.at(-1).kill())));
  expect(await Promise.race([killed, follow()])).toBeUndefined();
  const { code, stderr } = await follow();
  expect(code, stderr).toBe(0);
  expect(world.truth.file("w2", KUBELET)).toContain("maxPods: 50");
});

it("does not mind that pods have moved", async () => {
  const { world, follow } = await saved();
  for (const { metadata } of world.truth.pods().filter((pod) => pod.metadata.namespace === "shop"))
    world.request({ method: "DELETE", path: `/api/v1/namespaces/shop/pods/${metadata.name}` });
  await world.advance(120_000);
  expect((await follow()).code).toBe(0);
});

describe("is refused after", () => {
  const rewrite = (file, change) => {
    const data = JSON.parse(readFileSync(file, "utf8"));
    change(data);
    writeFileSync(file, JSON.stringify(data));
  };
  const unmanage = ({ world }) => {
    const { name } = world.truth.pods().find(({ metadata }) => metadata.namespace === "shop").metadata;
    world.request({
      method: "PATCH",
      path: `/api/v1/namespaces/shop/pods/${name}`,
      body: { metadata: { ownerReferences: null } },
    });
  };
  it.each([
    [
      "a change of cluster",
      [],
      ({ file }) => rewrite(file, ({ cluster }) => Object.assign(cluster, { id: "0" })),
      "another cluster",
    ],
    ["a node was added", [], ({ file }) => rewrite(file, ({ nodes }) => nodes.pop()), "Nodes added: w2"],
    [
      "a node was removed",
      [],
      ({ world }) => world.request({ method: "DELETE", path: "/api/v1/nodes/w2" }),
      "Nodes removed: w2",
    ],
    [
      "another patch release",
      [],
      ({ run }) => run("upgrade", "--to", "1.33.2", "--yes"),
      "was 1.32.3 and is now 1.33.2",
    ],
    ["a later minor", [], ({ run }) => run("upgrade", "--to", "1.34", "--yes"), "Newer already"],
    [
      "a new hook",
      [],
      ({ setInventory }) => setInventory({ ...HOOKS, kuberoll_after_run: [{ shell: "x" }] }),
      "hooks differ",
    ],
    [
      "a new hook for failures",
      [],
      ({ setInventory }) => setInventory({ ...HOOKS, kuberoll_on_failure: [{ shell: "x" }] }),
      "hooks differ",
    ],
    [
      "a hook's new command",
      [],
      ({ setInventory }) => setInventory({ kuberoll_before_drain: [{ name: "Tell", shell: "reboot" }] }),
      "hooks differ",
    ],
    [
      "drains were turned off",
      [],
      ({ setInventory }) => setInventory({ ...HOOKS, kuberoll_drain: false }),
      "settings differ",
    ],
    ["a new order", [], ({ setInventory }) => setInventory(HOOKS, ["cp1", "w2", "w1"]), "another order"],
    ["a step was struck from the file", [], ({ file }) => rewrite(file, ({ steps }) => steps.pop()), "not in the plan"],
    ["a new blocker", [], unmanage, "unmanaged-pod"],
    ["a new blocker of a kind that was waived", ["--accept", "unmanaged-pod"], unmanage, "New blockers"],
    [
      "a new hand edit",
      ["--keep-edits"],
      ({ world }) => edit(world, "w1", KUBELET, (text) => `${text}maxPods: 50\n`),
      "Hand edits",
    ],
    [
      "a changed patch",
      [],
      async ({ save, dir }) => [await save("--patches", writePatch(dir, "a")), writePatch(dir, "b")],
      "The patches in",
    ],
  ])("%s", async (_, flags, change, reason) => {
    const setting = await saved(flags, {}, HOOKS);
    await change(setting);
    const refused = await setting.follow();
    expect([refused.code, refused.stderr, stepsOf(refused)]).toEqual([3, expect.stringContaining(reason), []]);
  });
});

it.each([["--to", "1.34"], ["--limit", "w1"], ["--accept", "x"], ["--keep-edits"], ["--max-unavailable", "2"]])(
  "cannot be altered by %s",
  async (...flag) => {
    const { code, stderr } = await (await saved()).follow(...flag);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`${flag[0]} cannot be given with --plan`)]);
  },
);

it.each([
  ["missing", undefined, "no such file"],
  ["empty", () => "", "not JSON"],
  ["truncated", (text) => text.slice(0, text.length / 2), "cut short"],
  ["foreign", () => '{"kind": "Pod"}', "not a plan"],
  ["newer", (text) => text.replace('"format": 1', '"format": 2'), "has format 2"],
  ["printed", (text) => JSON.stringify({ ...JSON.parse(text), choices: undefined }), "plan --json"],
  ["broken", (text) => text.replace('"pods": [', '"pods": [null,'), "copy.objects.pods.0"],
])("says what is wrong with a %s file", async (_, spoil, reason) => {
  const { file, bare } = cluster();
  if (spoil) writeFileSync(file, spoil(readFileSync(FORMAT_1, "utf8")));
  for (const command of ["upgrade", "rehearse"]) {
    const { code, stderr } = await bare(command, "--plan", file);
    expect([code, stderr]).toEqual([2, expect.stringContaining(reason)]);
  }
});

it("says so when the file cannot be written", async () => {
  const { run, dir } = cluster();
  for (const path of [dir, join(dir, "absent", "plan.json")])
    expect(await run("plan", ...TO, "--out", path)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("cannot be written"),
    });
});
