import type { ListrRenderer, Spinner } from "listr2";
import type { RunEvent } from "../../run/events.js";
import { formatDuration } from "../../util/duration.js";
import { plural } from "../../util/text.js";
import { Board } from "./board.js";
import { boardFrame } from "./board-frame.js";
import { cyan, dim, green, type Line, red, toned, wrap, yellow } from "./line.js";
import { RunTime } from "./run-time.js";
import type { RunView } from "./run-view.js";
import { Screen } from "./screen.js";
import type { OutputStream, Style } from "./style.js";

const FRAME_MS = 160;

/** Events only change the board. Drawing happens on the spinner's beat, so a flood of events costs no more frames. */
class Display {
  private readonly board = new Board();
  private readonly time = new RunTime();
  private kept: Line[] = [];
  private questions = 0;
  private lastEventAt = 0;

  constructor(
    private readonly screen: Screen,
    private readonly style: Style,
    readonly spinner: Spinner,
  ) {}

  handle(event: RunEvent): void {
    this.lastEventAt = Date.parse(event.time);
    this.time.observe(this.lastEventAt);
    if (event.type === "play-started" || event.type === "run-finished") this.keepPlay();
    if (event.type === "notice") {
      const isWarning = event.level === "warning";
      const isNamed = !event.host || event.message.startsWith(event.host);
      const text = toned(isNamed ? event.message : `${event.host}: ${event.message}`, isWarning ? "yellow" : undefined);
      this.kept.push(...wrap([isWarning ? yellow("! ") : cyan("i ")], [text], this.style.width - 1));
    }
    this.board.apply(event, this.lastEventAt);
  }

  draw(): void {
    if (this.questions > 0) return;
    const { width, height } = this.screen;
    this.show(boardFrame(this.board, { width, height, now: this.time.now(), spinner: this.spinner.fetch() }));
  }

  async suspend<T>(work: () => Promise<T>): Promise<T> {
    if (this.questions++ === 0) this.show([]);
    try {
      return await work();
    } finally {
      this.questions--;
    }
  }

  /** Leaves the plays and notices, for the summary to follow. */
  end(): void {
    this.keepPlay();
    this.show([]);
  }

  private show(frame: readonly Line[]): void {
    this.screen.draw(frame, this.kept);
    this.kept = [];
  }

  private keepPlay(): void {
    const { play, rows } = this.board;
    if (!play) return;
    const hasFailed = [...play.hosts].some((host) => rows.get(host)?.state === "failed");
    const isWhole = play.done.size >= play.hosts.size;
    const hosts = `${isWhole ? "" : `${play.done.size} of `}${plural(play.hosts.size, "host")}`;
    const mark = hasFailed ? red("✖ ") : isWhole ? green("✔ ") : yellow("■ ");
    const figures = dim(`  ${hosts} · ${formatDuration(this.lastEventAt - play.since)}`);
    this.kept.push(...wrap([mark], [play.label, figures], this.style.width - 1));
    this.board.play = undefined;
  }
}

/**
 * listr2's own renderer takes over process.stdout, installs signal handlers, and draws every task however short the
 * terminal is. This one does none of that.
 */
class BoardRenderer implements ListrRenderer {
  static nonTTY = true;
  static rendererOptions: { display: Display };
  static rendererTaskOptions: Record<string, never>;
  private readonly display: Display;

  constructor(_tasks: unknown, options: Record<string, Display>) {
    this.display = options.display as Display;
  }

  render(): void {
    this.display.spinner.start(() => this.display.draw(), FRAME_MS);
  }

  end(): void {
    this.display.spinner.stop();
    this.display.end();
  }
}

export async function liveView(stream: OutputStream, style: Style): Promise<RunView> {
  const { Listr, Spinner } = await import("listr2");
  const screen = new Screen(stream, style);
  const display = new Display(screen, style, new Spinner());
  let finish = (): void => {};
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const shown = new Listr<unknown, typeof BoardRenderer>([{ task: () => finished }], {
    renderer: BoardRenderer,
    rendererOptions: { display },
    registerSignalListeners: false,
  }).run();
  return {
    handle: (event) => display.handle(event),
    suspend: (work) => display.suspend(work),
    async close(): Promise<void> {
      finish();
      await shown;
      await screen.outlet.flush();
    },
  };
}
