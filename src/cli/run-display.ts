import type { RunEvent } from "../run/events.js";
import { printable } from "../util/text.js";
import { print, type Questions, type Terminal } from "./terminal.js";
import { jsonLinesView } from "./view/json-lines.js";
import { logFileView } from "./view/log-file.js";
import { plainView } from "./view/plain.js";
import type { RunView } from "./view/run-view.js";
import { styleFor } from "./view/style.js";

/** Sends a run's events to the screen, the log and, later, the report. Plain lines serve until the run is approved. */
export class RunDisplay {
  /** What the report needs: everything but commands' output. */
  readonly events: RunEvent[] = [];
  private screen: RunView;
  private log: RunView | undefined;

  constructor(
    private readonly terminal: Terminal,
    private readonly json: boolean,
    questions: Questions | undefined,
  ) {
    this.screen = json
      ? jsonLinesView(terminal.stdout)
      : plainView(terminal.stdout, styleFor(terminal.stdout, terminal.env));
    if (questions) questions.around = (work) => this.screen.suspend(work);
  }

  async goLive(logPath: string): Promise<void> {
    const { stdout, stderr, env } = this.terminal;
    this.log = logFileView(logPath, (message) => print(stderr, printable(message)));
    const style = styleFor(stdout, env);
    if (this.json || !style.animated) return;
    await this.screen.close();
    this.screen = await (await import("./view/live.js")).liveView(stdout, style);
  }

  handle(event: RunEvent): void {
    if (event.type !== "output") this.events.push(event);
    this.log?.handle(event);
    this.screen.handle(event);
  }

  /** Writes text between the view's lines. */
  aside(write: () => void): Promise<void> {
    return this.screen.suspend(async () => write());
  }

  async close(): Promise<void> {
    await Promise.all([this.screen.close(), this.log?.close()]);
  }
}
