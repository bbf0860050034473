import { expect, it } from "vitest";
import { storageHealth, storageRegression } from "../../src/kube/storage-health.js";

const metadata = { namespace: "storage", name: "a" };
const ceph = (health, details) =>
  storageHealth({ cephClusters: [{ metadata, status: { ceph: { health, details } } }], longhornVolumes: [] });
const longhorn = (robustness) =>
  storageHealth({ cephClusters: [], longhornVolumes: [{ metadata, status: { robustness } }] });

it("compares Ceph with how it began", () => {
  expect(storageRegression(ceph("HEALTH_OK"), ceph("HEALTH_WARN"))).toContain("HEALTH_WARN");
  expect(storageRegression(ceph("HEALTH_WARN"), ceph("HEALTH_WARN", { RECENT_CRASH: {} }))).toBeUndefined();
  expect(storageRegression(ceph("HEALTH_WARN"), ceph("HEALTH_WARN", { PG_DEGRADED: {} }))).toContain("PG_DEGRADED");
});

it("compares Longhorn's volumes, and passes over detached ones", () => {
  expect(storageRegression(longhorn("healthy"), longhorn("degraded"))).toContain("storage/a is degraded");
  expect(storageRegression(longhorn("degraded"), longhorn("degraded"))).toBeUndefined();
  expect(storageRegression(longhorn("healthy"), longhorn("unknown"))).toBeUndefined();
});
