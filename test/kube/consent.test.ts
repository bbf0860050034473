import { expect, it } from "vitest";
import { consentNeeded } from "../../src/kube/consent.js";
import { pod } from "../checks/support.js";

const withVolume = (name, options) => pod("db-0", "w1", { app: "db", volumes: [{ name, emptyDir: {} }], ...options });

it.each(["tmp-dir", "scratch-data", "istio-envoy", "workload-socket"])("takes %s for scratch", (name) => {
  expect(consentNeeded(withVolume(name))).toEqual([]);
});

it.each(["data", "templates", "uploads"])("asks before losing %s, unless it is marked", (name) => {
  const guarded = withVolume(name);
  expect(consentNeeded(guarded)).toEqual([{ id: "emptydir-data", subject: "shop/db" }]);
  guarded.metadata.annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
  expect(consentNeeded(guarded)).toEqual([]);
});

it("asks twice for a bare pod with data, and not once it has finished", () => {
  const bare = withVolume("data", { owner: null });
  expect(consentNeeded(bare)).toEqual(["unmanaged-pod", "emptydir-data"].map((id) => ({ id, subject: "shop/db-0" })));
  bare.status.phase = "Succeeded";
  expect(consentNeeded(bare)).toEqual([]);
});
