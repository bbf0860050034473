import type { RunEvent } from "../../run/events.js";
import { SECOND } from "../../util/duration.js";
import { eventLine, hostOf } from "./event-line.js";
import { spaces, widthOf } from "./line.js";
import type { RunView } from "./outlet.js";
import { Screen } from "./screen.js";

const WAIT_LINE_EVERY_MS = 15 * SECOND;
const SAME_WAIT_EVERY_MS = 60 * SECOND;
const NOTABLE_STEP_SECONDS = 10;
const PROGRESS_LINES = 20;
const WIDEST_HOST = 28;

interface Wait {
  reason: string;
  printedAt: number;
  /** Prints a reason that came too soon, unless it is overtaken: it may be the one that the run is stuck on. */
  later?: NodeJS.Timeout;
}

/** Timestamped lines, for a pipe, a CI job or a dumb terminal. */
export class PlainView extends Screen implements RunView {
  private readonly waits = new Map<string | undefined, Wait>();
  private hostWidth = 0;
  private progressShown = 0;

  handle(event: RunEvent): void {
    if (event.type === "output" || event.type === "action" || event.type === "host-started") return;
    const host = hostOf(event);
    clearTimeout(this.waits.get(host)?.later);
    if (event.type === "run-started") {
      const widest = event.plan.nodes.reduce((most, node) => Math.max(most, widthOf([node.host])), 0);
      this.hostWidth = Math.min(WIDEST_HOST, widest);
    }
    if (event.type === "step-started" || event.type === "play-started") this.waits.delete(host);
    if (event.type === "waiting") this.onWaiting(event);
    else if (this.isNotable(event)) this.print(event);
  }

  override close(): Promise<void> {
    for (const { later } of this.waits.values()) clearTimeout(later);
    return super.close();
  }

  private isNotable(event: RunEvent): boolean {
    if (event.type === "run-finished" || event.type === "waited") return false;
    if (event.type === "step-finished") {
      return event.outcome === "failed" || event.outcome === "skipped" || event.seconds >= NOTABLE_STEP_SECONDS;
    }
    if (event.type !== "progress") return true;
    const before = this.progressShown;
    this.progressShown = Math.floor((event.done / Math.max(1, event.total)) * PROGRESS_LINES);
    return this.progressShown > before;
  }

  private onWaiting(event: RunEvent & { type: "waiting" }): void {
    const { host, reason } = event;
    const time = Date.parse(event.time);
    const last = this.waits.get(host);
    const show = (printedAt: number): void => {
      this.waits.set(host, { reason, printedAt });
      this.print(event);
    };
    const dueAt = last ? last.printedAt + (last.reason === reason ? SAME_WAIT_EVERY_MS : WAIT_LINE_EVERY_MS) : time;
    if (time >= dueAt) show(time);
    else if (last && last.reason !== reason) last.later = setTimeout(() => show(dueAt), dueAt - time).unref();
  }

  private print(event: RunEvent): void {
    const host = hostOf(event);
    const who = host === undefined ? "" : host + spaces(Math.max(0, this.hostWidth - widthOf([host])) + 2);
    this.stamp(event.time, [[who, ...eventLine(event)]]);
  }
}
