import type { Host } from "../host/types.js";
import { isOurCordon } from "../kube/marks.js";
import { isSilent } from "../kube/objects.js";
import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import { disrupts } from "../steps/step.js";
import { BASELINE, CHANGED, doneEntry } from "../survey/journal-entries.js";
import type { Member } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import type { Run, Tools } from "./context.js";
import { keepDrained, reliedOn } from "./drained.js";
import { forgotten } from "./entries.js";
import { awaitControlPlanes, awaitEtcdElsewhere, awaitSafety, observeBaseline } from "./invariants.js";
import type { NodeEvent, NodeState } from "./node-state.js";
import { stateAfter } from "./node-state.js";

export interface GuardedWork {
  tools: Tools;
  applies(planned: PlannedTask): boolean;
  drainAgain(drain: PlannedTask): Promise<unknown>;
  stopIfAsked(planned: PlannedTask): void;
}

/** Keeps a node's state through one play, and holds it to the invariants: before each task and change, and as it returns. */
export class Guard {
  state: NodeState;
  /** The drain or cordon that must still hold for the task at hand. */
  private reliance: PlannedTask | undefined;
  private needsControlPlanes = false;

  constructor(
    private readonly run: Run,
    private readonly hostPlay: HostPlay,
    private readonly work: GuardedWork,
  ) {
    this.state = CHANGED.of(hostPlay.key).in(run.journal) ? "changed" : "in-service";
  }

  private get isChanged(): boolean {
    return this.state === "changed";
  }

  advance(event: NodeEvent | undefined): void {
    this.state = stateAfter(this.state, event);
  }

  async beforeTask(planned: PlannedTask): Promise<void> {
    const { run, hostPlay, work } = this;
    const { step } = planned;
    this.reliance = reliedOn(hostPlay, planned);
    this.needsControlPlanes = disrupts(step) && !step.worksOffline;
    if (step.effect === "uncordons") return this.verify();
    if (disrupts(step) || step.effect === "cordons") await awaitEtcdElsewhere(run, work.tools, hostPlay, true);
    if (hostPlay.member) await this.beforeTaskOnNode(planned, hostPlay.member);
  }

  /** A step may wait for minutes, or try again, between its first check and the call that disrupts. */
  async beforeChange(host: Host, stopsStaticPods: () => Promise<boolean>): Promise<void> {
    const { run, work } = this;
    const { member, hostName } = this.hostPlay;
    if (host.name !== hostName) return;
    // With its kubelet down no pod can leave, and bringing that back harms none.
    await this.keepDrained(async () => (await host.serviceState("kubelet")).active);
    const holdsEtcd = member?.isControlPlane ? this.needsControlPlanes : run.survey.etcdHosts?.has(hostName);
    if (!holdsEtcd || !(await stopsStaticPods())) return;
    if (member?.isControlPlane) await awaitControlPlanes(run, work.tools, member, true);
    else await awaitEtcdElsewhere(run, work.tools, this.hostPlay, true);
  }

  async rollBack(undo: () => Promise<void>): Promise<void> {
    const { journal } = this.run;
    const { key, tasks } = this.hostPlay;
    const upgrade = tasks.filter(({ step, hook }) => !hook && step.role !== "task");
    await journal.update(...forgotten(journal, upgrade));
    await undo();
    await this.verify();
    // Nobody knows what a playbook of `--with` needs of its node until its last task.
    const carried = groupBy(tasks, ({ guest }) => guest?.isCarried && guest.playbook);
    const isDone = (planned: PlannedTask): boolean => doneEntry(planned.key).in(journal) !== undefined;
    if ([...carried].some(([playbook, its]) => playbook && its.some(isDone) && !its.every(isDone))) return;
    this.advance("roll-back");
    await journal.update(CHANGED.of(key).to(undefined));
  }

  /** A play may change a host and have no uncordon. One that it leaves cordoned is judged by whatever uncordons it. */
  async atEnd(): Promise<void> {
    const { key, member, tasks } = this.hostPlay;
    const node = member && this.run.cluster.node(member.nodeName);
    const baseline = BASELINE.of(key).in(this.run.journal);
    const isDue = member
      ? this.isChanged && baseline && !baseline.wasDown && !(node && isOurCordon(node))
      : tasks.some(({ step }) => disrupts(step));
    if (isDue) await this.verify();
  }

  private async beforeTaskOnNode(planned: PlannedTask, member: Member): Promise<void> {
    const { run, work } = this;
    const { step, hook } = planned;
    await awaitSafety(run, work.tools, member, step, this.isChanged);
    const replacesEtcd = step.effect === "replaces-etcd";
    const disturbsNow =
      replacesEtcd ||
      step.effect === "disturbs-node" ||
      (disrupts(step) && (member.isControlPlane || step.role !== "upgrade"));
    // Whatever a playbook does to a drained node may leave it unfit for pods.
    const isOnDrained = this.state === "drained" && step.role === "task" && !hook;
    const mayHarm = disturbsNow || isOnDrained || hook === "kuberoll_before_uncordon";
    const isOffline = replacesEtcd || (step.worksOffline && run.cluster.problem !== undefined);
    if (!this.isChanged && (mayHarm || disrupts(step)) && !isOffline) await run.watch.awaitFinished(work.tools);
    await this.keepDrained();
    if (this.isChanged || !mayHarm) return;

    const baseline = isOffline ? undefined : await observeBaseline(run, work.tools, member);
    work.stopIfAsked(planned);
    this.advance("change");
    run.watch.suspend(member);
    await run.journal.update(CHANGED.of(this.hostPlay.key).to(true), BASELINE.of(this.hostPlay.key).to(baseline));
  }

  private async keepDrained(canDrain?: () => Promise<boolean>): Promise<void> {
    const { run, hostPlay, work, reliance } = this;
    if (!reliance || !hostPlay.member || !work.applies(reliance)) return;
    const drain = async (): Promise<void> => {
      if ((await canDrain?.()) !== false) await work.drainAgain(reliance);
    };
    const isBeyondDraining = run.survey.goesBack && isSilent(run.cluster.node(hostPlay.member.nodeName));
    this.reliance = undefined;
    try {
      await keepDrained(
        run,
        work.tools,
        hostPlay.member,
        hostPlay.settings.drainRules,
        this.isChanged,
        reliance.step.effect === "drains" && !isBeyondDraining ? drain : undefined,
      );
    } finally {
      this.reliance = reliance;
    }
  }

  private async verify(): Promise<void> {
    const { run, work, hostPlay } = this;
    await awaitEtcdElsewhere(run, work.tools, hostPlay, false);
    if (hostPlay.member)
      await run.watch.awaitReturn(work.tools, hostPlay.member, BASELINE.of(hostPlay.key).in(run.journal));
    this.advance("verify");
  }
}
