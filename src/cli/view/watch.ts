import type { LockState } from "../../host/types.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import type { UnfinishedRun } from "../../survey/journal.js";
import { type RunStatus, runStatusOf } from "../../survey/status.js";
import { type Clock, sleep } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { jsonLine } from "./json-lines.js";
import { dim, paint } from "./line.js";
import { Screen } from "./screen.js";
import type { OutputStream, Style } from "./style.js";
import { type Change, changeLine } from "./watch-changes.js";
import { type Picture, watchFrame } from "./watch-frame.js";
import { nodeRow, podRow, RowTracker } from "./watch-rows.js";
import { timeOfDay } from "./words.js";

const LOOK_MS = SECOND / 2;
const READ_RUN_MS = 2 * SECOND;
/** A watch that breaks and is at once renewed, or a first list, is not an outage. */
const AWAY_AFTER_MS = 1.5 * SECOND;
const NOT_READ_YET = "not read yet";

export interface WatchOptions {
  /** The caller starts and stops it. */
  cluster: Pick<LiveCluster, "nodes" | "pods" | "problem" | "hasSynced" | "onChange">;
  clock: Clock;
  readRun: () => Promise<{ lock?: LockState; unfinished?: UnfinishedRun }>;
  stream: OutputStream;
  style: Style;
  json: boolean;
  stop: AbortSignal;
}

class Watcher {
  isStale = true;
  private readonly nodes = new RowTracker(nodeRow);
  private readonly pods = new RowTracker(podRow);
  private run: RunStatus | undefined;
  private runProblem: string | undefined;
  private troubledSince: number | undefined;
  private away: Picture["away"];
  private changes: Change[] = [];

  constructor(private readonly options: WatchOptions) {}

  async followRun(stop: AbortSignal): Promise<void> {
    const { readRun, clock } = this.options;
    while (!stop.aborted) {
      const { value, error } = await attempt(readRun);
      const run = value ? runStatusOf(value) : this.run;
      if (error !== this.runProblem || JSON.stringify(run) !== JSON.stringify(this.run)) {
        this.changes.push({ type: "run", ...run, error });
      }
      [this.run, this.runProblem] = [run, error];
      await sleep(clock, READ_RUN_MS, stop);
    }
  }

  /** What has changed since the last look. The first reports everything. */
  look(now: number): Change[] {
    const { cluster } = this.options;
    this.lookAtApi(now);
    const { changes } = this;
    this.changes = [];
    if (!this.isStale || !cluster.hasSynced) return changes;
    this.isStale = false;
    const [nodes, pods] = [this.nodes.update(cluster.nodes(), now), this.pods.update(cluster.pods(), now)];
    return changes.concat(
      nodes.changed.map((row) => ({ type: "node", ...row })),
      nodes.removed.map(({ name }) => ({ type: "node-removed", name })),
      pods.changed.map((row) => ({ type: "pod", ...row })),
      pods.removed.map(({ name }) => ({ type: "pod-removed", name })),
    );
  }

  picture(now: number): Picture {
    const { nodes, pods, away, run = {}, runProblem } = this;
    return {
      now,
      nodes: nodes.rows,
      pods: pods.rows,
      hasSynced: this.options.cluster.hasSynced,
      away,
      run,
      runProblem,
    };
  }

  private lookAtApi(now: number): void {
    const { problem } = this.options.cluster;
    const isTroubled = problem !== undefined && problem !== NOT_READ_YET;
    const since = this.troubledSince ?? now;
    const away = isTroubled && now - since >= AWAY_AFTER_MS ? { since, problem } : undefined;
    if (!away !== !this.away) this.changes.push({ type: "api", reachable: !away, error: away?.problem });
    [this.troubledSince, this.away] = [isTroubled ? since : undefined, away];
  }
}

/** Shows the cluster as it changes, until `stop` aborts or nobody reads any more. */
export async function watchCluster(options: WatchOptions): Promise<void> {
  const { cluster, clock, stream, style, json, stop } = options;
  const watcher = new Watcher(options);
  const screen = new Screen(stream, style);
  let isRead = true;
  const onLostReader = (): void => {
    isRead = false;
  };
  stream.on("error", onLostReader);
  const unsubscribe = cluster.onChange(() => {
    watcher.isStale = true;
  });
  const show = (now: number): void => {
    const changes = watcher.look(now);
    const time = new Date(now).toISOString();
    if (json) screen.outlet.write(changes.map((change) => jsonLine({ time, ...change })).join(""));
    else if (style.animated) screen.draw(watchFrame(watcher.picture(now), screen.width, screen.height));
    else {
      const stamp = dim(`${timeOfDay(now)}Z  `);
      screen.outlet.write(changes.map((change) => `${paint([stamp, ...changeLine(change)], style.color)}\n`).join(""));
    }
  };
  const ended = new AbortController();
  // Not awaited: a host that has stopped answering must hold up neither the picture nor Ctrl-C.
  void watcher.followRun(ended.signal);
  try {
    while (!stop.aborted && isRead) {
      show(clock.now());
      await sleep(clock, LOOK_MS, stop);
    }
  } finally {
    ended.abort();
    unsubscribe();
    stream.off("error", onLostReader);
  }
  await screen.outlet.flush();
}
