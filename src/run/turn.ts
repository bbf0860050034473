import type { NodeBaseline } from "../gates/node-health.js";
import type { Host } from "../host/types.js";
import type { Variables } from "../inventory/types.js";
import { cordonNode, isOurCordon, isTakenOut } from "../kube/marks.js";
import { NoteKey, pendingAfter, type ScheduledPlay, type Slot, type Turn } from "../plan/schedule-types.js";
import { allHold } from "../plan/task-values.js";
import { HOOK_NAMES, type HookName } from "../playbook/types.js";
import { BASELINE_NOTE, returnToService } from "../steps/node-state.js";
import type { Notes, StepResult } from "../steps/step.js";
import type { Member } from "../survey/types.js";
import { DISTURBED_NOTE, MANIFESTS_NOTE } from "../survey/unfinished.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError, messageOf } from "../util/errors.js";
import { openHooks } from "./closing-hooks.js";
import type { Run, Tools } from "./context.js";
import { keepDrained, reliedOn } from "./drained.js";
import type { StepOutcome } from "./events.js";
import { awaitControlPlanes, awaitEtcdElsewhere, awaitSafety, observeBaseline } from "./invariants.js";
import { POSITION_PREFIX } from "./journal-state.js";
import { LockLostError } from "./lock.js";
import type { RunOnce } from "./run-once.js";
import { soak } from "./soak.js";
import { runTask } from "./task.js";
import { TurnError } from "./turn-error.js";

/** These change nothing that runs, and converge by themselves, so they leave no trace in the journal. */
const PREPARATORY_STEPS: ReadonlySet<string> = new Set(["stage", "keep_edits", "back_up"]);
const SKIPPED: StepResult = { changed: false, skipped: true };
/** How long a run that is stopping waits for the API, to uncordon. */
const PARTING_PATIENCE = { readyTimeoutMs: 60 * SECOND, reconnectTimeoutMs: 60 * SECOND };

/**
 * Between two such steps nothing waits for the journal: if the record is lost, a resumed run repeats both and finds them
 * done. An uncordon does wait, since the steps before it must never be repeated on a node that has pods again.
 */
function isRepeatable({ step, hook, task }: Slot): boolean {
  return step.role !== "task" && !hook && !task.register;
}

function isJournaled({ slots, isRepeat }: Turn): boolean {
  return !isRepeat && slots.some(({ step }) => !PREPARATORY_STEPS.has(step.name));
}

/** Whether `--deadline`, `--confirm-each` and `--soak` apply: not to downloads and backups, nor to the run's own hooks. */
export function isWorkOnHost(play: ScheduledPlay, turn: Turn): boolean {
  return isJournaled(turn) && !HOOK_NAMES.some((hook) => hook === play.key);
}

/** Takes one host through one play. */
export class TurnRunner {
  private readonly tools: Tools;
  private readonly notes: Notes;
  private readonly isJournaled: boolean;
  private startedAt: number | undefined;
  /** Stopping now would leave the node worse off than going on. */
  private isCommitted: boolean;
  /** The task at hand, and the drain or cordon that must still hold for it. */
  private current: { slot: Slot; drain?: Slot } | undefined;
  private needsControlPlanes = false;
  private readonly onceRecorded: (() => Promise<void>)[] = [];

  constructor(
    private readonly run: Run,
    private readonly play: ScheduledPlay,
    readonly turn: Turn,
    private readonly once: RunOnce,
  ) {
    this.notes = run.journal.notes(NoteKey.turnNotes(turn.key));
    this.isCommitted = this.isDisturbed;
    this.isJournaled = isJournaled(turn);
    this.tools = run.tools({
      hostName: turn.hostName,
      settings: turn.settings,
      mustStop: () => this.mustStop(),
      beforeChange: (host, stopsStaticPods) => this.recheck(host, stopsStaticPods),
    });
  }

  async runAll(): Promise<void> {
    for (const index of this.turn.slots.keys()) await this.runSlot(index);
    await this.finish();
  }

