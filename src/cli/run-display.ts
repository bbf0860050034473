import type { RunEvent } from "../run/events.js";
import { printable } from "../util/text.js";
import { Choices } from "./choices.js";
import type { RunFiles } from "./run-files.js";
import { print, type Questions, type Terminal } from "./terminal.js";
import { type Line, paint } from "./view/line.js";
import { answerLine, type Offer, offerLines } from "./view/offer.js";
import { JsonView, type RunView } from "./view/outlet.js";
import { PlainView } from "./view/plain.js";
import { styleFor } from "./view/style.js";

/** Sends a run's events to the screen, the log and, later, the report. Plain lines serve until the run is approved. */
export class RunDisplay {
  /** What the report needs: everything but commands' output. */
  readonly events: RunEvent[] = [];
  screen: RunView;
  /** Absent when nobody can answer. */
  readonly choices: Choices | undefined;
  onInterrupt = (): void => {};
  private offered: Offer | undefined;

  constructor(
    private readonly terminal: Terminal,
    private readonly json: boolean,
    private readonly files: RunFiles,
    questions?: Questions,
  ) {
    const { stdout, env } = terminal;
    this.screen = json ? new JsonView(stdout) : new PlainView(stdout, styleFor(stdout, env));
    if (!questions) return;
    const choices = new Choices(terminal, {
      show: (offer) => (this.screen.offer ? this.screen.offer(offer) : this.printOffer(offer)),
      onInterrupt: () => this.onInterrupt(),
      holdTime: questions.holdTime,
    });
    this.choices = choices;
    questions.around = (work) => choices.aside(() => this.screen.suspend(work));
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
    this.choices?.close();
    this.files.closeLog();
    return this.screen.close();
  }

  /** In whole lines, since the run's own come in between. */
  private printOffer(offer: Offer | undefined): void {
    const { stderr, env } = this.terminal;
    const { width, color } = styleFor(stderr, env);
    let lines: Line[] = [["  That question is closed."]];
    if (offer) lines = this.offered ? [answerLine(offer)] : offerLines(offer, width);
    this.offered = offer;
    print(stderr, lines.map((line) => paint(line, color)).join("\n"));
  }
}
