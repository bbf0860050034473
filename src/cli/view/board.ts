import type { Plan } from "../../plan/types.js";
import type { RunEvent } from "../../run/events.js";
import { SECOND } from "../../util/duration.js";
import { playLabel, titleOf, waitingFor } from "./words.js";

export interface Row {
  host: string;
  state: "idle" | "running" | "failed" | "stopped";
  /** The kubelet's. */
  version?: string;
  /** The turns that the plan still has for it, the current one included. */
  turns: { play: string; version?: string }[];
  step?: { name: string; version?: string; since: number };
  waiting?: string;
  cordoned: boolean;
  evicted: number;
  /** Spent in its finished turns. */
  seconds: number;
  /** Rises with every turn that ends, on any host. */
  finishedAs: number;
}

export interface Play {
  label: string;
  since: number;
  hosts: ReadonlySet<string>;
  done: Set<string>;
}

/** Where a run stands, as its events tell it. */
export class Board {
  readonly rows = new Map<string, Row>();
  title: string | undefined;
  startedAt = 0;
  play: Play | undefined;
  /** What the whole run is waiting for. */
  waiting: string | undefined;
  progress = { done: 0, total: 0, secondsLeft: 0, at: 0 };
  private turnsEnded = 0;
  private hasPasses = false;

  apply(event: RunEvent, time: number): void {
    if (event.type === "output") return;
    const host = "host" in event ? event.host : undefined;
    if (host === undefined) this.applyToRun(event, time);
    else this.applyToRow(this.rowOf(host), event, time);
  }

  /** Counts down between estimates, but a node that is stuck does not use up the time of those after it. */
  secondsLeft(now: number): number {
    const { secondsLeft, at } = this.progress;
    const rows = [...this.rows.values()];
    const turns = rows.reduce((sum, row) => sum + row.turns.length, 0);
    const running = rows.filter((row) => row.state === "running").length;
    return Math.max(secondsLeft - (now - at) / SECOND, secondsLeft * Math.max(0, 1 - running / Math.max(1, turns)));
  }

  private applyToRun(event: RunEvent, time: number): void {
    this.waiting = event.type === "waiting" ? waitingFor(event.reason) : undefined;
    if (event.type === "run-started") this.begin(event.plan, time);
    else if (event.type === "play-started") {
      const label = playLabel(event.play, this.hasPasses ? event.version : undefined);
      this.play = { label, since: time, hosts: new Set(event.hosts), done: new Set() };
    } else if (event.type === "progress") {
      this.progress = { done: event.done, total: event.total, secondsLeft: event.secondsLeft, at: time };
    }
  }

  private applyToRow(row: Row, event: RunEvent, time: number): void {
    row.waiting = event.type === "waiting" ? waitingFor(event.reason) : undefined;
    if (event.type === "host-started") {
      this.waiting = undefined;
      Object.assign(row, { state: "running", step: { name: event.play, since: time } });
      const at = row.turns.findIndex(({ play, version }) => play === event.play && version === event.version);
      if (at < 0) row.turns.unshift({ play: event.play, version: event.version });
      else row.turns.splice(0, at);
    } else if (event.type === "step-started") {
      this.waiting = undefined;
      Object.assign(row, { state: "running", evicted: 0 });
      row.step = { name: event.hook ? `Hook: ${event.name}` : event.name, version: event.version, since: time };
    } else if (event.type === "step-finished") {
      if (event.outcome === "changed" || event.outcome === "ok") noteEffect(row, event.step);
      // Hooks of the whole run have steps but no turn, so nothing else would end them.
      if (!this.play?.hosts.has(row.host) || this.play.done.has(row.host)) {
        row.state = event.outcome === "failed" ? "failed" : "idle";
      }
    } else if (event.type === "pod-evicted") row.evicted++;
    else if (event.type === "host-finished") {
      row.state = event.outcome === "done" ? "idle" : event.outcome;
      row.seconds += event.seconds;
      row.finishedAs = ++this.turnsEnded;
      if (event.outcome !== "done") return;
      row.turns.shift();
      this.play?.done.add(row.host);
    }
  }

  private begin(plan: Plan, time: number): void {
    this.title = titleOf(plan);
    this.startedAt = time;
    this.hasPasses = plan.path.length > 1;
    this.progress = { done: 0, total: plan.steps.length, secondsLeft: plan.estimatedSeconds, at: time };
    this.rows.clear();
    for (const { host, versions } of plan.nodes.filter((node) => node.changes)) {
      this.rowOf(host).version = versions.find((change) => change.component === "kubelet")?.from;
    }
    for (const { host, play, version } of plan.steps) {
      const { turns } = this.rowOf(host);
      const last = turns.at(-1);
      if (last?.play !== play || last.version !== version) turns.push({ play, version });
    }
  }

  private rowOf(host: string): Row {
    let row = this.rows.get(host);
    if (!row) {
      row = { host, state: "idle", turns: [], cordoned: false, evicted: 0, seconds: 0, finishedAs: 0 };
      this.rows.set(host, row);
    }
    return row;
  }
}

function noteEffect(row: Row, step: string): void {
  if (step === "cordon" || step === "drain") row.cordoned = true;
  else if (step === "uncordon") row.cordoned = false;
  else if (step === "restart_kubelet") row.version = row.step?.version ?? row.version;
}
