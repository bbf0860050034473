import { describe, expect, it } from "vitest";
import { NEW, scenario } from "../../support/scenario.js";

const PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
const PROXY_SETTINGS = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
const DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const CLUSTER_INFO = `${RBAC}/namespaces/kube-public/rolebindings/kubeadm:bootstrap-signer-clusterinfo`;
const APPROVAL = `${RBAC}/clusterrolebindings/kubeadm:node-autoapprove-bootstrap`;
const LIMITS = { limits: { memory: "200Mi" } };

function cluster(spec = {}) {
  const it = scenario(spec);
  const get = (path) => it.world.request({ method: "GET", path });
  const podOf = (path) => get(path).body.spec.template.spec;
  async function editPod(path, fields, container = {}) {
    const containers = [{ ...podOf(path).containers[0], ...container }];
    it.patch(path, { spec: { template: { spec: { ...fields, containers } } } });
    await it.world.advance(120_000);
  }
  return { ...it, get, podOf, editPod };
}

describe("an edited kube-proxy", () => {
  it("blocks, and is kept by --keep-edits through this upgrade and the next", async () => {
    const { plan, upgrade, editPod, podOf, expectUpgraded } = cluster({ hosts: "cp1 cp2 cp3 w1 w2" });
    await editPod(PROXY, {}, { resources: LIMITS });
    expect((await plan()).exits(3).findings()).toEqual(["kube-proxy-edited kube-system/kube-proxy"]);

    (await upgrade("--keep-edits")).exits(0);
    expectUpgraded();
    (await upgrade("--to 1.34.3")).exits(0);
    expect(podOf(PROXY).containers).toMatchObject([{ image: expect.stringMatching(/:v1.34.3$/), resources: LIMITS }]);
  });

  it.each([
    ["1.30.3", "1.31.4"],
    ["1.36.2", "1.37.1"],
  ])("is kept from %s to %s", async (version, to) => {
    const { upgrade, editPod, podOf } = cluster({ version });
    await editPod(PROXY, {}, { resources: LIMITS });
    (await upgrade(`--to ${to} --keep-edits`)).exits(0);
    expect(podOf(PROXY).containers).toMatchObject([{ image: expect.stringContaining(to), resources: LIMITS }]);
  });

  it("that is parked never runs, not even for a moment", async () => {
    const { upgrade, editPod, podOf, world } = cluster();
    await editPod(PROXY, { nodeSelector: { parked: "true" } });
    const selectors = new Set();
    world.observe(() => selectors.add(podOf(PROXY).nodeSelector.parked));
    (await upgrade("--keep-edits")).exits(0);
    expect([...selectors]).toEqual(["true"]);
  });

  it("that is parked blocks even with --keep-edits where kubeadm would run it, until its ConfigMap goes", async () => {
    const { upgrade, editPod, podOf, world } = cluster({ version: "1.30.3" });
    await editPod(PROXY, { nodeSelector: { parked: "true" } });
    expect((await upgrade("--to 1.31.4 --keep-edits")).exits(3).text).toContain("delete ConfigMap");
    world.request({ method: "DELETE", path: PROXY_SETTINGS });
    (await upgrade("--to 1.31.4")).exits(0);
    expect(podOf(PROXY).nodeSelector.parked).toBe("true");
  });

  it("loses its edits once that is accepted", async () => {
    const { upgrade, editPod, podOf } = cluster();
    await editPod(PROXY, {}, { resources: LIMITS });
    (await upgrade("--accept kube-proxy-edited")).exits(0);
    expect(podOf(PROXY).containers[0].resources).toBeUndefined();
  });

  it("is not one that was only restarted, or given proxy variables", async () => {
    const { plan, patch, editPod, podOf } = cluster();
    patch(PROXY, { spec: { template: { metadata: { annotations: { "kubectl.kubernetes.io/restartedAt": "now" } } } } });
    await editPod(PROXY, {}, { env: [...(podOf(PROXY).containers[0].env ?? []), { name: "no_proxy", value: "a" }] });
    expect((await plan()).exits(0).findings()).toEqual([]);
  });

  it("keeps an API address of its own", async () => {
    const { upgrade, patch, get, expectUpgraded } = cluster();
    const data = { "kubeconfig.conf": "clusters:\n- cluster:\n    server: https://127.0.0.1:6443\n" };
    patch(PROXY_SETTINGS, { data });
    (await upgrade()).exits(0);
    expectUpgraded();
    expect(get(PROXY_SETTINGS).body.data).toMatchObject(data);
  });
});

