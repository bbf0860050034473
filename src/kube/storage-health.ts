import { listOf } from "../util/text.js";
import { keyOf } from "./objects.js";
import type { OperatorResources } from "./snapshot.js";
import type { CustomResource } from "./types.js";

export interface StorageHealth {
  /** By cluster: its health, and those of Ceph's raised checks that mean lost redundancy. */
  ceph: Record<string, { health: string; checks: string[] }>;
  /** By volume, for those that are degraded or faulted. A detached volume has no health. */
  longhorn: Record<string, string>;
}

const CEPH_HEALTH = ["HEALTH_OK", "HEALTH_WARN", "HEALTH_ERR"];
const LONGHORN_HEALTH = ["healthy", "degraded", "faulted"];
const LOST_REDUNDANCY =
  /^(PG_(DEGRADED|AVAILABILITY|DAMAGED)|OSD_(\w+_)?DOWN|M(ON|GR|DS_ALL)_DOWN|FS_DEGRADED|OBJECT_UNFOUND)$/;

export function storageHealth(operators: Pick<OperatorResources, "cephClusters" | "longhornVolumes">): StorageHealth {
  const ailing = operators.longhornVolumes
    .map((volume): [string, string] => [keyOf(volume), String(volume.status?.robustness)])
    .filter(([, robustness]) => LONGHORN_HEALTH.indexOf(robustness) > 0);
  return {
    ceph: Object.fromEntries(operators.cephClusters.map((cluster) => [keyOf(cluster), cephHealth(cluster)])),
    longhorn: Object.fromEntries(ailing),
  };
}

function cephHealth(cluster: CustomResource): StorageHealth["ceph"][string] {
  const ceph = cluster.status?.ceph as { health?: string; details?: object } | undefined;
  const checks = Object.keys(ceph?.details ?? {}).filter((check) => LOST_REDUNDANCY.test(check));
  return { health: ceph?.health ?? "unknown", checks: checks.sort() };
}

function cephRank(health: string): number {
  return CEPH_HEALTH.includes(health) ? CEPH_HEALTH.indexOf(health) : CEPH_HEALTH.length;
}

/** What is less healthy than at the start, if anything is. */
export function storageRegression(atStart: StorageHealth, now: StorageHealth): string | undefined {
  const worse: string[] = [];
  for (const [name, { health, checks }] of Object.entries(now.ceph)) {
    const before = atStart.ceph[name];
    if (!before) continue;
    // A cluster that always warns, say of an old crash report, can lose redundancy with no change of health.
    const raised = checks.filter((check) => !before.checks.includes(check));
    if (cephRank(health) <= cephRank(before.health) && raised.length === 0) continue;
    const detail = raised.length > 0 ? ` with ${listOf(raised)}` : "";
    worse.push(`Ceph cluster ${name} is ${health}${detail} (it was ${before.health})`);
  }
  for (const [name, robustness] of Object.entries(now.longhorn)) {
    if (LONGHORN_HEALTH.indexOf(robustness) > LONGHORN_HEALTH.indexOf(atStart.longhorn[name] ?? "healthy")) {
      worse.push(`Longhorn volume ${name} is ${robustness}`);
    }
  }
  return worse.length > 0 ? listOf(worse, 3) : undefined;
}
