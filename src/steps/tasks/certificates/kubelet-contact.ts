import { isReady, lacksNetworkPlugin } from "../../../kube/objects.js";
import { Collection, objectPath } from "../../../kube/paths.js";
import type { Lease, Node } from "../../../kube/types.js";
import type { Condition, StepContext } from "../../step.js";

/** A Node reads Ready for a while after its kubelet has lost the API, so its Lease must be seen to move too. */
export function kubeletIsHeard({ api }: StepContext<unknown>, nodeName: string): Condition {
  const leasePath = objectPath(Collection.leases, { namespace: "kube-node-lease", name: nodeName });
  const renewals = new Set<string | undefined>();
  return async () => {
    if (renewals.size < 2) renewals.add((await api.find<Lease>(leasePath))?.spec.renewTime);
    if (renewals.size < 2) return `the kubelet of ${nodeName} to be heard by the API`;
    const node = await api.find<Node>(objectPath(Collection.nodes, { name: nodeName }));
    return node && (isReady(node) || lacksNetworkPlugin(node)) ? undefined : `Node ${nodeName} to be Ready`;
  };
}
