import type { Variables } from "../ansible/inventory/types.js";
import { isOurCordon } from "../kube/marks.js";
import { HOOK_NAMES } from "../plan/playbook/types.js";
import { NoteKey, pendingAfter, type ScheduledPlay, type Slot, type Turn } from "../plan/schedule-types.js";
import { allHold } from "../plan/task-values.js";
import { BASELINE_NOTE } from "../steps/node/node-state.js";
import type { StepResult } from "../steps/step.js";
import { POSITION_PREFIX } from "../survey/journal.js";
import { DISTURBED_NOTE, MANIFESTS_NOTE } from "../survey/unfinished.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError, messageOf } from "../util/errors.js";
import type { Run, Tools } from "./context.js";
import type { StepOutcome } from "./events.js";
import { forgotten, giveBack, keepOut, reportLooseEnd } from "./give-back.js";
import { LockLostError } from "./lock.js";
import type { RunOnce } from "./run-once.js";
import { soak } from "./soak.js";
import { runTask } from "./task.js";
import { TurnError } from "./turn-error.js";
import { TurnGuard } from "./turn-guard.js";

/** These change nothing that runs, and converge by themselves, so they leave no trace in the journal. */
const PREPARATORY_STEPS: ReadonlySet<string> = new Set(["stage", "keep_edits", "back_up"]);
const SKIPPED: StepResult = { changed: false, skipped: true };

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
  private readonly guard: TurnGuard;
  private readonly isJournaled: boolean;
  private readonly wasOut: boolean;
  private startedAt: number | undefined;
  /** Stopping now would leave the node worse off than going on. */
  private isCommitted: boolean;
  private current: Slot | undefined;
  private readonly onceRecorded: (() => Promise<void>)[] = [];

  constructor(
    private readonly run: Run,
    private readonly play: ScheduledPlay,
    readonly turn: Turn,
    private readonly once: RunOnce,
  ) {
    this.isJournaled = isJournaled(turn);
    this.wasOut = turn.member !== undefined && run.takenOut.has(turn.member.nodeName);
    this.tools = run.tools({
      hostName: turn.hostName,
      settings: turn.settings,
      mustStop: () => this.mustStop(),
      beforeChange: (host, stopsStaticPods) => this.guard.beforeChange(host, stopsStaticPods),
    });
    this.guard = new TurnGuard(run, turn, {
      tools: this.tools,
      applies: (slot) => this.applies(slot),
      drainAgain: (drain) => this.runTask(drain, this.tools),
      commit: (slot) => {
        this.stopIfAsked(slot);
        this.isCommitted = true;
      },
    });
    this.isCommitted = this.guard.isDisturbed;
  }

  async runAll(): Promise<void> {
    for (const index of this.turn.slots.keys()) await this.runSlot(index);
    await this.finish();
  }

  async runSlot(index: number): Promise<void> {
    const slot = this.turn.slots[index];
    if (!slot?.pending) return;
    // The hooks that follow an uncordon belong to it.
    if (!this.guard.isDisturbed && slot.hook !== "kuberoll_after_uncordon") this.isCommitted = false;
    this.current = slot;
    await this.guarded(slot.step.name, async () => {
      this.stopIfAsked(slot);
      await this.begin(slot);
      await this.perform(slot);
    });
  }

  async finish(): Promise<void> {
    const { run, turn } = this;
    await this.guarded(undefined, async () => {
      this.current = undefined;
      await this.guard.atEnd();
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

  private get positionKey(): string {
    return POSITION_PREFIX + this.turn.hostName;
  }

  private mustStop(): boolean {
    return this.run.halt.signal.aborted && !this.isCommitted;
  }

  private stopIfAsked({ step }: Slot): void {
    if (this.mustStop()) throw new InterruptedError(`${this.turn.hostName}: stopped before ${step.name}`);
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
      ...forgotten(run.journal, stale),
      [NoteKey.touched]: true,
      [NoteKey.turn(turn.key)]: "begun",
      [this.positionKey]: slot.step.name,
    });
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
    const { tools, turn } = this;
    if (!this.applies(slot)) return SKIPPED;
    await this.guard.beforeTask(slot);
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
        run.journal.update(
          forgotten(
            run.journal,
            turn.slots.filter(({ step, hook }) => !hook && step.role !== "task"),
          ),
        ),
      markRestored: () => this.guard.markRestored(),
    });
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
      ...(slot.step.effect === "uncordons" && this.cleared(DISTURBED_NOTE)),
    };
    const canDoWithout = isRepeatable(slot) && (!next || (isRepeatable(next) && next.step.effect !== "uncordons"));
    if (this.isJournaled && canDoWithout) run.journal.post(notes);
    else await run.journal.update(notes);
  }

  private async guarded(step: string | undefined, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.run.halt.abort();
      if (!(error instanceof LockLostError)) await this.leave();
      this.end(error instanceof InterruptedError ? "stopped" : "failed");
      throw new TurnError(this.turn.hostName, step, error);
    }
  }

  /** A node that is still as it was goes back into service. One that is not stays cordoned. */
  private async leave(): Promise<void> {
    const { run, turn } = this;
    const { member, hostName, settings } = turn;
    if (!member) return;
    const runHook = (slot: Slot): Promise<void> =>
      this.reported(slot, async () => {
        const tools = run.tools({ hostName, settings, mustStop: () => false });
        const result = this.applies(slot) ? await this.runTask(slot, tools) : SKIPPED;
        await run.journal.update(run.results.register(hostName, slot.task, result));
        return result;
      });
    const isChanged = this.guard.isDisturbed;
    try {
      await (isChanged
        ? keepOut(run, member)
        : giveBack(run, turn, member, { at: this.current, wasOut: this.wasOut }, runHook));
    } catch (error) {
      reportLooseEnd(
        run,
        member,
        `it could not be ${isChanged ? "cordoned again" : "uncordoned"}: ${messageOf(error)}`,
      );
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
