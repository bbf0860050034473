import { Spinner } from "listr2";
import type { Plan } from "../../plan/types.js";
import type { RunEvent } from "../../run/events.js";
import { groupBy } from "../../util/collections.js";
import { formatDuration } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import { hostOf, waitOf } from "./event-line.js";
import { splitPlays } from "./fold.js";
import { dim, type Line, MARKS, type Span, toned, wrap } from "./line.js";
import { type LiveRun, liveFrame } from "./live-frame.js";
import { type HostInfo, PlayTasks } from "./live-tasks.js";
import { type Offer, offerLines } from "./offer.js";
import type { RunView } from "./outlet.js";
import { Screen } from "./screen.js";
import { playLabel, titleOf, withHost } from "./words.js";

const FRAME_MS = 160;

/** Events only move the tasks on. Drawing happens on the spinner's beat, so a flood of events costs no more frames. */
export class LiveView extends Screen implements RunView {
  private readonly spinner = new Spinner();
  private run: (LiveRun & { namesVersions: boolean }) | undefined;
  /** A wait that no host's task has taken. */
  private wait = "";
  private kept: Line[] = [];
  private questions = 0;
  private offered: Offer | undefined;
  private redraw = (): void => {};
  private lastEventAt = 0;
  /** A play's tasks take a moment to end, and the events after that keep their order. */
  private applied: Promise<void> = Promise.resolve();

  /** `now` is by the run's clock, which is virtual on the fake. */
  start(now: () => number): this {
    this.redraw = (): void => {
      const { width, height, offered } = this;
      const question = offered ? [[], ...offerLines(offered, width, height - 1)] : [];
      const frame = { width, height: Math.max(0, height - question.length), now: now(), spinner: this.spinner.fetch() };
      if (this.questions === 0)
        this.show([...liveFrame(this.run, this.wait, frame).slice(0, frame.height), ...question]);
    };
    this.spinner.start(this.redraw, FRAME_MS);
    return this;
  }

  offer(offer: Offer | undefined): void {
    this.offered = offer;
    this.redraw();
  }

  handle(event: RunEvent): void {
    if (event.type !== "output" && event.type !== "action") this.applied = this.applied.then(() => this.apply(event));
  }

  override async suspend<T>(work: () => Promise<T>): Promise<T> {
    await this.applied;
    if (this.questions++ === 0) this.show([]);
    return work().finally(() => this.questions--);
  }

  /** Leaves the plays and notices, for the summary to follow. */
  override async close(): Promise<void> {
    this.spinner.stop();
    await this.applied;
    await this.endPlay();
    this.show([]);
    await super.close();
  }

  private async apply(event: RunEvent): Promise<void> {
    const { run } = this;
    const host = hostOf(event);
    this.lastEventAt = Date.parse(event.time);
    const isTaken = host !== undefined && run?.play?.send(host, event);
    if (!isTaken && event.type === "step-started") this.wait = withHost(host, `Hook: ${event.name}`);
    else if (!isTaken) this.wait = waitOf(event) && withHost(host, waitOf(event));
    else if (event.type === "host-started" || event.type === "step-started") this.wait = "";
    if (run) run.waitingSince = this.wait ? (run.waitingSince ?? this.lastEventAt) : undefined;

    if (event.type === "notice") {
      const text = toned(withHost(host, event.message), event.level === "warning" ? "yellow" : undefined);
      this.keep(MARKS[event.level], [text]);
    } else if (event.type === "run-started") this.begin(event.plan, event.time);
    else if (event.type === "progress" && run) run.progress = event;
    else if (event.type === "play-started" && run) {
      await this.endPlay();
      const hosts = event.hosts.map((name): HostInfo => run.hosts.get(name) ?? { name, plays: [] });
      for (const info of hosts) run.hosts.set(info.name, info);
      const title = playLabel(event.play, run.namesVersions ? event.version : undefined);
      run.play = new PlayTasks(event.secondTry ? `${title}: second try` : title, this.lastEventAt, hosts);
    }
  }

  private begin(plan: Plan, time: string): void {
    const hosts = new Map<string, HostInfo>();
    for (const { host: name, versions } of plan.nodes.filter((node) => node.changes))
      hosts.set(name, { name, version: versions.find((change) => change.component === "kubelet")?.from, plays: [] });
    for (const [name, steps] of groupBy(plan.steps, (step) => step.host))
      hosts.set(name, { ...hosts.get(name), name, plays: splitPlays(steps) });
    const progress = { done: 0, total: plan.steps.length, secondsLeft: plan.estimatedSeconds, time };
    this.run = { title: titleOf(plan), since: Date.parse(time), progress, hosts, namesVersions: plan.path.length > 1 };
  }

  private async endPlay(): Promise<void> {
    const play = this.run?.play;
    if (!play) return;
    await play.end();
    const { tasks } = play.list;
    const done = tasks.filter((task) => task.isCompleted()).length;
    const outcome = done === tasks.length ? "done" : tasks.some((task) => task.hasFailed()) ? "failed" : "stopped";
    const hosts = `${outcome === "done" ? "" : `${done} of `}${plural(tasks.length, "host")}`;
    this.keep(MARKS[outcome], [play.title, dim(`  ${hosts} · ${formatDuration(this.lastEventAt - play.since)}`)]);
  }

  private keep(mark: Span, text: Line): void {
    this.kept.push(...wrap([mark], text, this.style.width - 1));
  }

  private show(frame: readonly Line[]): void {
    this.draw(frame, this.kept.splice(0));
  }
}