it.each([
  ["newer than kubeadm's is left as it is", "v1.12.4", "v1.12.4"],
  ["older than kubeadm's is upgraded", "v1.11.4", "v1.12.0"],
])("a CoreDNS that was set by hand to a version %s", async (_, before, after) => {
  const { upgrade, editPod, podOf } = cluster();
  await editPod(DNS, {}, { image: `registry.k8s.io/coredns/coredns:${before}` });
  (await upgrade()).exits(0);
  expect(podOf(DNS).containers[0].image).toBe(`registry.k8s.io/coredns/coredns:${after}`);
});

it("a kubeadm that cannot be kept from downgrading CoreDNS blocks", async () => {
  const { plan, editPod } = cluster({ version: "1.30.3" });
  await editPod(DNS, {}, { image: "registry.k8s.io/coredns/coredns:v1.12.4" });
  expect((await plan("--to 1.31.4")).findings()).toEqual(["addon-restored kube-system/coredns"]);
});

it("an add-on keeps its own annotations", async () => {
  const { upgrade, patch, get } = cluster();
  patch(DNS, { metadata: { annotations: { "reloader.example/auto": "true" } } });
  (await upgrade()).exits(0);
  expect(get(DNS).body.metadata.annotations).toEqual({ "reloader.example/auto": "true" });
});

describe("bindings that were changed for hardening", () => {
  const subjects = [{ kind: "Group", name: "our-nodes" }];

  it("stay removed, or narrowed", async () => {
    const { upgrade, world, patch, get } = cluster();
    expect(world.request({ method: "DELETE", path: CLUSTER_INFO }).status).toBe(200);
    patch(APPROVAL, { subjects });
    (await upgrade()).exits(0);
    expect([get(CLUSTER_INFO).status, get(APPROVAL).body.subjects]).toEqual([404, subjects]);
  });

  it.each([`upgrade --yes --to ${NEW}`, "abort --yes"])(
    "that a killed run's kubeadm brought back go with `%s`",
    async (command) => {
      const { start, run, world, when, get } = cluster();
      expect(world.request({ method: "DELETE", path: CLUSTER_INFO }).status).toBe(200);
      const first = start(`upgrade --yes --to ${NEW}`);
      when(
        () => get(CLUSTER_INFO).status === 200,
        () => first.kill(),
      );
      await first.done;
      await world.advance(120_000);
      expect(get(CLUSTER_INFO).status).toBe(200);
      (await run(command)).exits(0);
      expect(get(CLUSTER_INFO).status).toBe(404);
    },
  );
});

it("a control plane whose manifests cannot be rendered blocks, until that is accepted", async () => {
  const { plan } = cluster();
  const alter = () => ({ renderManifests: () => Promise.reject(new Error("no space left on device")) });
  expect((await plan("", { alter })).exits(3).findings()).toEqual(["check-skipped cp1"]);
  (await plan("--accept check-skipped:cp1", { alter })).exits(0);
});

it("a folder of patches that could not be looked for blocks", async () => {
  const alter = () => ({ readFile: () => Promise.reject(new Error("Input/output error")) });
  expect((await cluster().plan("", { alter })).exits(3).findings()).toEqual(["check-skipped cp1"]);
});