  async runSlot(index: number): Promise<void> {
    const slot = this.turn.slots[index];
    if (!slot?.pending) return;
    // The hooks that follow an uncordon belong to it.
    if (!this.isDisturbed && slot.hook !== "kuberoll_after_uncordon") this.isCommitted = false;
    this.current = { slot, drain: reliedOn(this.turn, slot) };
    await this.guarded(slot.step.name, async () => {
      if (this.mustStop()) throw new InterruptedError(`${this.turn.hostName}: stopped before ${slot.step.name}`);
      await this.begin(slot);
      await this.perform(slot);
    });
  }

  async finish(): Promise<void> {
    const { run, turn } = this;
    await this.guarded(undefined, async () => {
      this.current = undefined;
      const node = turn.member && run.cluster.node(turn.member.nodeName);
      const wasUp = this.baseline !== undefined && !this.baseline.wasDown;
      // A node that is left cordoned is judged by whatever uncordons it.
      if (this.isDisturbed && wasUp && !(node && isOurCordon(node))) await this.awaitReturn();
      else if (this.play.disruptive && !turn.member) await awaitEtcdElsewhere(run, this.tools, turn.hostName, false);
      this.isCommitted = false;
      if (isWorkOnHost(this.play, turn) && turn.member && turn.settings.soakMs > 0)
        await soak(run, this.tools, turn, turn.member);
      if (this.isJournaled) {
        run.journal.post({
          [NoteKey.turn(turn.key)]: "done",
          [this.positionKey]: undefined,
          ...this.cleared(DISTURBED_NOTE, BASELINE_NOTE, MANIFESTS_NOTE),
        });
      }
    });
    const node = turn.member && run.cluster.node(turn.member.nodeName);
    if (turn.member && !(node && isOurCordon(node))) run.takenOut.delete(turn.member.nodeName);
    this.end("done");
  }

  /** For a turn that stops between tasks because another has failed. */
  abandon(): void {
    this.end("stopped");
  }

  private get isDisturbed(): boolean {
    return this.notes.get(DISTURBED_NOTE) === true;
  }

  private get baseline(): NodeBaseline | undefined {
    return this.notes.get<NodeBaseline>(BASELINE_NOTE);
  }

  private get positionKey(): string {
    return POSITION_PREFIX + this.turn.hostName;
  }

  private mustStop(): boolean {
    return this.run.halt.signal.aborted && !this.isCommitted;
  }

  private cleared(...names: string[]): Record<string, undefined> {
    return Object.fromEntries(names.map((name) => [NoteKey.turnNotes(this.turn.key) + name, undefined]));
  }

  private variables(): Variables {
    return this.turn.vars.withResults((hostName) => this.run.results.of(hostName));
  }

  private async begin(slot: Slot): Promise<void> {
    const { run, turn, play } = this;
    if (this.startedAt !== undefined) return;
    this.startedAt = run.site.clock.now();
    run.emit({ type: "host-started", host: turn.hostName, play: play.name, version: play.version });
    if (!this.isJournaled) return;
    // A turn that is done over starts from nothing, but for its own tasks, which never run twice.
    const stale = turn.begun
      ? turn.slots.filter(({ pending, hook, key }) => pending && hook && run.journal.get(NoteKey.done(key)))
      : turn.slots.filter(({ step }) => step.role !== "task" && run.journal.get(NoteKey.turn(turn.key)));
    await run.journal.update({
      ...this.forgotten(stale),
      [NoteKey.touched]: true,
      [NoteKey.turn(turn.key)]: "begun",
      [this.positionKey]: slot.step.name,
    });
  }

  private forgotten(slots: readonly Slot[]): Record<string, unknown> {
    return Object.fromEntries(
      slots.flatMap(({ key }) => [
        [NoteKey.done(key), undefined],
        [NoteKey.attempt(key), (this.run.journal.get<number>(NoteKey.attempt(key)) ?? 0) + 1],
      ]),
    );
  }

  private async perform(slot: Slot): Promise<void> {
    await this.reported(slot, async () => {
      const result = await this.resultOf(slot);
      await this.record(slot, result);
      return result;
    });
  }

