import type { LiveCluster } from "../kube/live-cluster.js";
import { type RunStatus, runStatusOf } from "../survey/status.js";
import { type Clock, sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import { type NodeRow, nodeRow, type PodRow, podRow, RowTracker } from "./watch-rows.js";

const REFRESH_MS = SECOND / 2;
const READ_RUN_MS = 2 * SECOND;
/** A watch that breaks and is at once renewed, or a first list, is not an outage. */
const AWAY_AFTER_MS = 1.5 * SECOND;
const NOT_READ_YET = "not read yet";

/** With `time`, this is a line of `status --watch --json`. */
export type Change =
  | ({ type: "node" } & NodeRow)
  | ({ type: "pod" } & PodRow)
  | { type: "node-removed" | "pod-removed"; name: string }
  | { type: "api"; reachable: boolean; error?: string }
  | ({ type: "run"; error?: string } & RunStatus);

/** The cluster and its run, as they were last seen. */
export class ClusterWatch {
  readonly nodes = new RowTracker(nodeRow);
  readonly pods = new RowTracker(podRow);
  run: RunStatus | undefined;
  /** Why `run` may be out of date. */
  runProblem: string | undefined;
  away: { since: number; problem: string } | undefined;
  private troubledSince: number | undefined;
  private isStale = true;
  private changes: Change[] = [];

  constructor(
    readonly cluster: LiveCluster,
    private readonly clock: Clock,
    private readonly readRun: () => Promise<Parameters<typeof runStatusOf>[0]>,
  ) {}

  /** Calls back with what has changed, which at first is everything, until `stop` aborts. */
  async follow(stop: AbortSignal, show: (changes: Change[], now: number) => void): Promise<void> {
    const { cluster, clock } = this;
    const ended = new AbortController();
    cluster.onChange(() => {
      this.isStale = true;
    });
    cluster.start();
    // Not awaited: a host that has stopped answering must hold up neither the picture nor Ctrl-C.
    void this.followRun(ended.signal);
    try {
      while (!stop.aborted) {
        const now = clock.now();
        this.refreshApi(now);
        show([...this.changes.splice(0), ...this.refreshRows(now)], now);
        await sleep(clock, REFRESH_MS, stop);
      }
    } finally {
      ended.abort();
      cluster.stop();
    }
  }

  private async followRun(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const { value, error } = await attempt(this.readRun);
      const run = value ? runStatusOf(value, this.clock.now()) : this.run;
      if (error !== this.runProblem || JSON.stringify(run) !== JSON.stringify(this.run))
        this.changes.push({ type: "run", ...run, error });
      [this.run, this.runProblem] = [run, error];
      await sleep(this.clock, READ_RUN_MS, stop);
    }
  }

  private refreshRows(now: number): Change[] {
    const { cluster } = this;
    if (!this.isStale || !cluster.hasSynced) return [];
    this.isStale = false;
    const [nodes, pods] = [this.nodes.update(cluster.nodes(), now), this.pods.update(cluster.pods(), now)];
    return [
      ...nodes.changed.map((row): Change => ({ type: "node", ...row })),
      ...nodes.removed.map((name): Change => ({ type: "node-removed", name })),
      ...pods.changed.map((row): Change => ({ type: "pod", ...row })),
      ...pods.removed.map((name): Change => ({ type: "pod-removed", name })),
    ];
  }

  private refreshApi(now: number): void {
    const { problem } = this.cluster;
    const isTroubled = problem !== undefined && problem !== NOT_READ_YET;
    const since = this.troubledSince ?? now;
    const away = isTroubled && now - since >= AWAY_AFTER_MS ? { since, problem } : undefined;
    if (!away !== !this.away) this.changes.push({ type: "api", reachable: !away, error: away?.problem });
    [this.troubledSince, this.away] = [isTroubled ? since : undefined, away];
  }
}
