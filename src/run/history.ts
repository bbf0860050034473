import { STATE_DIR } from "../host/facts.js";
import type { Host } from "../host/types.js";
import type { Backup } from "../steps/context.js";
import { journalRecord } from "../survey/history.js";
import {
  bytesOf,
  HISTORY_FORMAT,
  type HistoryRecord,
  KEPT_BYTES,
  listsOf,
  mergeHistory,
  type RecordedAttempt,
  type RecordedRun,
} from "../survey/history-file.js";
import type { UnfinishedRun } from "../survey/journal.js";
import { type Clock, sleep } from "../util/clock.js";
import { Queues } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import { KuberollError, messageOf } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { attempt } from "../util/reading.js";
import type { Origin } from "./events.js";
import type { ClusterLock } from "./lock.js";
import { recordedText } from "./scrub.js";

/** A copy is appended to until it would pass this size, and is then written anew with only what is kept. */
const MOST_BYTES = 4 * KEPT_BYTES;
const LONGEST_ERROR = 500;
/** For the writes that a run can do without. */
const BRIEFLY_MS = 10 * SECOND;

export interface HistoryOptions {
  controlPlanes: readonly Host[];
  clusterSize: number;
  lock: ClusterLock;
  clock: Clock;
  timeoutMs: number;
  origin: Origin;
  secrets(): readonly string[];
  warn(message: string): void;
}

export interface Undertaking extends RecordedRun {
  hosts: readonly string[];
  accepted: readonly string[];
}

/** Records one attempt in the cluster's history, and brings each control plane's copy up to date as it does. */
export class HistoryWriter {
  private readonly startedAt: string;
  private readonly queue = new Queues();
  /** What each control plane is known to hold. */
  private readonly copies = new Map<Host, string[]>();
  private undertaking: Undertaking | undefined;
  private unfinished: UnfinishedRun | undefined;
  private readonly backups: Backup[] = [];
  private ending: Pick<RecordedAttempt, "outcome" | "error" | "endedAt"> | undefined;
  private revision = 0;

  constructor(private readonly options: HistoryOptions) {
    this.startedAt = this.now();
  }

  /** Returns once a majority has it. It is called again if a new survey has changed what the attempt is for. */
  async begin(undertaking: Undertaking, unfinished: UnfinishedRun | undefined): Promise<void> {
    if (JSON.stringify(undertaking) === JSON.stringify(this.undertaking)) return;
    this.undertaking = undertaking;
    this.unfinished ??= unfinished;
    await this.options.lock.confirm();
    await this.write(this.options.timeoutMs);
  }

  /** At once, since a killed attempt has no end to tell of it. Should this write fail, the next one carries it. */
  async addBackup(backup: Backup): Promise<void> {
    this.backups.push(backup);
    await attempt(() => this.write(0));
  }

  /** Never throws. An attempt that has not begun leaves no entry. */
  async end(outcome: NonNullable<RecordedAttempt["outcome"]>, error?: string): Promise<void> {
    if (outcome === this.ending?.outcome) return;
    const line = error && recordedText(error, this.options.secrets()).slice(0, LONGEST_ERROR);
    this.ending = { endedAt: this.now(), outcome, error: line };
    await this.write(BRIEFLY_MS).catch((problem: unknown) =>
      this.options.warn(`${messageOf(problem)}, so \`kuberoll history\` may show this attempt as killed.`),
    );
  }

  private now(): string {
    return new Date(this.options.clock.now()).toISOString();
  }

  private async write(timeoutMs: number): Promise<void> {
    const { controlPlanes, clock, lock } = this.options;
    const { undertaking } = this;
    if (!undertaking || !controlPlanes.every((host) => host.readHistory && host.writeHistory)) return;
    const deadline = clock.now() + timeoutMs;
    for (;;) {
      const problems: string[] = [];
      if (await this.queue.add("", () => this.tryMajority(undertaking, problems))) return;
      if (lock.isLost) throw lock.lost();
      if (clock.now() >= deadline) {
        throw new KuberollError("The history could not be written to a majority of the control planes", {
          details: problems,
          fix: `Bring them back, or see to ${STATE_DIR}/history and the free space there. Then run the same command again.`,
        });
      }
      await sleep(clock, SECOND);
    }
  }

  private async tryMajority(undertaking: Undertaking, problems: string[]): Promise<boolean> {
    const { controlPlanes, clusterSize, lock } = this.options;
    const { copies } = this;
    /** A host that fails is read again next time, since its write may have arrived. */
    async function onEach(hosts: readonly Host[], learn: (host: Host) => Promise<string[] | undefined>): Promise<void> {
      await Promise.all(
        hosts.map(async (host) => {
          const { value, error } = await attempt(() => learn(host));
          if (value) return void copies.set(host, value);
          copies.delete(host);
          problems.push(error ?? `${host.name} knows of a later run`);
        }),
      );
    }
    const unread = controlPlanes.filter((host) => !copies.has(host));
    await onEach(unread, async (host) => host.readHistory?.());
    if (copies.size <= clusterSize / 2) return false;

    const earlier = mergeHistory([...copies.values()]).kept.map(({ record }) => record);
    const own = this.records(undertaking, earlier).map((record) => JSON.stringify(record));
    const { kept, newer } = mergeHistory([...copies.values(), own]);
    const wanted = [...newer, ...kept.map(({ line }) => line)];
    await onEach([...copies.keys()], async (host) => {
      const held = copies.get(host) ?? [];
      const has = new Set(held);
      const missing = wanted.filter((line) => !has.has(line));
      if (bytesOf(held) + bytesOf(missing) > MOST_BYTES)
        return (await host.writeHistory?.(lock.epoch, wanted, "replace")) ? wanted : undefined;
      return (await host.writeHistory?.(lock.epoch, missing, "append")) ? [...held, ...missing] : undefined;
    });
    return copies.size > clusterSize / 2;
  }

  /** This attempt's, after one for a run that the journal alone tells of, and soon will not. */
  private records({ hosts, accepted, ...run }: Undertaking, earlier: readonly HistoryRecord[]): HistoryRecord[] {
    const { lock, clusterSize, origin, secrets } = this.options;
    const { unfinished, startedAt, backups } = this;
    const others = earlier.filter((record) => record.attempt.id !== lock.token);
    const latest = others.at(-1)?.sequence ?? 0;
    const isUnrecorded = unfinished && !others.some((record) => record.run === unfinished.run);
    const before = isUnrecorded ? [journalRecord(unfinished, latest + 1)] : [];
    // The first attempt's stands for the run, also once that attempt is no longer kept.
    const { from } = [...others, ...before].find((record) => record.run === run.run && record.from) ?? run;
    const record: HistoryRecord = {
      format: HISTORY_FORMAT,
      sequence: latest + before.length + 1,
      revision: ++this.revision,
      controlPlanes: clusterSize,
      ...run,
      from,
      attempt: { id: lock.token, ...origin, startedAt, ...this.ending, ...listsOf(hosts, accepted), backups },
    };
    return [...before, maskSecrets(record, secrets())];
  }
}
