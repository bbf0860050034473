import type { NodeSelector, Pod } from "../../kube/types.js";
import { cached } from "../../util/collections.js";
import { matchesNodeSelector, selectsNode, toleratesNode } from "./fit.js";
import type { ClusterModel, Slot } from "./model.js";

/** The nodes that some pods may use, whatever else runs there. */
export interface Pool {
  id: number;
  slots: readonly Slot[];
  members: ReadonlySet<Slot>;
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
    return cached(this.pools, key, () => {
      const slots = [...volumes, ...(required ? [required] : [])]
        .map((selector) => this.narrow(selector))
        .reduce((a, b) => (b.length < a.length ? b : a), this.model.slots.narrow({ matchLabels: nodeSelector }))
        .filter(
          ({ node }) =>
            selectsNode(pod, node) &&
            (!honoursTaints || toleratesNode(pod, node)) &&
            volumes.every((selector) => matchesNodeSelector(selector, node)),
        );
      return { id: this.pools.size, slots, members: new Set(slots), cursor: 0 };
    });
  }

  private narrow({ nodeSelectorTerms }: NodeSelector): readonly Slot[] {
    const { slots, slotsByName } = this.model;
    const byTerm = nodeSelectorTerms.map(({ matchExpressions, matchFields }) => {
      const names = matchFields?.find(({ operator }) => operator === "In")?.values;
      return names?.flatMap((name) => slotsByName.get(name) ?? []) ?? slots.narrow({ matchExpressions });
    });
    return byTerm.includes(slots.items) ? slots.items : [...new Set(byTerm.flat())];
  }
}
