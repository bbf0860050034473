import { type HostPlay, hostPlaysOf, type ScheduledPlay } from "../plan/schedule-types.js";
import { PUT_OFF, type PutOff } from "../survey/journal-entries.js";
import { listOf } from "../util/text.js";
import type { Run } from "./context.js";
import { HostError, type PutOffError } from "./host-error.js";
import type { RunOnce } from "./run-once.js";
import { failureOf } from "./summary.js";

/** So many in a row point to a cause in the cluster, and each further drain would evict pods for nothing. */
const MOST_IN_A_ROW = 3;

export class TooManyPutOffError extends HostError {}

/** One play's workers whose drains have stuck. */
export class PutOffs {
  /** Those whose second try is still to come, each with its batch's `run_once` results. */
  readonly waiting: { hostPlay: HostPlay; once: RunOnce }[] = [];
  readonly stuckAgain: PutOffError[] = [];
  private inARow = 0;

  constructor(private readonly run: Run) {}

  wouldTryAgain({ isPutOff }: HostPlay): boolean {
    return !isPutOff && this.inARow + 1 < MOST_IN_A_ROW;
  }

  noteFinished(): void {
    this.inARow = 0;
  }

  /** Returns the error that the run stops with, if this is one too many. */
  add(hostPlay: HostPlay, once: RunOnce, error: PutOffError): Error | undefined {
    const { halt, emit } = this.run;
    const isOneTooMany = !hostPlay.isPutOff && ++this.inARow >= MOST_IN_A_ROW;
    if (isOneTooMany) halt.abort();
    once.repeatHooks();
    if (hostPlay.isPutOff) this.stuckAgain.push(error);
    else this.waiting.push({ hostPlay, once });
    const fate = hostPlay.isPutOff
      ? "Stuck again"
      : halt.signal.aborted
        ? "Put off"
        : "Put off until the others are done";
    const message = `${fate}, and back in service as it was. ${failureOf(error).details[0] ?? error.message}`;
    emit({ type: "notice", level: "warning", host: error.host, message });
    return isOneTooMany ? new TooManyPutOffError(error.host, error.step, error.cause) : undefined;
  }
}

/**
 * What a later play may do while some workers are stuck: the other workers' share, for the same version.
 * Any other play may take for granted that every node has come through.
 */
export function withoutStuck(
  play: ScheduledPlay,
  version: string | undefined,
  stuck: readonly PutOffError[],
): ScheduledPlay | undefined {
  if (play.version !== version || hostPlaysOf(play).some(({ member }) => !member || member.isControlPlane))
    return undefined;
  const isFree = ({ hostName }: HostPlay): boolean => !stuck.some(({ host }) => host === hostName);
  return { ...play, batches: play.batches.map((batch) => ({ ...batch, hostPlays: batch.hostPlays.filter(isFree) })) };
}

export function stillPutOff({ schedule, journal }: Run): PutOff[] {
  return schedule.flatMap(hostPlaysOf).flatMap(({ key }) => PUT_OFF.of(key).in(journal) ?? []);
}

export function describePutOff(putOff: readonly PutOff[], error: unknown): string[] {
  if (putOff.length === 0) return [];
  const names = listOf(
    putOff.map(({ host }) => host),
    putOff.length,
  );
  return [
    ...(error instanceof TooManyPutOffError
      ? [`${MOST_IN_A_ROW} nodes in a row were put off, so the run stopped.`]
      : []),
    putOff.length === 1
      ? `${names} was put off, and is in service as it was.`
      : `${names} were put off, and are in service as they were.`,
  ];
}
