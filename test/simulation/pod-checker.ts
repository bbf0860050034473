import type { Truth, WorkloadSpec } from "../../src/drivers/fake/index.js";
import type { Rule } from "./checker.js";
import { annotated, hasEnded, isReady, isServing, type PodObject } from "./ground.js";
import type { Scenario } from "./scenario.js";

const COREDNS: WorkloadSpec = { name: "kube-system/coredns", replicas: 2 };

/** Judges each pod that kuberoll evicts or deletes, by what the scenario says of its workload. */
export class PodChecker {
  private readonly serving = new Set<string | undefined>();
  /** When each workload last lost a ready pod that nobody had told to stop. */
  private readonly lostAt = new Map<WorkloadSpec | undefined, number>();

  constructor(
    private readonly truth: Truth,
    private readonly now: () => number,
    private readonly scenario: Scenario,
    private readonly blindMs: number,
    private readonly fail: (rule: Rule, message: string) => void,
  ) {
    for (const pod of truth.pods()) this.changed(pod);
  }

  changed(pod: PodObject): void {
    const { uid, deletionTimestamp } = pod.metadata;
    if (isServing(pod)) this.serving.add(uid);
    else if (this.serving.delete(uid) && !deletionTimestamp) this.lostAt.set(this.workloadOf(pod), this.now());
  }

  /** The action of the drain rule for a pod, given as `namespace/name`. */
  actionFor(pod: string): string | undefined {
    return this.scenario.drainRules?.find(({ namespace }) => pod.startsWith(`${namespace}/`))?.action;
  }

  /** Looks at the pod before a request to remove it, and returns the judgement to pass after. */
  expectRemoval(namespace: string, name: string): () => void {
    const find = () =>
      this.truth.pods().find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
    const pod = find();
    if (!pod || pod.metadata.deletionTimestamp || hasEnded(pod)) return () => {};
    return () => {
      const after = find();
      if (!after || after.metadata.deletionTimestamp) this.removed(pod, `${namespace}/${name}`);
    };
  }

  private removed(pod: PodObject, key: string): void {
    const workload = this.workloadOf(pod);
    const action = this.actionFor(key);
    if (!workload) return;
    if (action === "skip" || action === "wait")
      this.fail("drain-rules", `${key} was evicted, though its rule says ${action}`);
    if (workload.kind === "Job") {
      if (!action && !workload.ignoresDisruptions) this.fail("job-kept", `${key} was evicted before it had finished`);
      return;
    }
    const isLast = isServing(pod) && this.truth.readyPods(`${workload.kind ?? "Deployment"} ${workload.name}`) === 0;
    const isUnforeseen = this.now() - (this.lostAt.get(workload) ?? -Infinity) <= this.blindMs;
    const room = isLast && (workload.replicas ?? 1) > 1 && !isUnforeseen && this.roomFor(workload, pod);
    if (room) this.fail("last-ready", `${key} was the last ready pod of ${workload.name}, and ${room} had room`);
  }

  private workloadOf({ metadata: { namespace, name } }: PodObject): WorkloadSpec | undefined {
    return [...this.scenario.world.workloads, COREDNS].find((it) => `${namespace}/${name}`.startsWith(`${it.name}-`));
  }

  /** A node that kuberoll itself has out counts as room: it could have waited. */
  private roomFor(workload: WorkloadSpec, pod: PodObject): string | undefined {
    if (workload.nodeSelector || workload.volume === "local") return undefined;
    return this.scenario.world.hosts.find(({ name, role, cordoned, taints }) => {
      const node = this.truth.node(name);
      const suits = !taints && (role === "worker" || workload === COREDNS);
      const isTaken = workload.onePerNode && this.truth.podsOn(name).some((it) => this.workloadOf(it) === workload);
      const isUsable = node && !cordoned && (isReady(node) || annotated(node));
      return name !== pod.spec.nodeName && suits && !isTaken && isUsable;
    })?.name;
  }
}
