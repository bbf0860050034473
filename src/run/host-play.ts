import type { Variables } from "../ansible/inventory/types.js";
import { isOurCordon } from "../kube/marks.js";
import { HOOK_NAMES } from "../plan/playbook/types.js";
import { type HostPlay, type PlannedTask, pendingAfter, type ScheduledPlay } from "../plan/schedule-types.js";
import { mayRun, renderArgs } from "../plan/task-values.js";
import type { StepResult } from "../steps/step.js";
import { StuckError } from "../steps/step-error.js";
import {
  BASELINE,
  CHANGED,
  doneEntry,
  hostPlayEntry,
  PUT_OFF,
  type PutOff,
  positionEntry,
  TOUCHED,
} from "../survey/journal-entries.js";
import { SECOND } from "../util/duration.js";
import { InterruptedError, messageOf } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import type { Run, Tools } from "./context.js";
import { forgotten, SHARED } from "./entries.js";
import type { StepOutcome } from "./events.js";
import { giveBack, keepOut, reportLooseEnd } from "./give-back.js";
import { Guard } from "./guard.js";
import { HostError, PutOffError } from "./host-error.js";
import { awaitControlPlanes } from "./invariants.js";
import { LockLostError } from "./lock.js";
import { runTaskOrLoop } from "./loop.js";
import { NODE_STATES, stateAfter } from "./node-state.js";
import type { RunOnce } from "./run-once.js";
import { soak } from "./soak.js";
import { failureOf } from "./summary.js";

const SKIPPED: StepResult = { changed: false, skipped: true };

/**
 * Between two such steps nothing waits for the journal: if the record is lost, a resumed run repeats both and finds them
 * done. An uncordon does wait, since the steps before it must never be repeated on a node that has pods again.
 */
function isRepeatable({ step, hook, task }: PlannedTask): boolean {
  return step.role !== "task" && !hook && !task.register;
}

function isJournaled({ tasks, isRepeat }: HostPlay): boolean {
  return !isRepeat && tasks.some(({ step }) => step.effect !== "prepares");
}

/** Whether `--deadline`, `--confirm-each` and `--soak` apply: not to downloads and backups, nor to the run's own hooks. */
export function isWorkOnHost(play: ScheduledPlay, hostPlay: HostPlay): boolean {
  return isJournaled(hostPlay) && !HOOK_NAMES.some((hook) => hook === play.key);
}

/** Takes one host through one play. */
export class HostPlayRunner {
  private readonly tools: Tools;
  private readonly guard: Guard;
  private readonly isJournaled: boolean;
  /** An earlier play or run had the node out of service already. */
  private readonly wasOut: boolean;
  private startedAt: number | undefined;
  private current: PlannedTask | undefined;
  private readonly onceRecorded: (() => Promise<void>)[] = [];

  constructor(
    private readonly run: Run,
    private readonly play: ScheduledPlay,
    readonly hostPlay: HostPlay,
    private readonly once: RunOnce,
    /** Whether the host would get a second try, were it put off now. */
    private readonly wouldTryAgain: () => boolean = () => false,
  ) {
    this.isJournaled = isJournaled(hostPlay);
    this.wasOut = hostPlay.member !== undefined && run.takenOut.has(hostPlay.member.nodeName);
    this.tools = run.tools({
      ...hostPlay,
      mustStop: () => this.mustStop(),
      beforeChange: (host, stopsStaticPods) => this.guard.beforeChange(host, stopsStaticPods),
    });
    this.guard = new Guard(run, hostPlay, {
      tools: this.tools,
      applies: (planned) => this.applies(planned),
      drainAgain: (drain) => this.runTask(drain, this.tools),
      stopIfAsked: (planned) => this.stopIfAsked(planned),
    });
  }

  async runAll(): Promise<void> {
    for (const index of this.hostPlay.tasks.keys()) await this.runTaskAt(index);
    await this.finish();
  }

  async runTaskAt(index: number): Promise<void> {
    const planned = this.hostPlay.tasks[index];
    if (!planned) return;
    if (planned.pending) {
      // The hooks that follow an uncordon belong to it.
      if (planned.hook !== "kuberoll_after_uncordon") this.guard.advance("next-task");
      this.current = planned;
      await this.guarded(planned.step.name, async () => {
        this.stopIfAsked(planned);
        await this.begin(planned);
        await this.perform(planned);
      });
    }
    if (planned.step.effect !== "drains" || this.hostPlay.settings.drain) this.guard.advance(planned.step.effect);
  }

