import type { Variables } from "../inventory/types.js";
import { isOurCordon } from "../kube/marks.js";
import { NoteKey, pendingAfter, type ScheduledPlay, type Slot, type Turn } from "../plan/schedule-types.js";
import { inTask } from "../plan/turn-tasks.js";
import { BASELINE_NOTE, returnToService } from "../steps/node-state.js";
import type { Notes, StepResult } from "../steps/step.js";
import type { Member } from "../survey/types.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError, messageOf } from "../util/errors.js";
import type { Run, Tools } from "./context.js";
import type { StepOutcome } from "./events.js";
import { awaitControlPlanes, awaitSafety, observeBaseline } from "./invariants.js";
import { POSITION_PREFIX } from "./journal-state.js";
import { LockLostError } from "./lock.js";
import type { RunOnce } from "./run-once.js";
import { soak } from "./soak.js";
import { runTask } from "./task.js";
import { TurnError } from "./turn-error.js";

/** These change nothing that runs, and converge by themselves, so they leave no trace in the journal. */
const PREPARATORY_STEPS: ReadonlySet<string> = new Set(["stage", "keep_edits", "back_up"]);
/** Set while the node is not as it was: from its first disruptive step until it is back in service. */
const DISTURBED_NOTE = "disturbed";
/** How long a run that is stopping waits for the API, to uncordon. */
const PARTING_PATIENCE = { readyTimeoutMs: 60 * SECOND, reconnectTimeoutMs: 60 * SECOND };

/**
 * Between two such steps nothing waits for the journal: if the record is lost, a resumed run repeats both and finds them
 * done. An uncordon does wait, since the steps before it must never be repeated on a node that has pods again.
 */
function isRepeatable({ step, hook, task }: Slot): boolean {
  return step.role !== "task" && !hook && !task.register;
}

/** Takes one host through one play. */
export class TurnRunner {
  private readonly tools: Tools;
  private readonly notes: Notes;
  private readonly isJournaled: boolean;
  private startedAt: number | undefined;
  /** Stopping now would leave the node worse off than going on. */
  private isCommitted: boolean;
  private isDrained = false;
  private needsControlPlanes = false;

