import { expect, it } from "vitest";
import { builtInReleases } from "../../src/kube/releases/load.js";
import { bundledWith } from "../../src/kube/releases/lookup.js";
import { bundledChange } from "../../src/plan/bundled-versions.js";
import { member, onHost, survey } from "../checks/drift/support.js";
import { scenario } from "../support/scenario.js";

const change = (component, from, path, configuration = {}, cp = member("cp1")) =>
  bundledChange(component, from, { survey: survey([cp], configuration), path, member: cp });

// What `kubeadm config images list` prints in those releases.
it.each([
  ["1.30.3", "3.5.12", "1.11.1"],
  ["1.31.4", "3.5.15", "1.11.3"],
  ["1.32.3", "3.5.16", "1.11.3"],
  ["1.33.4", "3.5.21", "1.12.0"],
  ["1.34.3", "3.6.5", "1.12.1"],
])("%s has etcd %s and CoreDNS %s", (release, etcd, coreDns) => {
  expect(bundledWith(builtInReleases(), release)).toEqual({ etcd, coreDns });
});

it("the plan names both", async () => {
  const { nodes, addons } = (await scenario().plan()).json;
  expect(nodes[0].versions).toContainEqual({ component: "etcd", from: "3.5.16", to: "3.5.21" });
  expect(addons).toContainEqual({ component: "coredns", from: "1.11.3", to: "1.12.0" });
});

it("patch releases differ, and an etcd that is as new or newer stays", () => {
  expect(change("etcd", "3.5.21", ["1.33.6"]).to).toBe("3.5.24");
  expect(change("etcd", "3.5.21", ["1.33.5"]).to).toBeUndefined();
  expect(change("etcd", "3.5.24", ["1.33.4"]).to).toBeUndefined();
  expect(change("etcd", "3.5.15", ["1.32.10", "1.33.4"]).to).toBe("3.5.24");
});

it("a release that is not on record gets no version", () => {
  for (const release of ["1.36.40", "1.50.0"])
    expect(change("etcd", "3.6.6", [release])).toMatchObject({
      to: "kubeadm's choice",
      note: expect.stringContaining("as of v1."),
    });
});

it("a tag in kubeadm-config wins", () => {
  const pins = { etcd: { local: { imageTag: "3.5.16-0" } }, dns: { imageTag: "v1.11.4" } };
  expect(change("etcd", "3.5.16", ["1.34.3"], pins)).toEqual({
    component: "etcd",
    from: "3.5.16",
    note: "pinned in kubeadm-config",
  });
  expect(change("coredns", "1.11.3", ["1.50.0"], pins).to).toBe("1.11.4");
});

it("a patch of the image leaves it open", () => {
  const cp = member("cp1");
  cp.facts.node.patches = onHost([{ name: "etcd.yaml", content: "spec: {containers: [{name: etcd, image: mine}]}" }]);
  expect(change("etcd", "3.5.16", ["1.33.4"], {}, cp)).toMatchObject({
    to: "kubeadm's choice",
    note: expect.stringContaining("etcd.yaml"),
  });
});