  private async reported(slot: Slot, work: () => Promise<StepResult>): Promise<void> {
    const { run, turn } = this;
    const about = { host: turn.hostName, step: slot.step.name, name: slot.name };
    const startedAt = run.site.clock.now();
    const finished = (outcome: StepOutcome): void =>
      run.emit({ type: "step-finished", ...about, outcome, seconds: (run.site.clock.now() - startedAt) / SECOND });
    run.emit({ type: "step-started", ...about, version: this.play.version, hook: slot.hook });
    try {
      const result = await work();
      for (const tidy of this.onceRecorded.splice(0)) await tidy();
      finished(result.skipped ? "skipped" : result.changed ? "changed" : "ok");
    } catch (error) {
      finished(error instanceof InterruptedError ? "skipped" : "failed");
      throw error;
    }
  }

  private applies({ task }: Slot): boolean {
    return allHold(task, task.when, this.variables());
  }

  private async resultOf(slot: Slot): Promise<StepResult> {
    const { run, tools, turn } = this;
    if (!this.applies(slot)) return SKIPPED;
    if (slot.step.disrupts || slot.step.name === "cordon") await awaitEtcdElsewhere(run, tools, turn.hostName, true);
    if (turn.member) await this.checkInvariants(slot, turn.member);
    const perform = (): Promise<StepResult> => this.runTask(slot, tools);
    return slot.task.runOnce ? this.once.resultFor(turn, slot, perform) : perform();
  }

  private runTask(slot: Slot, tools: Tools, turn: Turn = this.turn): Promise<StepResult> {
    const { run } = this;
    return runTask({
      run,
      tools,
      turn,
      slot,
      vars: this.variables(),
      version: this.play.version,
      onceRecorded: (tidy) => this.onceRecorded.push(tidy),
      forgetUpgrade: () =>
        run.journal.update(this.forgotten(turn.slots.filter(({ step, hook }) => !hook && step.role !== "task"))),
      markRestored: () => this.awaitReturn().then(() => this.notes.unset(DISTURBED_NOTE)),
    });
  }

  private async checkInvariants({ step, hook }: Slot, member: Member): Promise<void> {
    const { run, tools } = this;
    this.needsControlPlanes = step.disrupts !== undefined && !step.worksOffline;
    if (step.name === "uncordon") return this.awaitReturn();
    await awaitSafety(run, tools, member, step, this.isDisturbed);
    const disturbsNow =
      step.disrupts === "node" || (step.disrupts && (member.isControlPlane || step.role !== "upgrade"));
    // Whatever a playbook does to a drained node may leave it unfit for pods.
    const isOnDrained = this.current?.drain?.step.name === "drain" && step.role === "task" && !hook;
    const mayHarm = disturbsNow || isOnDrained || hook === "kuberoll_before_uncordon";
    const isOffline = step.worksOffline && run.cluster.problem !== undefined;
    if (!this.isDisturbed && (mayHarm || step.disrupts) && !isOffline) await run.watch.awaitFinished(tools);
    await this.keepDrained();
    if (this.isDisturbed || !mayHarm) return;
    const baseline = isOffline ? undefined : await observeBaseline(run, tools, member);
    if (this.mustStop()) throw new InterruptedError(`${member.name}: stopped before ${step.name}`);
    this.isCommitted = true;
    run.watch.suspend(member);
    const prefix = NoteKey.turnNotes(this.turn.key);
    await run.journal.update({ [prefix + DISTURBED_NOTE]: true, [prefix + BASELINE_NOTE]: baseline });
  }

  /** A step may wait for minutes, or try again, between its first check and the call that disrupts. */
  private async recheck(host: Host, stopsStaticPods: () => Promise<boolean>): Promise<void> {
    const { run, tools } = this;
    const { member, hostName } = this.turn;
    if (host.name !== hostName) return;
    // With its kubelet down no pod can leave, and bringing that back harms none.
    await this.keepDrained(async () => (await host.serviceState("kubelet")).active);
    const holdsEtcd = member?.isControlPlane ? this.needsControlPlanes : run.survey.etcdHosts?.has(hostName);
    if (!holdsEtcd || !(await stopsStaticPods())) return;
    if (member?.isControlPlane) await awaitControlPlanes(run, tools, member, true);
    else await awaitEtcdElsewhere(run, tools, hostName, true);
  }

