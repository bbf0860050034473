import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { NEW, OLD, scenario } from "../../support/scenario.js";

const CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps";
const KUBELET = "/var/lib/kubelet/config.yaml";

function configure({ world, patch }, name, key, settings) {
  const { data } = world.request({ method: "GET", path: `${CONFIG_MAPS}/${name}` }).body;
  patch(`${CONFIG_MAPS}/${name}`, { data: { [key]: stringify({ ...parse(data[key]), ...settings }) } });
}

describe("a path that kubeadm-config names", () => {
  const volume = (hostPath, pathType) => ({ name: "ours", hostPath, mountPath: "/audit", pathType });
  const flag = (name) => [{ name, value: "/audit/policy.yaml" }];

  it.each([
    ["a flag's file", { extraArgs: flag("audit-policy-file"), extraVolumes: [volume("/srv", "DirectoryOrCreate")] }, 1],
    ["a volume that must exist", { extraVolumes: [volume("/srv/policy.yaml", "File")] }, 1],
    ["a log, in a folder that is made", { extraArgs: flag("audit-log-path"), extraVolumes: [volume("/srv", "")] }, 0],
  ])("as %s, blocks where a control plane needs and lacks it", async (_, apiServer, count) => {
    const has = { files: { "/srv/policy.yaml": "rules: []" } };
    const cluster = scenario({ hosts: "cp1 cp2 cp3 w1 w2", of: { cp1: has, cp3: has } });
    configure(cluster, "kubeadm-config", "ClusterConfiguration", { apiServer });
    expect((await cluster.plan()).findings()).toEqual(Array(count).fill("path-missing cp2"));
  });

  it("blocks if no volume brings it into the pod", async () => {
    const cluster = scenario({ of: { cp1: { files: { "/audit/policy.yaml": "rules: []" } } } });
    configure(cluster, "kubeadm-config", "ClusterConfiguration", {
      apiServer: { extraArgs: flag("audit-policy-file") },
    });
    expect((await cluster.plan()).findings()).toEqual(["path-missing cp1"]);
  });
});

describe("--patches", () => {
  const [NAME, CONTENT] = ["kubeletconfiguration+merge.yaml", "maxPods: 200\n"];
  function withPatch(spec) {
    const cluster = scenario(spec);
    mkdirSync(join(cluster.directory, "patches"));
    cluster.write(`patches/${NAME}`, CONTENT);
    return { ...cluster, flag: `--patches ${join(cluster.directory, "patches")}` };
  }

  it("names the nodes that are at the target already, and so would not get them", async () => {
    const { upgrade, flag } = withPatch({ version: NEW, of: { w2: { version: OLD } } });
    const blocked = (await upgrade(flag)).exits(3);
    expect(blocked.findings()).toEqual(["patches-not-applied cp1", "patches-not-applied w1"]);
    expect(blocked.text).toContain("kubeadm upgrade node --patches");
    (await upgrade(`${flag} --limit w2`)).exits(0);
  });

  it("blocks an upgrade that has nothing else to do", async () => {
    const { upgrade, flag } = withPatch({ version: NEW });
    expect((await upgrade(flag)).exits(3).findings()).toHaveLength(3);
  });

  it("can be given again once every node has them", async () => {
    const { upgrade, flag, truth } = withPatch({});
    (await upgrade(flag)).exits(0);
    expect(truth.file("w2", KUBELET)).toContain(CONTENT);
    (await upgrade(flag)).exits(0);
  });
});

it("a kubelet setting that only one node lacks is a hand edit, and one that all lack is pending", async () => {
  const cluster = scenario();
  const { plan, upgrade, world, truth } = cluster;
  configure(cluster, "kubelet-config", "kubelet", { maxPods: 50 });
  (await plan()).exits(0);
  for (const name of ["cp1", "w1"]) world.writeFile(name, KUBELET, `${truth.file(name, KUBELET)}maxPods: 50\n`);
  expect((await plan()).findings()).toEqual(["kubelet-config-edited w2"]);
  (await upgrade("--keep-edits")).exits(0);
  expect(["w1", "w2"].map((name) => parse(truth.file(name, KUBELET)).maxPods)).toEqual([50, undefined]);
});

it.each(["kube-apiserver", "kube-scheduler"])(
  "a run resumes though its own kubeadm left no %s to compare",
  async (name) => {
    const { start, upgrade, when, world, truth, expectUpgraded } = scenario({ hosts: "cp1 cp2 cp3 w1 w2" });
    const first = start(`upgrade --yes --to ${NEW}`);
    when(
      () => truth.file("cp2", `/etc/kubernetes/manifests/${name}.yaml`) === undefined,
      () => [first.kill(), world.crash("cp2")],
    );
    await first.done;
    await world.advance(180_000);
    (await upgrade()).exits(0);
    expectUpgraded();
  },
);