  async finish(): Promise<void> {
    const { run, hostPlay } = this;
    const { key, hostName, member, settings } = hostPlay;
    await this.guarded(undefined, async () => {
      this.current = undefined;
      await this.guard.atEnd();
      if (isWorkOnHost(this.play, hostPlay) && member && settings.soakMs > 0) await soak(run, hostPlay, member);
      const over = [positionEntry(hostName), CHANGED.of(key), BASELINE.of(key), SHARED.of(key)].map((entry) =>
        entry.to(undefined),
      );
      if (this.isJournaled) run.journal.post(hostPlayEntry(key).to("done"), ...over);
    });
    const node = member && run.cluster.node(member.nodeName);
    if (member && !(node && isOurCordon(node))) run.takenOut.delete(member.nodeName);
    this.end("done");
  }

  /** For a host that stops between tasks because another has failed. */
  abandon(): void {
    this.end("stopped");
  }

  private mustStop(): boolean {
    return this.run.halt.signal.aborted && NODE_STATES[this.guard.state].mayStop;
  }

  private stopIfAsked({ step }: PlannedTask): void {
    if (this.mustStop()) throw new InterruptedError(`${this.hostPlay.hostName}: stopped before ${step.name}`);
  }

  private variables(planned: PlannedTask): Variables {
    return (planned.guest ?? this.hostPlay).vars.withResults((hostName) => this.run.results.of(hostName, planned));
  }

  private async begin(planned: PlannedTask): Promise<void> {
    const { run, hostPlay, play } = this;
    if (this.startedAt !== undefined) return;
    this.startedAt = run.site.clock.now();
    run.emit({ type: "host-started", host: hostPlay.hostName, play: play.name, version: play.version });
    if (!this.isJournaled) return;
    // A play that is done over starts from nothing, but for its own tasks, which never run twice.
    const isOver = !hostPlay.begun && hostPlayEntry(hostPlay.key).in(run.journal);
    const stale = hostPlay.tasks.filter(
      ({ pending, hook, key, step }) =>
        (pending && (hook || step.isObserved) && doneEntry(key).in(run.journal)) || (isOver && step.role !== "task"),
    );
    await run.journal.update(
      ...forgotten(run.journal, stale),
      TOUCHED.to(true),
      PUT_OFF.of(hostPlay.key).to(undefined),
      hostPlayEntry(hostPlay.key).to("begun"),
      positionEntry(hostPlay.hostName).to(planned.step.name),
    );
  }

  private async perform(planned: PlannedTask): Promise<void> {
    await this.reported(planned, async () => {
      const result = await this.resultOf(planned);
      await this.record(planned, result);
      return this.once.ranElsewhere(planned) ? SKIPPED : result;
    });
  }

  private async reported(planned: PlannedTask, work: () => Promise<StepResult>): Promise<void> {
    const { run, hostPlay } = this;
    const about = { host: hostPlay.hostName, step: planned.step.name, name: planned.name };
    const startedAt = run.site.clock.now();
    const finished = (outcome: StepOutcome): void =>
      run.emit({ type: "step-finished", ...about, outcome, seconds: (run.site.clock.now() - startedAt) / SECOND });
    run.emit({ type: "step-started", ...about, version: this.play.version, hook: planned.hook });
    try {
      const result = await work();
      for (const cleanUp of this.onceRecorded.splice(0)) await cleanUp();
      finished(result.skipped ? "skipped" : result.changed ? "changed" : "ok");
    } catch (error) {
      finished(error instanceof InterruptedError ? "skipped" : "failed");
      throw error;
    }
  }

  private applies(planned: PlannedTask): boolean {
    return mayRun(planned.task, this.variables(planned));
  }

  private async resultOf(planned: PlannedTask): Promise<StepResult> {
    const { tools, hostPlay } = this;
    if (!this.applies(planned)) return SKIPPED;
    const shared = planned.isShared && SHARED.of(hostPlay.key).in(this.run.journal);
    if (shared) return shared;
    // The hook may take it out of a load balancer, which only the other control planes can make up for.
    if (planned.hook === "kuberoll_before_control_plane" && hostPlay.member)
      await awaitControlPlanes(this.run, tools, hostPlay.member, this.guard.state === "changed");
    await this.guard.beforeTask(planned);
    const perform = (): Promise<StepResult> => this.runTask(planned, tools);
    return planned.task.runOnce ? this.once.resultFor(planned, perform) : perform();
  }

