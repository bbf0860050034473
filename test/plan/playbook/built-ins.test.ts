import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { execute } from "../../../src/app/execute.js";
import { loadPlaybook } from "../../../src/app/load-playbook.js";
import { openSite } from "../../../src/app/site.js";
import { createFakeWorld, fakeHosts } from "../../../src/drivers/fake/index.js";
import { isReady } from "../../../src/kube/objects.js";
import { DAY } from "../../../src/util/duration.js";

async function run(world, name, extraVars = [], limit = undefined) {
  const hosts = world.truth.hosts().map((host) => `${host.name} ansible_connection=fake`);
  const site = await openSite(inventoryFromText(hosts.join("\n"), { extraVars }), { backends: [world.backend()] });
  const events = [];
  try {
    const request = { playbook: loadPlaybook(name), limit, backupDir: "/backups" };
    const running = execute(site, request, { emit: (event) => events.push(event) });
    const summary = await Promise.race([running, world.sessions.at(-1).killed.then(() => ({ outcome: "killed" }))]);
    return { outcome: summary?.outcome, failure: summary?.failure, events };
  } finally {
    await site.close();
  }
}

const DONE = { outcome: "done", failure: undefined };
const bootsOf = ({ truth }) => truth.hosts().map(({ bootId }) => bootId);
const rebooted = (world, before) =>
  world.truth.hosts().flatMap(({ name, bootId }) => (before.includes(bootId) ? [] : name));

function expectInService({ truth }) {
  expect(truth.nodes().filter((node) => !isReady(node) || node.spec.unschedulable)).toEqual([]);
  expect(truth.harms).toEqual([]);
}

describe("reboot and os-patch", () => {
  it.each([
    ["reboot", 1],
    ["reboot", 3],
    ["os-patch", 1],
  ])("%s reboots every node of a cluster with %i control planes", async (name, count) => {
    const world = createFakeWorld({ hosts: fakeHosts(count, 2) });
    const before = bootsOf(world);
    expect(await run(world, name)).toMatchObject(DONE);
    expect(rebooted(world, before)).toHaveLength(count + 2);
    expectInService(world);
  });

  it("only_if_required picks the nodes that ask for it", async () => {
    const world = createFakeWorld({ hosts: [...fakeHosts(1, 2), { name: "w3", rebootRequired: true }] });
    const before = bootsOf(world);
    expect(await run(world, "reboot", ["only_if_required=true"])).toMatchObject(DONE);
    expect(rebooted(world, before)).toEqual(["w3"]);
    expect((await run(world, "reboot", ["only_if_required=true"])).outcome).toBeUndefined();
  });

  it("a host that came back too late is not rebooted again", async () => {
    const world = createFakeWorld();
    const stop = world.observe(({ type }) => type === "power-off" && world.cut("w1"));
    expect(await run(world, "reboot", [], "w1")).toMatchObject({ outcome: "failed" });
    stop();
    world.mend("w1");
    const before = bootsOf(world);
    expect(await run(world, "reboot", [], "w1")).toMatchObject(DONE);
    expect(rebooted(world, before)).toEqual([]);
    expectInService(world);
  });
});

it.each([
  [1, 100],
  [3, 100],
  [1, -3],
  [3, -3],
])("renew-certs renews %i control planes whose certificates have %i days left", async (count, certificateDays) => {
  const world = createFakeWorld({ hosts: fakeHosts(count, 2), certificateDays });
  await world.advance(120_000);
  expect(await run(world, "renew-certs")).toMatchObject(DONE);
  for (const { name } of fakeHosts(count, 0)) {
    const served = await world.open().host({ name }).servedCertificateExpiry("127.0.0.1", 6443);
    expect(served).toBeGreaterThan(world.now + 360 * DAY);
  }
  expectInService(world);
});

