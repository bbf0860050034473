import { ApiDownError } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import { type Condition, StepError, type WaitOptions } from "../steps/step.js";
import { type Clock, sleep } from "../util/clock.js";
import { formatDuration, SECOND } from "../util/duration.js";
import { InterruptedError, LinkError } from "../util/errors.js";

/** Conditions that depend on time, such as "steady for 3 s", are tried this often even if nothing changes. */
const TICK_MS = SECOND / 2;
/** A burst of changes is taken as one. */
const BURST_MS = 25;
/** One try counts for no more than this against a timeout: the rest was a dead link or a sleeping laptop. */
const LONGEST_TRY_MS = 20 * SECOND;

const FIRST_LIST_MS = 2 * SECOND;

export class WaitTimeoutError extends StepError {}

export interface WaiterOptions {
  clock: Clock;
  cluster: LiveCluster;
  /** Whose wait it is, for its error. */
  subject: string;
  timeoutMs: number;
  /** How long an outage may last on top of the timeout. */
  patienceMs: number;
  /** Whether to give up now, because the run is stopping and this is a safe point. */
  mustStop(): boolean;
  onWait(reason: string): void;
}

export type WaitUntil = (condition: Condition, options?: WaitOptions) => Promise<void>;

async function nextChange(cluster: LiveCluster, clock: Clock): Promise<void> {
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      cancel();
      unsubscribe();
      resolve();
    };
    const cancel = clock.after(TICK_MS, wake);
    const unsubscribe = cluster.onChange(wake);
  });
  await sleep(clock, BURST_MS);
}

export function waiter({
  clock,
  cluster,
  subject,
  patienceMs,
  mustStop,
  onWait,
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

  return async (condition, { timeoutMs = defaults.timeoutMs, pollMs, whileProgressing, fix } = {}) => {
    let waitedMs = 0;
    let outageMs = 0;
    let shown: string | undefined;
    let lastAwaited: string | undefined;
    for (;;) {
      const began = clock.now();
      const { awaited, isOutage } = await tryOnce(condition, pollMs === undefined);
      if (awaited === undefined) return;
      // The watches' first list is not an outage, unless it drags on.
      const isNews = awaited !== shown && (cluster.hasSynced || !isOutage || outageMs >= FIRST_LIST_MS);
      if (isNews) onWait(awaited);
      if (isNews) shown = awaited;
      if (!isOutage && awaited !== lastAwaited && whileProgressing) waitedMs = 0;
      if (!isOutage) lastAwaited = awaited;
      if (mustStop()) throw new InterruptedError(`${subject}: stopped while waiting for ${awaited}`);
      if (waitedMs >= timeoutMs || outageMs >= patienceMs) {
        const spent = formatDuration(isOutage ? outageMs : waitedMs);
        throw new WaitTimeoutError(`${subject}: gave up after ${spent} waiting for ${awaited}`, {
          details: isOutage && cluster.problem ? [cluster.problem] : [],
          fix,
        });
      }
      await (pollMs === undefined ? nextChange(cluster, clock) : sleep(clock, pollMs));
      const elapsed = clock.now() - began;
      if (isOutage) outageMs += Math.min(elapsed, LONGEST_TRY_MS);
      else [waitedMs, outageMs] = [waitedMs + Math.min(elapsed, LONGEST_TRY_MS + (pollMs ?? 0)), 0];
    }
  };
}

/** A condition that must hold for `ms` without a break. */
export function steadily(clock: Clock, ms: number, what: string, condition: Condition): Condition {
  let since: number | undefined;
  let lastTry = clock.now();
  return async () => {
    // Nothing is known about a stretch in which it could not be tried.
    if (clock.now() - lastTry > 4 * TICK_MS + SECOND) since = undefined;
    const awaited = await condition();
    lastTry = clock.now();
    since = awaited === undefined ? (since ?? lastTry) : undefined;
    return awaited ?? (lastTry - (since ?? lastTry) >= ms ? undefined : what);
  };
}