  private runTask(planned: PlannedTask, tools: Tools): Promise<StepResult> {
    return runTaskOrLoop({
      run: this.run,
      tools,
      hostPlay: this.hostPlay,
      planned,
      vars: this.variables(planned),
      sharedArgs: planned.isShared ? this.sharedArgs() : undefined,
      version: this.play.version,
      onceRecorded: (cleanUp) => this.onceRecorded.push(cleanUp),
      mayPutOff: () => this.canBePutOff() && this.wouldTryAgain(),
      rollBack: (undo) => this.guard.rollBack(undo),
    });
  }

  private sharedArgs(): unknown[] {
    const { tasks, hostName } = this.hostPlay;
    const sharing = tasks.filter((it) => it.isShared && it.pending && this.applies(it));
    return sharing.map((it) => renderArgs(it.task, it.step, this.variables(it), hostName));
  }

  private async record(planned: PlannedTask, result: StepResult): Promise<void> {
    const { run, hostPlay } = this;
    const next = pendingAfter(hostPlay, planned);
    const changes = run.results.register(hostPlay.hostName, planned, result);
    if (!this.isJournaled) return run.journal.update(...changes);
    changes.push(
      doneEntry(planned.key).to(planned.digest ?? true),
      positionEntry(hostPlay.hostName).to((next ?? planned).step.name),
    );
    const shared = SHARED.of(hostPlay.key);
    if (planned.isShared && result.changed) changes.push(shared.to(result));
    else if (!planned.isShared && planned.step.role !== "support" && !planned.hook && shared.in(run.journal))
      changes.push(shared.to(undefined));
    if (stateAfter(this.guard.state, planned.step.effect) === "returned")
      changes.push(CHANGED.of(hostPlay.key).to(undefined));
    const canDoWithout = isRepeatable(planned) && (!next || (isRepeatable(next) && next.step.effect !== "uncordons"));
    if (canDoWithout) run.journal.post(...changes);
    else await run.journal.update(...changes);
  }

  private async guarded(step: string | undefined, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const isStuck = error instanceof StuckError && this.canBePutOff();
      if (!isStuck) this.run.halt.abort();
      const isBack = !(error instanceof LockLostError) && (await this.leave());
      if (isStuck && isBack) throw this.putOff(new PutOffError(this.hostPlay.hostName, step, error));
      this.run.halt.abort();
      this.end(error instanceof InterruptedError ? "stopped" : "failed");
      throw new HostError(this.hostPlay.hostName, step, error);
    }
  }

  private canBePutOff(): boolean {
    return this.hostPlay.member?.isControlPlane === false && NODE_STATES[this.guard.state].mayStop;
  }

  /** Should the record be lost, a resumed run merely tries the node first. */
  private putOff(error: PutOffError): PutOffError {
    const { run, hostPlay } = this;
    const { message, details, fix } = maskSecrets(failureOf(error), run.site.inventory.secrets());
    const putOff: PutOff = { host: error.host, step: error.step, message, details, fix };
    run.journal.post(PUT_OFF.of(hostPlay.key).to(putOff), positionEntry(hostPlay.hostName).to(undefined));
    this.end(hostPlay.isPutOff ? "failed" : "stopped", putOff);
    return error;
  }

  /** A node that is still as it was goes back into service. One that is not stays cordoned. Returns whether it went back. */
  private async leave(): Promise<boolean> {
    const { run, hostPlay } = this;
    const { member, hostName, settings } = hostPlay;
    if (!member) return false;
    const runHook = (planned: PlannedTask): Promise<void> =>
      this.reported(planned, async () => {
        const tools = run.tools({ hostName, settings, mustStop: () => false });
        const result = this.applies(planned) ? await this.runTask(planned, tools) : SKIPPED;
        await run.journal.update(...run.results.register(hostName, planned, result));
        return result;
      });
    const isChanged = NODE_STATES[this.guard.state].whenStopped === "keep-out";
    try {
      if (!isChanged) return await giveBack(run, hostPlay, member, { at: this.current, wasOut: this.wasOut }, runHook);
      await keepOut(run, hostPlay, member);
    } catch (error) {
      reportLooseEnd(
        run,
        member,
        `it could not be ${isChanged ? "cordoned again" : "uncordoned"}: ${messageOf(error)}`,
      );
    }
    return false;
  }

  private end(outcome: "done" | "failed" | "stopped", putOff?: PutOff): void {
    const { run, hostPlay, play, startedAt } = this;
    if (hostPlay.member) run.drains.displaced.delete(hostPlay.member.nodeName);
    if (startedAt === undefined) return;
    this.startedAt = undefined;
    run.emit({
      type: "host-finished",
      host: hostPlay.hostName,
      play: play.name,
      outcome,
      seconds: (run.site.clock.now() - startedAt) / SECOND,
      putOff,
    });
  }
}
