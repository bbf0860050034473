import { expect, it } from "vitest";
import { LinkError } from "../../src/util/errors.js";
import { atStep, NEW, OLD, scenario } from "../support/scenario.js";

const afterLastStep = (act) => atStep("w2", "uncordon", act, "step-finished");

/** From the last step on, a host answers as `answers` has it. */
function thenAnswering(name, answers) {
  let isOver = false;
  const switched = (host, [method, answer]) => [
    method,
    async (...args) => (isOver ? answer(await host[method](...args)) : host[method](...args)),
  ];
  return {
    ...afterLastStep(() => {
      isOver = true;
    }),
    alter: (host) =>
      host.name === name ? Object.fromEntries(Object.entries(answers).map((it) => switched(host, it))) : undefined,
  };
}

it("fails when a package is old again after its node's turn", async () => {
  const installedPackages = (found) => ({ ...found, versions: { ...found.versions, kubectl: OLD } });
  const run = await scenario().upgrade("", thenAnswering("w1", { installedPackages }));
  expect(run.exits(1).summary.failure.details).toEqual([`w1: its kubectl is at ${OLD}.`]);
});

it("fails when a control plane's manifest is old again", async () => {
  const aged = (file) =>
    file.path.endsWith("kube-scheduler.yaml") ? { ...file, content: file.content.replaceAll(NEW, OLD) } : file;
  const facts = (found) => ({ ...found, node: { ...found.node, manifests: found.node.manifests.map(aged) } });
  const run = await scenario().upgrade("", thenAnswering("cp1", { facts }));
  expect(run.exits(1).summary.failure.details).toEqual([`cp1: its control plane is at ${OLD}.`]);
});

it("fails when kubeadm-config is old again", async () => {
  const s = scenario();
  const data = { ClusterConfiguration: `kind: ClusterConfiguration\nkubernetesVersion: v${OLD}\n` };
  const revert = () => s.patch("/api/v1/namespaces/kube-system/configmaps/kubeadm-config", { data });
  const run = await s.upgrade("", atStep("w2", "settle", revert));
  expect(run.exits(1).summary.failure.details).toEqual([`kubeadm-config is at ${OLD}.`]);
});

it("does not succeed while a worker is silent", async () => {
  const installedPackages = () => {
    throw new LinkError("w1: no answer");
  };
  const run = await scenario().upgrade("", thenAnswering("w1", { installedPackages }));
  expect(run.exits(1).waits()).toContain("w1 to answer");
});

it("does not take a worker for a control plane by its label", async () => {
  const s = scenario({ of: { w1: { labels: { "node-role.kubernetes.io/control-plane": "" } } } });
  (await s.upgrade()).exits(0);
  s.expectUpgraded();
});
