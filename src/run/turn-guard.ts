import type { Host } from "../host/types.js";
import { isOurCordon } from "../kube/marks.js";
import { NoteKey, type Slot, type Turn } from "../plan/schedule-types.js";
import type { NodeBaseline } from "../steps/gates/node-health.js";
import { BASELINE_NOTE } from "../steps/node/node-state.js";
import type { Notes } from "../steps/step.js";
import { disrupts } from "../steps/step.js";
import type { Member } from "../survey/types.js";
import { DISTURBED_NOTE } from "../survey/unfinished.js";
import type { Run, Tools } from "./context.js";
import { keepDrained, reliedOn } from "./drained.js";
import { awaitControlPlanes, awaitEtcdElsewhere, awaitSafety, observeBaseline } from "./invariants.js";

export interface GuardedWork {
  tools: Tools;
  applies(slot: Slot): boolean;
  drainAgain(drain: Slot): Promise<unknown>;
  /** Called just before the node is first disturbed. It may throw, to stop there. */
  commit(slot: Slot): void;
}

/** Holds one host's turn to the invariants: before each task, before each change, and as the node comes back. */
export class TurnGuard {
  private readonly notes: Notes;
  /** The drain or cordon that must still hold for the task at hand. */
  private reliance: Slot | undefined;
  private needsControlPlanes = false;

  constructor(
    private readonly run: Run,
    private readonly turn: Turn,
    private readonly work: GuardedWork,
  ) {
    this.notes = run.journal.notes(NoteKey.turnNotes(turn.key));
  }

  get isDisturbed(): boolean {
    return this.notes.get(DISTURBED_NOTE) === true;
  }

  private get baseline(): NodeBaseline | undefined {
    return this.notes.get<NodeBaseline>(BASELINE_NOTE);
  }

  async beforeTask(slot: Slot): Promise<void> {
    const { run, turn, work } = this;
    const { step } = slot;
    this.reliance = reliedOn(turn, slot);
    this.needsControlPlanes = disrupts(step) && !step.worksOffline;
    if (step.effect === "uncordons") return this.awaitReturn();
    if (disrupts(step) || step.effect === "cordons") await awaitEtcdElsewhere(run, work.tools, turn, true);
    if (turn.member) await this.beforeTaskOnNode(slot, turn.member);
  }

  /** A step may wait for minutes, or try again, between its first check and the call that disrupts. */
  async beforeChange(host: Host, stopsStaticPods: () => Promise<boolean>): Promise<void> {
    const { run, work } = this;
    const { member, hostName } = this.turn;
    if (host.name !== hostName) return;
    // With its kubelet down no pod can leave, and bringing that back harms none.
    await this.keepDrained(async () => (await host.serviceState("kubelet")).active);
    const holdsEtcd = member?.isControlPlane ? this.needsControlPlanes : run.survey.etcdHosts?.has(hostName);
    if (!holdsEtcd || !(await stopsStaticPods())) return;
    if (member?.isControlPlane) await awaitControlPlanes(run, work.tools, member, true);
    else await awaitEtcdElsewhere(run, work.tools, this.turn, true);
  }

  /** For a step that has undone the turn's work. */
  async markRestored(): Promise<void> {
    await this.awaitReturn();
    await this.notes.unset(DISTURBED_NOTE);
  }

  /** A turn may disturb a host and have no uncordon. One that it leaves cordoned is judged by whatever uncordons it. */
  async atEnd(): Promise<void> {
    const { member, slots } = this.turn;
    const node = member && this.run.cluster.node(member.nodeName);
    const wasUp = this.baseline !== undefined && !this.baseline.wasDown;
    const isDue = member
      ? this.isDisturbed && wasUp && !(node && isOurCordon(node))
      : slots.some(({ step }) => disrupts(step));
    if (isDue) await this.awaitReturn();
  }

  private async beforeTaskOnNode(slot: Slot, member: Member): Promise<void> {
    const { run, work } = this;
    const { step, hook } = slot;
    await awaitSafety(run, work.tools, member, step, this.isDisturbed);
    const disturbsNow =
      step.effect === "disturbs-node" || (disrupts(step) && (member.isControlPlane || step.role !== "upgrade"));
    // Whatever a playbook does to a drained node may leave it unfit for pods.
    const isOnDrained = this.reliance?.step.effect === "drains" && step.role === "task" && !hook;
    const mayHarm = disturbsNow || isOnDrained || hook === "kuberoll_before_uncordon";
    const isOffline = step.worksOffline && run.cluster.problem !== undefined;
    if (!this.isDisturbed && (mayHarm || disrupts(step)) && !isOffline) await run.watch.awaitFinished(work.tools);
    await this.keepDrained();
    if (this.isDisturbed || !mayHarm) return;

    const baseline = isOffline ? undefined : await observeBaseline(run, work.tools, member);
    work.commit(slot);
    run.watch.suspend(member);
    const prefix = NoteKey.turnNotes(this.turn.key);
    await run.journal.update({ [prefix + DISTURBED_NOTE]: true, [prefix + BASELINE_NOTE]: baseline });
  }

  private async keepDrained(canDrain?: () => Promise<boolean>): Promise<void> {
    const { run, turn, work, reliance } = this;
    if (!reliance || !turn.member || !work.applies(reliance)) return;
    const drain = async (): Promise<void> => {
      if ((await canDrain?.()) !== false) await work.drainAgain(reliance);
    };
    this.reliance = undefined;
    try {
      await keepDrained(
        run,
        work.tools,
        turn.member,
        this.isDisturbed,
        reliance.step.effect === "drains" ? drain : undefined,
      );
    } finally {
      this.reliance = reliance;
    }
  }

  private async awaitReturn(): Promise<void> {
    const { run, work } = this;
    const { member } = this.turn;
    await awaitEtcdElsewhere(run, work.tools, this.turn, false);
    if (member) await run.watch.awaitReturn(work.tools, member, this.baseline);
  }
}
