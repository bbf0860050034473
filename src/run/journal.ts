import type { Host } from "../host/types.js";
import { JOURNAL_FORMAT, type JournalChange, type RunHeader } from "../survey/journal.js";
import type { Entries, EntryChange } from "../survey/journal-entries.js";
import { type Clock, sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { KuberollError, messageOf } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import type { ClusterLock } from "./lock.js";
import { onMajority } from "./majority.js";

/** A write that must be awaited often follows within this time, and then carries the posted entries too. */
const POST_DELAY_MS = 100;

export interface JournalOptions {
  run: string;
  /** With none, it is kept in memory. */
  controlPlanes: readonly Host[];
  clusterSize: number;
  lock: ClusterLock;
  clock: Clock;
  timeoutMs: number;
}

/** One control plane's copy. Lines that it missed are sent with the next, so every copy is whole up to some point. */
class Copy {
  private written = 0;
  private queue: Promise<boolean> = Promise.resolve(true);
  private failedAt = Number.NEGATIVE_INFINITY;
  problem: string | undefined;

  constructor(
    private readonly host: Host,
    private readonly options: JournalOptions,
  ) {}

  /** `lines` only ever grows. Its first line replaces whatever the host had. */
  catchUp(lines: readonly string[], mode: "append" | "replace"): Promise<boolean> {
    const askedAt = this.options.clock.now();
    const wanted = lines.length;
    this.queue = this.queue.then(async () => {
      if (this.written >= wanted) return true;
      // Whoever queued up behind a failure shares it, or a dead host would collect a backlog of timeouts.
      if (this.failedAt > askedAt) return false;
      const end = lines.length;
      try {
        const fresh = mode === "replace" && this.written === 0;
        if (
          !(await this.host.writeJournal(
            this.options.lock.epoch,
            lines.slice(this.written, end),
            fresh ? "replace" : "append",
          ))
        ) {
          this.problem = `${this.host.name} knows of a later run`;
          return false;
        }
        this.written = end;
        return true;
      } catch (error) {
        this.problem = messageOf(error);
        this.failedAt = this.options.clock.now();
        return false;
      }
    });
    return this.queue;
  }

  idle(): Promise<unknown> {
    return this.queue;
  }
}

/** A run's progress, kept on the control planes. A write returns once a majority has it. */
export class Journal {
  readonly entries: Map<string, unknown>;
  private lines: string[] = [];
  private copies: Copy[];
  private mode: "append" | "replace";
  private sequence = 0;
  private cancelPost: (() => void) | undefined;
  private writers = 0;
  private busySince = 0;
  /** The time during which at least one write was awaited. */
  busyMs = 0;

  /** `earlier` holds the entries of the run being resumed. */
  constructor(
    private readonly options: JournalOptions,
    earlier?: Entries,
  ) {
    this.entries = new Map(earlier);
    this.mode = earlier ? "append" : "replace";
    this.copies = options.controlPlanes.map((host) => new Copy(host, options));
  }

  get run(): string {
    return this.options.run;
  }

  /** A resumed run writes again what it read, since some of that may have reached only a minority. */
  begin(header: RunHeader, ...changes: EntryChange[]): Promise<void> {
    this.apply(changes);
    return this.write([
      { type: "begin", header },
      ...[...this.entries].map(([key, value]): JournalChange => ({ type: "set", key, value })),
    ]);
  }

  /** Leaves one line, which outranks any copy that missed the end. */
  async end(): Promise<void> {
    await this.settled();
    [this.lines, this.mode] = [[], "replace"];
    this.copies = this.options.controlPlanes.map((host) => new Copy(host, this.options));
    await this.write([{ type: "end" }]);
    await this.settled();
  }

  async settled(): Promise<void> {
    if (this.cancelPost) await this.sendPosted();
    await Promise.all(this.copies.map((copy) => copy.idle()));
  }

  /** Sets entries that can do without a write of their own: they go out with the next. */
  jot(...changes: EntryChange[]): void {
    this.queue(this.apply(changes));
  }

  /** Sets entries that nothing need wait for. Should this write fail, the next one carries them. */
  post(...changes: EntryChange[]): void {
    this.jot(...changes);
    this.cancelPost ??= this.options.clock.after(POST_DELAY_MS, () => void this.sendPosted());
  }

  /** Sets several entries in one write. */
  async update(...changes: EntryChange[]): Promise<void> {
    const lines = this.apply(changes);
    if (lines.length > 0) await this.write(lines);
  }

  private apply(changes: readonly EntryChange[]): JournalChange[] {
    return changes.flatMap(([key, value]): JournalChange[] => {
      if (value === undefined) return this.entries.delete(key) ? [{ type: "unset", key }] : [];
      this.entries.set(key, value);
      return [{ type: "set", key, value }];
    });
  }

  private queue(changes: readonly JournalChange[]): void {
    const { run, lock } = this.options;
    for (const change of changes) {
      this.lines.push(
        JSON.stringify({ format: JOURNAL_FORMAT, run, epoch: lock.epoch, sequence: ++this.sequence, ...change }),
      );
    }
  }

  private async write(changes: readonly JournalChange[]): Promise<void> {
    const { clock } = this.options;
    this.queue(changes);
    if (this.writers++ === 0) this.busySince = clock.now();
    try {
      await this.reachMajority();
    } finally {
      if (--this.writers === 0) this.busyMs += clock.now() - this.busySince;
    }
  }

  private async sendPosted(): Promise<void> {
    await attempt(() => this.tryMajority());
  }

  private async tryMajority(): Promise<boolean> {
    const { lock, clusterSize } = this.options;
    this.cancelPost?.();
    this.cancelPost = undefined;
    await lock.confirm();
    return (
      this.copies.length === 0 || onMajority(this.copies, clusterSize, (copy) => copy.catchUp(this.lines, this.mode))
    );
  }

  private async reachMajority(): Promise<void> {
    const { clock, timeoutMs } = this.options;
    const deadline = clock.now() + timeoutMs;
    while (!(await this.tryMajority())) {
      if (clock.now() >= deadline) {
        throw new KuberollError("The run's progress could not be written to a majority of the control planes", {
          details: this.copies.flatMap((copy) => copy.problem ?? []),
          fix: "Bring them back or free space in /var/lib, then run the same command again.",
        });
      }
      await sleep(clock, SECOND);
    }
  }
}