it("renew-certs revives three control planes whichever change it was killed after", async () => {
  const changes = ["installKubeletCertificate", "restartKubelet", "startJob", "stopContainer"];
  for (let kill = 0; ; kill++) {
    const world = createFakeWorld({ hosts: fakeHosts(3, 1), certificateDays: -3 });
    let seen = 0;
    world.intercept = ({ method, phase }) =>
      phase === "after" && changes.includes(method) && seen++ === kill ? "kill" : undefined;
    if ((await run(world, "renew-certs")).outcome !== "killed") return expect(kill).toBeGreaterThan(10);
    expect(await run(world, "renew-certs"), `kill ${kill}`).toMatchObject(DONE);
    expect(world.truth.hosts().filter(({ servesApi }) => servesApi)).toHaveLength(3);
    expectInService(world);
  }
});

it("static-pod adds, rolls back, changes, restarts and removes a pod", async () => {
  const pod = (image) =>
    `{ apiVersion: v1, kind: Pod, metadata: { name: proxy }, spec: { containers: [{ name: c, image: "${image}" }] } }`;
  const images = { one: "nginx:1.0.0", two: "nginx:2.0.0", bad: "broken:3.0.0" };
  const adminFiles = Object.fromEntries(Object.entries(images).map(([file, image]) => [resolve(file), pod(image)]));
  const world = createFakeWorld({ adminFiles });
  const versions = () => world.truth.hosts().map(({ staticPods }) => staticPods.proxy?.version);

  expect(await run(world, "static-pod", ["src=one"])).toMatchObject(DONE);
  expect((await run(world, "static-pod", ["src=one"])).outcome).toBeUndefined();
  expect(await run(world, "static-pod", ["src=bad"])).toMatchObject({ outcome: "failed", failure: { host: "cp1" } });
  expect(versions()).toEqual(["1.0.0", "1.0.0", "1.0.0"]);
  expect(await run(world, "static-pod", ["src=two"])).toMatchObject(DONE);
  expect(await run(world, "static-pod", ["name=proxy", "state=restarted"])).toMatchObject(DONE);
  expect(await run(world, "static-pod", ["name=proxy", "state=absent"], "w1")).toMatchObject(DONE);
  expect(versions()).toEqual(["2.0.0", undefined, "2.0.0"]);
});

describe("the example hooks", () => {
  it("the Prometheus gate holds the drain until no alert is firing", async () => {
    const world = createFakeWorld();
    const gate = ["@inventories/examples/hooks/prometheus-gate.yml"];
    const before = bootsOf(world);
    world.scriptHttp("/api/v1/query", 200, '{"data":{"result":[{}]}}');
    expect(await run(world, "reboot", gate, "w1")).toMatchObject({ outcome: "failed" });
    world.scriptHttp("/api/v1/query", 0, "connection refused");
    expect(await run(world, "reboot", gate, "w1")).toMatchObject({ outcome: "failed" });
    world.scriptHttp("/api/v1/query", 200, "<html>Please log in</html>");
    expect(JSON.stringify(await run(world, "reboot", gate, "w1"))).toContain("failed 41 times");
    expect(rebooted(world, before)).toEqual([]);
    world.scriptHttp("/api/v1/query", 200, '{"data":{"result":[]}}');
    expect(await run(world, "reboot", gate, "w1")).toMatchObject(DONE);
  });

  it("the chat webhook tells of the run and each node, and keeps its URL to itself", async () => {
    const world = createFakeWorld();
    const posts = [];
    world.intercept = ({ method, phase, args }) => {
      if (method === "http" && phase === "after" && args[0].body) posts.push(JSON.parse(args[0].body).text);
    };
    const vars = ["@inventories/examples/hooks/chat-webhook.yml", "chat_webhook_url=https://chat.invalid/s3cret"];
    const { events, outcome } = await run(world, "reboot", vars, "w1,w2");
    expect(outcome).toBe("done");
    expect(posts).toEqual([
      "Cluster maintenance has begun.",
      "w1 is back in service.",
      "w2 is back in service.",
      "Cluster maintenance is over.",
    ]);
    expect(JSON.stringify(events)).not.toContain("s3cret");
  });
});