  private async keepDrained(canDrain?: () => Promise<boolean>): Promise<void> {
    const { run, tools, turn, current } = this;
    const drain = current?.drain;
    if (!current || !drain || !turn.member || !this.applies(drain)) return;
    current.drain = undefined;
    try {
      // The drain is not told what follows it, so that it installs nothing meanwhile.
      const again = async (): Promise<void> => {
        if ((await canDrain?.()) !== false) await this.runTask(drain, tools, { ...turn, slots: [] });
      };
      await keepDrained(run, tools, turn.member, this.isDisturbed, drain.step.name === "drain" ? again : undefined);
    } finally {
      current.drain = drain;
    }
  }

  private async awaitReturn(): Promise<void> {
    const { run, tools } = this;
    const { member, hostName } = this.turn;
    await awaitEtcdElsewhere(run, tools, hostName, false);
    if (member) await run.watch.awaitReturn(tools, member, this.baseline);
  }

  private async record(slot: Slot, result: StepResult): Promise<void> {
    const { run, turn } = this;
    const next = pendingAfter(turn, slot);
    const notes = {
      ...run.results.register(turn.hostName, slot.task, result),
      ...(this.isJournaled && {
        [NoteKey.done(slot.key)]: slot.digest ?? true,
        [this.positionKey]: (next ?? slot).step.name,
      }),
      ...(slot.step.name === "uncordon" && this.cleared(DISTURBED_NOTE)),
    };
    const canDoWithout = isRepeatable(slot) && (!next || (isRepeatable(next) && next.step.name !== "uncordon"));
    if (this.isJournaled && canDoWithout) run.journal.post(notes);
    else await run.journal.update(notes);
  }

  private async guarded(step: string | undefined, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.run.halt.abort();
      if (!(error instanceof LockLostError)) await this.giveBack();
      this.end(error instanceof InterruptedError ? "stopped" : "failed");
      throw new TurnError(this.turn.hostName, step, error);
    }
  }

  /** A node that is still as it was goes back into service, with its closing hooks. One that is not stays cordoned. */
  private async giveBack(): Promise<void> {
    const { run, turn, current } = this;
    const { member, hostName } = turn;
    if (!member) return;
    const isOut = run.takenOut.has(member.nodeName);
    const { api } = run.tools({ hostName, settings: PARTING_PATIENCE, mustStop: () => false });
    try {
      if (this.isDisturbed) {
        const node = run.cluster.node(member.nodeName);
        if (node && isTakenOut(node) && !node.spec.unschedulable) await cordonNode(api, member.nodeName, run.id);
        return;
      }
      const hooks = current && openHooks(run.journal, turn, current.slot, isOut);
      // Recorded first: whatever becomes of the closing hooks, a new drain begins with the opening ones.
      if (hooks) await run.journal.update({ ...this.forgotten(hooks.opened), ...hooks.notes });
      await this.runClosing(hooks?.closing, "kuberoll_before_uncordon");
      if (isOut)
        await returnToService({ api, cluster: run.cluster, runNotes: run.journal.notes(NoteKey.runNotes) }, member);
      run.takenOut.delete(member.nodeName);
      await this.runClosing(hooks?.closing, "kuberoll_after_uncordon");
    } catch (error) {
      const message = `It could not be left as it should be: ${messageOf(error)}`;
      run.emit({ type: "notice", level: "warning", host: hostName, message });
    }
  }

  private async runClosing(slots: readonly Slot[] | undefined, hook: HookName): Promise<void> {
    const { run, turn } = this;
    const tools = run.tools({ hostName: turn.hostName, settings: turn.settings, mustStop: () => false });
    for (const slot of slots?.filter((it) => it.hook === hook) ?? []) {
      await this.reported(slot, async () => {
        const result = this.applies(slot) ? await this.runTask(slot, tools) : SKIPPED;
        await run.journal.update(run.results.register(turn.hostName, slot.task, result));
        return result;
      });
    }
  }

  private end(outcome: "done" | "failed" | "stopped"): void {
    const { run, turn, play, startedAt } = this;
    if (turn.member) run.displaced.delete(turn.member.nodeName);
    if (startedAt === undefined) return;
    this.startedAt = undefined;
    run.emit({
      type: "host-finished",
      host: turn.hostName,
      play: play.name,
      outcome,
      seconds: (run.site.clock.now() - startedAt) / SECOND,
    });
  }
}
