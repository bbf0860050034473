import { awaitedReadiness } from "../../kube/node-health.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { Node } from "../../kube/types.js";
import type { StepContext } from "../context.js";
import { leasesRenewed } from "../gates/heartbeats.js";
import type { Condition } from "../waiting.js";

/** A Node reads Ready for a while after its kubelet has lost the API, so its Lease must be seen to move too. */
export function kubeletIsHeard({ api, cluster }: StepContext, nodeName: string): Condition {
  const renewed = leasesRenewed(api, [{ nodeName }]);
  return async () =>
    (await renewed()) ??
    awaitedReadiness(cluster, nodeName, await api.find<Node>(objectPath(Collection.nodes, { name: nodeName })));
}
