import { selects } from "../../kube/objects.js";
import type { Pod, PodAffinityTerm, PodSpec } from "../../kube/types.js";
import { getOrSet } from "../../util/collections.js";
import { type ClusterModel, type NodeInfo, type Replica, Tally } from "./model.js";
import type { Pool, Pools } from "./pools.js";

export interface Rule {
  name: string;
  allows(nodeInfo: NodeInfo): boolean;
}

type Spread = NonNullable<PodSpec["topologySpreadConstraints"]>[number];

function antiAffinityOf(pod: Pod): PodAffinityTerm[] {
  return pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

function termKey(pod: Pod, term: PodAffinityTerm): string {
  return `${pod.metadata.namespace} ${JSON.stringify(term)}`;
}

function enrol(replica: Replica, tally: Tally): void {
  replica.tallies = [...(replica.tallies ?? []), tally];
  if (replica.nodeInfo) tally.add(replica.nodeInfo, 1);
}

/** The rules that depend on where other pods are. */
export class Topology {
  private readonly matching = new Map<string, Tally>();
  private readonly domainCounts = new Map<string, number>();
  /** For each pod, the whereabouts of the pods whose anti-affinity names it. */
  private readonly shunnedBy = new Map<Pod, Tally[]>();

  constructor(
    private readonly model: ClusterModel,
    private readonly pools: Pools,
  ) {
    const holders = new Map<string, Tally>();
    for (const replica of model.replicas) {
      for (const term of antiAffinityOf(replica.pod)) {
        enrol(
          replica,
          getOrSet(holders, termKey(replica.pod, term), () => this.shun(replica.pod, term)),
        );
      }
    }
  }

  /** They hold until the next pod moves. */
  rulesFor(pod: Pod): Rule[] {
    const { affinity, topologySpreadConstraints = [] } = pod.spec;
    const avoided = [...antiAffinityOf(pod).map((term) => this.tally(pod, term)), ...(this.shunnedBy.get(pod) ?? [])];
    return [
      ...avoided.map((tally): Rule => ({ name: "pod anti-affinity", allows: (nodeInfo) => tally.at(nodeInfo) === 0 })),
      ...(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) =>
        this.affinityRule(pod, term),
      ),
      ...topologySpreadConstraints
        .filter(({ whenUnsatisfiable }) => whenUnsatisfiable === "DoNotSchedule")
        .map((spread) => this.spreadRule(pod, spread)),
    ];
  }

  private affinityRule(pod: Pod, term: PodAffinityTerm): Rule {
    const tally = this.tally(pod, term);
    const isFirstOfItsKind = tally.counts.size === 0 && selects(term.labelSelector, pod.metadata.labels);
    return {
      name: "pod affinity",
      allows: (nodeInfo) => (isFirstOfItsKind ? tally.domainOf(nodeInfo) !== undefined : tally.at(nodeInfo) > 0),
    };
  }

  /** A cordoned node still counts as a domain, which is why an even spread can leave a pod Pending in a drain. */
  private spreadRule(pod: Pod, { labelSelector, topologyKey, maxSkew, nodeTaintsPolicy }: Spread): Rule {
    const honoursTaints = nodeTaintsPolicy === "Honor";
    const pool = this.pools.spreadOver(pod, honoursTaints);
    const tally = this.tally(pod, { labelSelector, topologyKey }, pool);
    const domains = getOrSet(
      this.domainCounts,
      `${pool.id} ${topologyKey}`,
      () => new Set(pool.nodeInfos.flatMap((nodeInfo) => tally.domainOf(nodeInfo) ?? [])).size,
    );
    const least = tally.counts.size < domains ? 0 : Math.min(...tally.counts.values());
    const own = selects(labelSelector, pod.metadata.labels) ? 1 : 0;
    // With taints honoured the cordoned domain may drop out, so the constraint is given the benefit of the doubt.
    const allowed = honoursTaints ? Number.POSITIVE_INFINITY : maxSkew;
    return {
      name: "its topology spread",
      allows: (nodeInfo) => tally.domainOf(nodeInfo) !== undefined && tally.at(nodeInfo) + own - least <= allowed,
    };
  }

  private shun(pod: Pod, term: PodAffinityTerm): Tally {
    const tally = new Tally(term.topologyKey);
    for (const target of this.matches(pod, term)) getOrSet(this.shunnedBy, target.pod, () => []).push(tally);
    return tally;
  }

  private tally(pod: Pod, term: PodAffinityTerm, pool?: Pool): Tally {
    return getOrSet(this.matching, `${pool?.id} ${termKey(pod, term)}`, () => {
      const tally = new Tally(term.topologyKey, pool?.members);
      for (const replica of this.matches(pod, term)) enrol(replica, tally);
      return tally;
    });
  }

  /** Of a namespace's labels only its name is known. */
  private matches(pod: Pod, { labelSelector, namespaces = [], namespaceSelector }: PodAffinityTerm): Replica[] {
    const selected = namespaceSelector
      ? [...this.model.namespaces.keys()].filter((name) =>
          selects(namespaceSelector, { "kubernetes.io/metadata.name": name }),
        )
      : [];
    const named = namespaceSelector || namespaces.length > 0 ? namespaces : [pod.metadata.namespace];
    return [...new Set([...named, ...selected])].flatMap((name) => this.model.select(name, labelSelector));
  }
}