  constructor(
    private readonly run: Run,
    private readonly play: ScheduledPlay,
    readonly turn: Turn,
    private readonly once: RunOnce,
  ) {
    this.notes = run.journal.notes(NoteKey.turnNotes(turn.key));
    this.isCommitted = this.isDisturbed;
    this.isJournaled = turn.slots.some(({ step }) => !PREPARATORY_STEPS.has(step.name));
    this.tools = run.tools({
      hostName: turn.hostName,
      settings: turn.settings,
      mustStop: () => this.mustStop(),
      beforeDisruption: turn.member?.isControlPlane ? ({ name }) => this.recheckControlPlanes(name) : undefined,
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
    await this.guarded(slot.step.name, async () => {
      if (this.mustStop()) throw new InterruptedError(`${this.turn.hostName}: stopped before ${slot.step.name}`);
      await this.begin(slot);
      await this.perform(slot);
    });
  }

  async finish(): Promise<void> {
    const { run, turn } = this;
    await this.guarded(undefined, async () => {
      this.isCommitted = false;
      if (this.play.disruptive && turn.member && turn.settings.soakMs > 0)
        await soak(run, this.tools, turn, turn.member);
      if (this.isJournaled) {
        run.journal.post({
          [NoteKey.turn(turn.key)]: "done",
          [this.positionKey]: undefined,
          ...this.cleared(DISTURBED_NOTE, BASELINE_NOTE),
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
    const registered = this.run.journal.get<Record<string, unknown>>(NoteKey.registered(this.turn.hostName));
    return registered ? this.turn.vars.withFacts(registered) : this.turn.vars;
  }

  private async begin(slot: Slot): Promise<void> {
    const { run, turn, play } = this;
    if (this.startedAt !== undefined) return;
    this.startedAt = run.site.clock.now();
    run.emit({ type: "host-started", host: turn.hostName, play: play.name, version: play.version });
    if (!this.isJournaled) return;
    // A turn that is done over starts from nothing, but for its own tasks, which never run twice.
    const stale = turn.begun
      ? []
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
    const { run, turn } = this;
    const about = { host: turn.hostName, step: slot.step.name, name: slot.name };
    const startedAt = run.site.clock.now();
    const finished = (outcome: StepOutcome): void =>
      run.emit({ type: "step-finished", ...about, outcome, seconds: (run.site.clock.now() - startedAt) / SECOND });
    run.emit({ type: "step-started", ...about, version: this.play.version, hook: slot.hook });
    try {
      const result = await this.resultOf(slot);
      await this.record(slot, result);
      finished(result.skipped ? "skipped" : result.changed ? "changed" : "ok");
    } catch (error) {
      finished(error instanceof InterruptedError ? "skipped" : "failed");
      throw error;
    }
  }

  private async resultOf(slot: Slot): Promise<StepResult> {
    const { run, tools, turn } = this;
    const vars = this.variables();
    if (!inTask(slot.task, () => slot.task.when.every((expression) => vars.test(expression))))
      return { changed: false, skipped: true };
    if (turn.member) await this.checkInvariants(slot, turn.member);
    const perform = (): Promise<StepResult> =>
      runTask({
        run,
        tools,
        turn,
        slot,
        vars,
        version: this.play.version,
        forgetUpgrade: () =>
          run.journal.update(this.forgotten(turn.slots.filter(({ step, hook }) => !hook && step.role !== "task"))),
        markRestored: () => this.notes.unset(DISTURBED_NOTE),
      });
    return slot.task.runOnce ? this.once.resultFor(turn, slot, perform) : perform();
  }

  private async checkInvariants({ step, hook }: Slot, member: Member): Promise<void> {
    const { run, tools } = this;
    this.needsControlPlanes = step.disrupts !== undefined && !step.worksOffline;
    await awaitSafety(run, tools, member, step, this.isDisturbed);
    const disturbsNow =
      step.disrupts === "node" || (step.disrupts && (member.isControlPlane || step.role !== "upgrade"));
    // Whatever a playbook does to a drained node may leave it unfit for pods.
    if (!disturbsNow && !(this.isDrained && step.role === "task" && !hook) && hook !== "kuberoll_before_uncordon")
      return;
    if (this.isDisturbed) return;
    const baseline = step.worksOffline && run.cluster.problem ? undefined : await observeBaseline(run, tools, member);
    if (this.mustStop()) throw new InterruptedError(`${member.name}: stopped before ${step.name}`);
    this.isCommitted = true;
    const prefix = NoteKey.turnNotes(this.turn.key);
    await run.journal.update({ [prefix + DISTURBED_NOTE]: true, [prefix + BASELINE_NOTE]: baseline });
  }

  /** A step may wait for minutes, or try again, between its first check and the call that disrupts. */
  private async recheckControlPlanes(hostName: string): Promise<void> {
    const { member } = this.turn;
    if (this.needsControlPlanes && member?.name === hostName)
      await awaitControlPlanes(this.run, this.tools, member, true);
  }

  private async record(slot: Slot, result: StepResult): Promise<void> {
    const { run, turn } = this;
    if (slot.step.name === "drain" || slot.step.name === "uncordon") this.isDrained = slot.step.name === "drain";
    const registeredKey = NoteKey.registered(turn.hostName);
    const { register } = slot.task;
    const next = pendingAfter(turn, slot);
    const notes = {
      ...(register && { [registeredKey]: { ...run.journal.get<object>(registeredKey), [register]: result } }),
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

  /** A node that is still as it was goes back into service. One that is not stays cordoned. */
  private async giveBack(): Promise<void> {
    const { run, turn } = this;
    const { member, hostName } = turn;
    if (!member || this.isDisturbed || !run.takenOut.has(member.nodeName)) return;
    try {
      const { api } = run.tools({ hostName, settings: PARTING_PATIENCE, mustStop: () => false });
      await returnToService({ api, cluster: run.cluster, runNotes: run.journal.notes(NoteKey.runNotes) }, member);
      run.takenOut.delete(member.nodeName);
    } catch (error) {
      run.emit({
        type: "notice",
        level: "warning",
        host: hostName,
        message: `It could not be uncordoned: ${messageOf(error)}`,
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
