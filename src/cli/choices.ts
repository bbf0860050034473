import { emitKeypressEvents, type Key } from "node:readline";
import type { Choose } from "../steps/context.js";
import type { Clock } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import type { Terminal } from "./terminal.js";
import type { Offer } from "./view/offer.js";

/** Keys are read and dropped for this long before a question appears: they were meant for something else. */
const DROP_KEYS_MS = 500;
/** A fake cluster's time would race past the question. It goes on after this long, in case nobody is watching. */
const HOLD_FAKE_TIME_MS = 30 * SECOND;
const LONGEST_ANSWER = 8;

interface Asked extends Omit<Offer, "typed"> {
  settle(chosen?: number): void;
}

export interface ChoicesOptions {
  show(offer: Offer | undefined): void;
  /** In raw mode Ctrl-C arrives as a key, and no signal is sent. */
  onInterrupt(): void;
  holdTime?: Clock["hold"];
}

/** Questions with numbered choices, one at a time, while the run and its view go on. */
export class Choices {
  private readonly queue: Asked[] = [];
  private open: { asked: Asked; end(): void } | undefined;
  private prompts = 0;
  private isClosed = false;

  constructor(
    private readonly terminal: Terminal,
    private readonly options: ChoicesOptions,
  ) {}

  readonly choose: Choose = (question, choices, withdrawn) =>
    new Promise((resolve) => {
      if (withdrawn.aborted) return resolve(undefined);
      const withdraw = (): void => asked.settle();
      const asked: Asked = {
        question,
        choices,
        settle: (chosen) => {
          withdrawn.removeEventListener("abort", withdraw);
          this.queue.splice(this.queue.indexOf(asked), 1);
          this.update();
          resolve(chosen);
        },
      };
      withdrawn.addEventListener("abort", withdraw);
      this.queue.push(asked);
      this.update();
    });

  /** Gives the keyboard to a prompt that the run waits for. The open question comes back after it. */
  aside<T>(prompt: () => Promise<T>): Promise<T> {
    this.prompts++;
    this.update();
    return prompt().finally(() => {
      this.prompts--;
      this.update();
    });
  }

  /** Offers nothing more. What was asked stays unanswered until it is withdrawn. */
  close(): void {
    this.isClosed = true;
    this.update();
  }

  private update(): void {
    const due = this.isClosed || this.prompts > 0 ? undefined : this.queue[0];
    if (due === this.open?.asked) return;
    const { open } = this;
    this.open = undefined;
    open?.end();
    if (due && this.terminal.isInForeground?.() !== false) this.open = { asked: due, end: this.offer(due) };
  }

  /** Returns what takes the question away again. */
  private offer({ question, choices, settle }: Asked): () => void {
    const { stdin } = this.terminal;
    const { show, onInterrupt, holdTime } = this.options;
    let typed: string | undefined;
    function setTyped(text: string): void {
      typed = text;
      show({ question, choices, typed });
    }
    function onKey(text: string | undefined, { name, ctrl }: Key): void {
      if (ctrl && name === "c") onInterrupt();
      else if (typed === undefined) return;
      else if (name === "return" || name === "enter") {
        const chosen = choices.findIndex((_, at) => typed === String(at + 1));
        if (chosen < 0) setTyped("");
        else settle(chosen);
      } else if (name === "backspace") setTyped(typed.slice(0, -1));
      else if (text && !ctrl) setTyped((typed + text).slice(0, LONGEST_ANSWER));
    }
    let resumeTime = holdTime?.();
    function letTimeGo(): void {
      resumeTime?.();
      resumeTime = undefined;
    }
    let appearing: NodeJS.Immediate | undefined;
    // Timers fire before input is read, so in a busy process the old keys could still be waiting.
    function appear(): void {
      appearing = setImmediate(setTyped, "");
    }
    const timers = [setTimeout(appear, DROP_KEYS_MS), setTimeout(letTimeGo, HOLD_FAKE_TIME_MS)];
    const close = (): void => queueMicrotask(() => this.close());
    // A terminal that has hung up fails every call, also the last one here.
    stdin.on("error", close).on("end", close);
    emitKeypressEvents(stdin);
    stdin.setRawMode?.(true);
    stdin.on("keypress", onKey).resume();
    return () => {
      for (const timer of timers) clearTimeout(timer);
      clearImmediate(appearing);
      letTimeGo();
      stdin.off("keypress", onKey).pause();
      stdin.setRawMode?.(false);
      stdin.off("error", close).off("end", close);
      if (typed !== undefined) show(undefined);
    };
  }
}
