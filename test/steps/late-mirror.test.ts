import { expect, it } from "vitest";
import { atStep, scenario } from "../support/scenario.js";

const HOSTS = "cp1 cp2 cp3 w1 w2";
const manifest = (more = {}) => ({
  "/etc/kubernetes/manifests/vip.yaml": JSON.stringify({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "vip", namespace: "kube-system" },
    spec: { containers: [{ name: "vip", image: "vip:1", ...more }] },
  }),
});

async function secondsWith(cp2: object) {
  const s = scenario({ hosts: HOSTS, of: { cp2 } });
  const { summary } = (await s.upgrade()).exits(0);
  s.expectUpgraded();
  return summary.seconds;
}

it.each(["etcd", "kube-apiserver", "kube-controller-manager", "vip"])(
  "does not wait for the mirror pod of %s, which runs",
  async (lateMirror) => {
    const files = manifest();
    expect((await secondsWith({ files, lateMirror })) - (await secondsWith({ files }))).toBeLessThan(5);
  },
);

it("does not wait for the old mirror pod to be replaced, nor believe it", async () => {
  const late = { lateMirror: "kube-scheduler", keepsOldMirror: true };
  expect((await secondsWith(late)) - (await secondsWith({}))).toBeLessThan(5);

  const s = scenario({ hosts: HOSTS, of: { cp2: late } });
  const sick = { http: async () => ({ status: 500, headers: {}, body: "" }) };
  const { events } = (await s.upgrade("", { alter: (host) => (host.name === "cp2" ? sick : undefined) })).exits(0);
  const settled = events.find((it) => it.type === "step-finished" && it.step === "settle" && it.host === "cp2");
  expect(settled.seconds).toBeGreaterThan(75);
});

it("waits for it where only the kubelet can tell that the pod is ready", async () => {
  const files = manifest({ readinessProbe: { exec: { command: ["true"] } } });
  expect((await secondsWith({ files, lateMirror: "vip" })) - (await secondsWith({ files }))).toBeGreaterThan(30);
});

it.each([
  [
    "has no container",
    (host) => ({
      staticContainers: async () => (await host.staticContainers()).filter(({ pod }) => pod !== "kube-scheduler"),
    }),
  ],
  ["says that it is sick", () => ({ http: async () => ({ status: 500, headers: {}, body: "" }) })],
])("does not take a pod for running that %s", async (_, altered) => {
  const s = scenario({ hosts: HOSTS, of: { cp2: { lateMirror: "kube-scheduler" } } });
  let wasMirrored = false;
  const options = atStep("cp2", "uncordon", () => {
    wasMirrored = s.truth.podsOn("cp2").some(({ metadata }) => metadata.name === "kube-scheduler-cp2");
  });
  (await s.upgrade("", { ...options, alter: (host) => (host.name === "cp2" ? altered(host) : undefined) })).exits(0);
  expect(wasMirrored).toBe(true);
});
