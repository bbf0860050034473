import { expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { execute } from "../../../src/app/execute.js";
import { loadPlaybook } from "../../../src/app/load-playbook.js";
import { planRun } from "../../../src/app/plan.js";
import { openSite } from "../../../src/app/site.js";
import { createFakeWorld } from "../../../src/drivers/fake/index.js";

const API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const KUBELET = "/var/lib/kubelet/config.yaml";

async function setUp(spec = {}, host = {}) {
  const hosts = ["cp1", "cp2", "cp3", "w1", "w2"].map((name) => ({
    name,
    role: name.startsWith("cp") ? "control-plane" : "worker",
    ...host,
  }));
  const world = createFakeWorld({ hosts, version: "1.32.3", ...spec });
  const inventory = inventoryFromText(hosts.map(({ name }) => `${name} ansible_connection=fake\n`).join(""));
  const site = await openSite(inventory, { backends: [world.backend()] });
  const request = (to, keepEdits) => ({ playbook: loadPlaybook("upgrade"), to, edits: { keepEdits }, backupDir: "/b" });
  return {
    world,
    change: (name, path, edit) => world.writeFile(name, path, edit(world.truth.file(name, path))),
    workload: (name) => world.truth.workloads().find(({ metadata }) => metadata.name === name),
    async blockers(to) {
      const { findings } = (await planRun(site, request(to, false))).plan;
      return findings.filter(({ severity }) => severity === "blocker").map(({ id, subject }) => `${id} ${subject}`);
    },
    async upgrade(to, keepEdits = false) {
      const summary = await execute(site, request(to, keepEdits), { emit() {} });
      expect(summary.failure ?? summary.outcome).toBe("done");
    },
  };
}

it("keeps a flag, one node's maxPods, proxy variables and removed add-ons through later upgrades", async () => {
  const { world, change, workload, blockers, upgrade } = await setUp({
    version: "1.31.4",
    removedAddons: ["kube-proxy", "coredns"],
    proxyEnvironment: { HTTPS_PROXY: "http://proxy.invalid" },
  });
  change("cp2", API_SERVER, (text) => text.replace(/^( *- )--secure-port.*$/m, "$&\n$1--audit-log-maxage=7"));
  change("w1", KUBELET, (text) => `${text}maxPods: 50\n`);
  await world.advance(120_000);
  expect(await blockers("1.33.4")).toEqual(["manifest-edited cp2", "kubelet-config-edited w1"]);

  await upgrade("1.33.4", true);
  expect(await blockers("1.34.3")).toEqual([]);
  await upgrade("1.34.3");

  const having = (path, text) =>
    world.truth.hosts().flatMap(({ name }) => (world.truth.file(name, path)?.includes(text) ? [name] : []));
  expect(having(API_SERVER, "kube-apiserver:v1.34.3")).toEqual(["cp1", "cp2", "cp3"]);
  expect(having(API_SERVER, "HTTPS_PROXY")).toEqual(["cp1", "cp2", "cp3"]);
  expect(having(API_SERVER, "--audit-log-maxage=7")).toEqual(["cp2"]);
  expect(having(KUBELET, "maxPods: 50")).toEqual(["w1"]);
  expect([workload("kube-proxy"), workload("coredns")]).toEqual([undefined, undefined]);
});

it("leaves Kubespray's CoreDNS and kube-proxy settings as they were, on both sides of 1.32", async () => {
  const { world, workload, upgrade } = await setUp({ version: "1.30.3" }, { builder: "kubespray", install: "binary" });
  const path = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
  world.request({ method: "PATCH", path, body: { data: { "kubeconfig.conf": "ours" } } });
  const { template } = structuredClone(workload("coredns").spec);

  await upgrade("1.33.4");

  expect(workload("coredns").spec.template).toEqual(template);
  expect(world.request({ method: "GET", path }).body.data["kubeconfig.conf"]).toBe("ours");
  expect(workload("kube-proxy").spec.template.spec.containers[0].image).toMatch(/:v1.33.4$/);
});
