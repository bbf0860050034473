import { matchesNodeSelector, selectsNode, toleratesNode } from "../../kube/fit.js";
import type { NodeSelector, Pod } from "../../kube/types.js";
import { getOrSet } from "../../util/collections.js";
import type { ClusterModel, NodeInfo } from "./model.js";

/** The nodes that some pods may use, whatever else runs there. */
export interface Pool {
  id: number;
  nodeInfos: readonly NodeInfo[];
  members: ReadonlySet<NodeInfo>;
  /** Where the next search begins. */
  cursor: number;
}

/** Works out each pool once, for all the pods that ask the same of a node. */
export class Pools {
  private readonly pools = new Map<string, Pool>();

  constructor(private readonly model: ClusterModel) {}

  /** By selectors, taints and volumes. */
  usableBy(pod: Pod): Pool {
    return this.pool(pod, true, this.model.volumeAffinities(pod));
  }

  /** The nodes over which a spread constraint is measured. */
  spreadOver(pod: Pod, honoursTaints: boolean): Pool {
    return this.pool(pod, honoursTaints, []);
  }

  private pool(pod: Pod, honoursTaints: boolean, volumes: readonly NodeSelector[]): Pool {
    const { nodeSelector, affinity, tolerations } = pod.spec;
    const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const key = JSON.stringify([nodeSelector, required, honoursTaints && (tolerations ?? []), volumes]);
    return getOrSet(this.pools, key, () => {
      const nodeInfos = [...volumes, ...(required ? [required] : [])]
        .map((selector) => this.narrow(selector))
        .reduce((a, b) => (b.length < a.length ? b : a), this.model.nodeInfos.narrow({ matchLabels: nodeSelector }))
        .filter(
          ({ node }) =>
            selectsNode(pod, node) &&
            (!honoursTaints || toleratesNode(pod, node)) &&
            volumes.every((selector) => matchesNodeSelector(selector, node)),
        );
      return { id: this.pools.size, nodeInfos, members: new Set(nodeInfos), cursor: 0 };
    });
  }

  private narrow({ nodeSelectorTerms }: NodeSelector): readonly NodeInfo[] {
    const { nodeInfos, nodeInfosByName } = this.model;
    const byTerm = nodeSelectorTerms.map(({ matchExpressions, matchFields }) => {
      const names = matchFields?.find(({ operator }) => operator === "In")?.values;
      return names?.flatMap((name) => nodeInfosByName.get(name) ?? []) ?? nodeInfos.narrow({ matchExpressions });
    });
    return byTerm.includes(nodeInfos.items) ? nodeInfos.items : [...new Set(byTerm.flat())];
  }
}
