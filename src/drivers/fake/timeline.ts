import TinyQueue from "tinyqueue";
import type { WorldEvent } from "./state.js";

interface Entry {
  at: number;
  order: number;
  event?: WorldEvent;
  callback?: () => void;
}

/** Shorter real waits are left to add up, since a timer cannot keep them. */
const SHORTEST_PAUSE_MS = 4;

function byTime(a: Entry, b: Entry): number {
  return a.at - b.at || a.order - b.order;
}

/**
 * Virtual time. It moves only while someone waits on a foreground timer, and only once every task that could
 * run has run. The world's own events happen on the way.
 */
export class Timeline {
  /** Virtual seconds to a real second. */
  speed: number | undefined;
  onEvent: (event: WorldEvent) => void = () => {};
  private readonly heap = new TinyQueue<Entry>([], byTime);
  private order = 0;
  private waiting = 0;
  private holds = 0;
  private isArmed = false;
  private pause: NodeJS.Timeout | undefined;
  private anchor: { real: number; virtual: number } | undefined;

  constructor(public now: number) {}

  addEvent(at: number, event: WorldEvent): void {
    this.heap.push({ at, order: this.order++, event });
  }

  pendingEvents(): { at: number; event: WorldEvent }[] {
    return this.heap.data.toSorted(byTime).flatMap(({ at, event }) => (event ? [{ at, event }] : []));
  }

  /** A background timer fires when time passes it, but does not make time pass. */
  addTimer(ms: number, callback: () => void, isBackground = false): () => void {
    const entry: Entry = { at: this.now + (ms > 0 ? Math.ceil(ms) : 0), order: this.order++ };
    const cancel = (): void => {
      if (!entry.callback) return;
      entry.callback = undefined;
      if (!isBackground && --this.waiting === 0) this.arm();
    };
    entry.callback = (): void => {
      cancel();
      callback();
    };
    if (!Number.isFinite(entry.at)) return () => {};
    if (!isBackground) this.waiting++;
    this.heap.push(entry);
    this.arm();
    return cancel;
  }

  /** Stops time until the returned function is called. */
  hold(): () => void {
    this.holds++;
    return () => {
      this.holds--;
      this.arm();
    };
  }

  private arm(): void {
    clearTimeout(this.pause);
    this.pause = undefined;
    if (this.isArmed) return;
    this.isArmed = true;
    setImmediate(this.tick);
  }

  private readonly tick = (): void => {
    this.isArmed = false;
    while (this.waiting > 0 && this.holds === 0) {
      const next = this.heap.peek() as Entry;
      if (next.event || next.callback) {
        if (this.mustPauseFor(next)) return;
        this.now = Math.max(this.now, next.at);
      }
      this.heap.pop();
      if (next.event) this.onEvent(next.event);
      else if (next.callback) {
        // Armed first, so that a callback which throws does not stop time.
        this.arm();
        next.callback();
        return;
      }
    }
    this.anchor = undefined;
  };

  private mustPauseFor({ at }: Entry): boolean {
    if (!this.speed) return false;
    const real = performance.now();
    this.anchor ??= { real, virtual: this.now };
    const wait = this.anchor.real + (at - this.anchor.virtual) / this.speed - real;
    if (wait < SHORTEST_PAUSE_MS) return false;
    if (!this.isArmed) this.pause = setTimeout(() => this.arm(), Math.min(wait, 60_000));
    return true;
  }
}
