import type { Pod } from "../../../kube/types.js";
import { SECOND } from "../../../util/duration.js";
import type { Model } from "../model.js";

export const INSTANCE_MANAGER = "InstanceManager";
export const POSTGRES_CLUSTER = "cnpg.io/cluster";

/** Operators are slower to react than Kubernetes' own controllers. Without a pod, it is a cordon that changed. */
export function alertOperators(model: Model, pod?: Pod): void {
  const { installed } = model.state;
  const labels = pod?.metadata.labels ?? {};
  if (installed.includes("postgresClusters") && (!pod || POSTGRES_CLUSTER in labels))
    model.once(8 * SECOND, "reconcile-postgres");
  if (
    installed.includes("longhornVolumes") &&
    (!pod || "longhorn.io/component" in labels || pod.spec.volumes?.length)
  ) {
    model.once(10 * SECOND, "reconcile-longhorn");
  }
  if (installed.includes("cephClusters") && labels.app === "rook-ceph-osd") model.once(2 * SECOND, "reconcile-rook");
}
