import type { RunEvent } from "../run/events.js";
import { printable } from "../util/text.js";
import type { RunFiles } from "./run-files.js";
import { print, type Questions, type Terminal } from "./terminal.js";
import { JsonView, type RunView } from "./view/outlet.js";
import { PlainView } from "./view/plain.js";
import { styleFor } from "./view/style.js";

/** Sends a run's events to the screen, the log and, later, the report. Plain lines serve until the run is approved. */
export class RunDisplay {
  /** What the report needs: everything but commands' output. */
  readonly events: RunEvent[] = [];
  screen: RunView;

  constructor(
    private readonly terminal: Terminal,
    private readonly json: boolean,
    private readonly files: RunFiles,
    questions?: Questions,
  ) {
    const { stdout, env } = terminal;
    this.screen = json ? new JsonView(stdout) : new PlainView(stdout, styleFor(stdout, env));
    if (questions) questions.around = (work) => this.screen.suspend(work);
  }

  async goLive(now: () => number): Promise<void> {
    const { stdout, env } = this.terminal;
    this.files.prepare({ withLog: true });
    const style = styleFor(stdout, env);
    if (this.json || !style.animated) return;
    await this.screen.close();
    this.screen = new (await import("./view/live.js")).LiveView(stdout, style).start(now);
  }

  handle(event: RunEvent): void {
    if (event.type !== "output") this.events.push(event);
    this.files.append(event, (message) => print(this.terminal.stderr, printable(message)));
    this.screen.handle(event);
  }

  close(): Promise<void> {
    this.files.closeLog();
    return this.screen.close();
  }
}
