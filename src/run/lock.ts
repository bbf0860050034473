import { type Host, type HostReader, LOCK_EXPIRY_MS, type LockRecord, type LockState } from "../host/types.js";
import { isLive, readLocks } from "../survey/read-run.js";
import { type Clock, sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { BlockedError, InterruptedError, LockedError } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { onMajority } from "./majority.js";

const RENEW_MS = 5 * SECOND;
/** Well short of the expiry, so that a change begun under a confirmed lock also arrives under it. */
const TRUSTED_MS = LOCK_EXPIRY_MS / 2;
const WATCH_MS = SECOND;
const CLAIM_TRIES = 5;

export class LockLostError extends LockedError {}

function heldBy({ holder, since, command, reason }: LockRecord): LockedError {
  return new LockedError(`Another run holds this cluster's lock: ${holder}, since ${since}`, {
    details: [`It is running \`${command}\`.`, ...(reason ? [`Reason: ${reason}`] : [])],
    fix: "Follow it with `kuberoll status --watch`. If it is killed, its lock expires within 30 seconds.",
  });
}

export interface LockWatch {
  controlPlanes: readonly HostReader[];
  clock: Clock;
  stop?: AbortSignal;
  onWait(reason: string): void;
}

/** Watches a lock until it expires, and returns the highest epoch. A renewal shows that its holder lives. */
export async function outwaitLock({ controlPlanes, clock, stop, onWait }: LockWatch): Promise<number> {
  let first: LockState[] | undefined;
  for (;;) {
    const locks = await readLocks(controlPlanes);
    const live = locks.filter(isLive);
    if (!live[0]) return locks[0]?.record.epoch ?? 0;
    first ??= locks;
    const seen = first;
    const renewed = live.find(
      ({ record }) => !seen.some((old) => old.record.token === record.token && old.record.renewals >= record.renewals),
    );
    if (renewed) throw heldBy(renewed.record);
    onWait(`the lock of ${live[0].record.holder} to be renewed or to expire`);
    await sleep(clock, WATCH_MS, stop);
    if (stop?.aborted) throw new InterruptedError("Interrupted before any change");
  }
}

export interface LockOptions extends LockWatch {
  controlPlanes: readonly Host[];
  /** All of the cluster's control planes, reached or not. */
  clusterSize: number;
  identity: Pick<LockRecord, "token" | "holder" | "command" | "reason">;
  /** How long a majority may be out of reach before the run gives up. */
  timeoutMs: number;
}

/** One run a cluster: a file on a majority of the control planes, renewed over SSH. */
export class ClusterLock {
  private confirmedAt = Number.NEGATIVE_INFINITY;
  private takenBy: LockRecord | undefined;
  private renewal: Promise<boolean> | undefined;
  private readonly released = new AbortController();

  private constructor(
    private readonly options: LockOptions,
    private record: LockRecord,
  ) {}

  static async acquire(options: LockOptions): Promise<ClusterLock> {
    const { clock, identity, controlPlanes } = options;
    let epoch = 0;
    for (let tries = 1; ; tries++) {
      // A read that fails shows no epoch, while an earlier try's claim may stand although its reply was lost.
      epoch = Math.max(epoch, (await outwaitLock(options)) + 1);
      const lock = new ClusterLock(options, {
        format: 1,
        ...identity,
        epoch,
        since: new Date(clock.now()).toISOString(),
        renewals: 0,
      });
      if (await lock.renew()) {
        void lock.keepRenewing();
        return lock;
      }
      await lock.release();
      if (tries === CLAIM_TRIES) {
        if (lock.takenBy) throw heldBy(lock.takenBy);
        throw new BlockedError(
          `The lock needs a majority of the ${options.clusterSize} control planes, and could not be written to enough of them`,
          {
            fix: `Check that ${controlPlanes.map(({ name }) => name).join(", ")} can be reached, and that /var/lib on them can be written to.`,
          },
        );
      }
      // Two that split the votes must not come back at the same moment.
      await sleep(
        clock,
        WATCH_MS + ([...identity.token].reduce((sum, letter) => sum * 31 + letter.charCodeAt(0), tries) % WATCH_MS),
      );
    }
  }

  get epoch(): number {
    return this.record.epoch;
  }

  get token(): string {
    return this.record.token;
  }

  get isLost(): boolean {
    return this.takenBy !== undefined && this.takenBy.epoch > this.epoch;
  }

  /** Returns once the lock is known to be ours, waiting out control planes that are away. */
  async confirm(): Promise<void> {
    const { clock, timeoutMs, onWait } = this.options;
    for (let waited = 0; ; waited += WATCH_MS) {
      if (this.isLost) throw this.lost();
      if (clock.now() - this.confirmedAt < TRUSTED_MS || (await this.renew())) return;
      if (this.isLost) throw this.lost();
      if (waited >= timeoutMs || this.released.signal.aborted) {
        throw new LockLostError("The lock could not be renewed: most control planes are out of reach", {
          fix: "Bring them back, then run the same command again.",
        });
      }
      onWait("a majority of the control planes, to renew the lock");
      await sleep(clock, WATCH_MS);
    }
  }

  lost(): LockLostError {
    const rival = this.takenBy
      ? `${this.takenBy.holder} took it over at ${this.takenBy.since}`
      : "another run took it over";
    return new LockLostError(`This run has lost the cluster's lock: ${rival}`, {
      fix: "Follow that run with `kuberoll status --watch`.",
    });
  }

  async release(): Promise<void> {
    this.released.abort();
    this.confirmedAt = Number.NEGATIVE_INFINITY;
    await Promise.all(this.claims.values());
    await Promise.all(this.options.controlPlanes.map((host) => attempt(() => host.releaseLock(this.record.token))));
  }

  private async keepRenewing(): Promise<void> {
    const { signal } = this.released;
    while (!this.isLost) {
      await sleep(this.options.clock, RENEW_MS, signal);
      if (signal.aborted) return;
      await this.renew();
    }
  }

  private renew(): Promise<boolean> {
    this.renewal ??= this.claimEverywhere().finally(() => {
      this.renewal = undefined;
    });
    return this.renewal;
  }

  /** Claims still under way, which a release must not overtake. */
  private readonly claims = new Set<Promise<unknown>>();

  private async claimEverywhere(): Promise<boolean> {
    if (this.released.signal.aborted) return false;
    const { controlPlanes, clusterSize, clock } = this.options;
    const began = clock.now();
    const record = { ...this.record, renewals: this.record.renewals + 1 };
    this.record = record;
    const isOurs = await onMajority(controlPlanes, clusterSize, async (host) => {
      const claim = attempt(() => host.claimLock(record));
      this.claims.add(claim);
      const standing = (await claim).value?.record;
      this.claims.delete(claim);
      if (standing && standing.token !== record.token && standing.epoch >= (this.takenBy?.epoch ?? 0))
        this.takenBy = standing;
      return standing?.token === record.token && standing.epoch === record.epoch;
    });
    if (isOurs && !this.isLost) this.confirmedAt = began;
    return isOurs && !this.isLost;
  }
}
