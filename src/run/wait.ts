import { ApiDownError } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import { WaitTimeoutError } from "../steps/step-error.js";
import type { Condition, WaitOptions, WaitUntil } from "../steps/waiting.js";
import { type Clock, sleep } from "../util/clock.js";
import { formatDuration, SECOND } from "../util/duration.js";
import { InterruptedError, LinkError } from "../util/errors.js";
import type { WaitTiming } from "./events.js";

/** Conditions that depend on time, such as "steady for 3 s", are tried this often even if nothing changes. */
const TICK_MS = SECOND / 2;
/** Only time ends a steady period, and every node has one. */
const STEADY_TICK_MS = 100;
/** A burst of changes is taken as one. */
const BURST_MS = 25;
/** One try counts for no more than this against a timeout: the rest was a dead link or a sleeping laptop. */
const LONGEST_TRY_MS = 20 * SECOND;

const FIRST_LIST_MS = 2 * SECOND;

export interface WaiterOptions {
  clock: Clock;
  cluster: LiveCluster;
  /** Whose wait it is, for its error. */
  subject: string;
  timeoutMs: number;
  /** How long an outage may last on top of the timeout. */
  outageTimeoutMs: number;
  /** Whether to give up now, because the run is stopping and this is a safe point. */
  mustStop(): boolean;
  onWait(reason: string): void;
  /** Called as a wait ends well, unless its first try held. */
  onWaited?(timing: WaitTiming): void;
}

/** Notes the first change to the cluster since `reset`, so that one that comes during a try is not slept through. */
class Changes {
  firstAt: number | undefined;
  readonly close: () => void;
  private wake: (() => void) | undefined;

  constructor(
    cluster: LiveCluster,
    private readonly clock: Clock,
  ) {
    this.close = cluster.onChange(() => {
      this.firstAt ??= clock.now();
      this.wake?.();
    });
  }

  reset(): void {
    this.firstAt = undefined;
  }

  async next(tickMs: number): Promise<void> {
    if (this.firstAt === undefined) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.wake = undefined;
          cancel();
          resolve();
        };
        const cancel = this.clock.after(tickMs, wake);
        this.wake = wake;
      });
    }
    await sleep(this.clock, BURST_MS);
  }
}

export function waiter({
  clock,
  cluster,
  subject,
  outageTimeoutMs,
  mustStop,
  onWait,
  onWaited,
  ...defaults
}: WaiterOptions): WaitUntil {
  async function tryOnce(condition: Condition, readsCache: boolean): Promise<{ awaited?: string; isOutage: boolean }> {
    // What was seen before the API went away proves nothing now.
    if (readsCache && cluster.problem !== undefined) return { awaited: "the API to answer", isOutage: true };
    try {
      return { awaited: await condition(), isOutage: false };
    } catch (error) {
      if (error instanceof ApiDownError) return { awaited: "the API to answer", isOutage: true };
      if (error instanceof LinkError && error.isTransient)
        return { awaited: `an answer (${error.message})`, isOutage: false };
      throw error;
    }
  }

  async function wait(condition: Condition, options: WaitOptions, changes: Changes | undefined): Promise<void> {
    const { timeoutMs = defaults.timeoutMs, pollMs, whileProgressing, fix, steadyMs = 0 } = options;
    const startedAt = clock.now();
    /** The earliest that the condition can have come true. */
    let trueSince = startedAt;
    let waitedMs = 0;
    let outageMs = 0;
    let shown: string | undefined;
    let lastAwaited: string | undefined;
    for (;;) {
      const began = clock.now();
      changes?.reset();
      const { awaited, isOutage } = await tryOnce(condition, pollMs === undefined);
      if (awaited === undefined) {
        const [seconds, lateSeconds] = [(clock.now() - startedAt) / SECOND, (clock.now() - trueSince) / SECOND];
        if (shown !== undefined) onWaited?.({ reason: shown, seconds, lateSeconds, steadySeconds: steadyMs / SECOND });
        return;
      }
      // The watches' first list is not an outage, unless it drags on.
      const isNews = awaited !== shown && (cluster.hasSynced || !isOutage || outageMs >= FIRST_LIST_MS);
      if (isNews) onWait(awaited);
      if (isNews) shown = awaited;
      if (!isOutage && awaited !== lastAwaited && whileProgressing) waitedMs = 0;
      if (!isOutage) lastAwaited = awaited;
      if (mustStop()) throw new InterruptedError(`${subject}: stopped while waiting for ${awaited}`);
      if (waitedMs >= timeoutMs || outageMs >= outageTimeoutMs) {
        const spent = formatDuration(isOutage ? outageMs : waitedMs);
        throw new WaitTimeoutError(`${subject}: gave up after ${spent} waiting for ${awaited}`, {
          details: isOutage && cluster.problem ? [cluster.problem] : [],
          fix,
        });
      }
      await (changes ? changes.next(steadyMs > 0 ? STEADY_TICK_MS : TICK_MS) : sleep(clock, pollMs ?? 0));
      // The end of a steady period or of an outage is no change that a watch would bring.
      trueSince = steadyMs > 0 || isOutage ? began : (changes?.firstAt ?? began);
      const elapsed = clock.now() - began;
      if (isOutage) outageMs += Math.min(elapsed, LONGEST_TRY_MS);
      else [waitedMs, outageMs] = [waitedMs + Math.min(elapsed, LONGEST_TRY_MS + (pollMs ?? 0)), 0];
    }
  }

  return (condition, options = {}) => {
    const changes = options.pollMs === undefined ? new Changes(cluster, clock) : undefined;
    return wait(condition, options, changes).finally(() => changes?.close());
  };
}
