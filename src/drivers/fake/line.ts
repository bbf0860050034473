import type { ApiRequest } from "../../kube/types.js";
import { LinkError } from "../../util/errors.js";
import type { Model } from "./model.js";
import type { FakeSession } from "./session.js";

/** One call that a session makes. */
export interface Effect {
  target: "host" | "api" | "admin";
  /** `localhost` for the admin host. */
  host: string;
  /** The method of Host or AdminHost. */
  method: string;
  args: readonly unknown[];
  /** For the API's calls, watches included. */
  request?: ApiRequest;
  writes: boolean;
}

export interface Interception extends Effect {
  phase: "before" | "after";
  session: FakeSession;
}

/**
 * `kill` kills the session. `drop` breaks the link: before the effect it does not happen, and after it the reply
 * is lost; the admin host has no link, and ignores it. A status answers for the API server, and applies to API calls alone.
 */
export type Verdict = "kill" | "drop" | { status: number } | undefined;

export interface Hooks {
  intercept(interception: Interception): Verdict;
  /** After an effect that writes. */
  changed(effect: Effect): void;
  /** Each ends its watch with a 410. */
  watches: Set<() => void>;
}

const LATENCY_MS = { host: 30, api: 5, admin: 1 };

export function never<T>(): Promise<T> {
  return new Promise(() => {});
}

/** Carries a session's timers and calls, so that all of them can be cut off at once. */
export class Line {
  state: "open" | "closed" | "killed" = "open";
  frozenUntil = 0;
  readonly killed: Promise<void>;
  private announceKill: () => void = () => {};
  private readonly cleanups = new Set<() => void>();

  constructor(
    private readonly model: Model,
    private readonly session: FakeSession,
    readonly hooks: Hooks,
  ) {
    this.killed = new Promise((resolve) => {
      this.announceKill = resolve;
    });
  }

  end(state: "closed" | "killed"): void {
    if (this.state !== "open") return;
    this.state = state;
    for (const cleanup of [...this.cleanups]) cleanup();
    if (state === "killed") this.announceKill();
  }

  /** Runs `cleanup` when the line ends, or when the returned function is called. */
  untilEnd(cleanup: () => void): () => void {
    const run = (): void => {
      if (this.cleanups.delete(run)) cleanup();
    };
    this.cleanups.add(run);
    return run;
  }

  after(ms: number, callback: () => void, isBackground = false): () => void {
    const whenAwake = (): void => {
      if (this.model.now < this.frozenUntil) cancel = this.timer(this.frozenUntil - this.model.now, whenAwake);
      else callback();
    };
    let cancel = this.timer(ms, whenAwake, isBackground);
    return () => cancel();
  }

  private timer(ms: number, callback: () => void, isBackground = false): () => void {
    if (this.state !== "open") return () => {};
    const fire = (): void => {
      cancel();
      callback();
    };
    const cancel = this.untilEnd(this.model.timeline.addTimer(ms, fire, isBackground));
    return cancel;
  }

  pause(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** `refuse` makes the reply for a verdict with a status. */
  async call<T>(effect: Effect, perform: () => T | Promise<T>, refuse?: (status: number) => T): Promise<T> {
    if (this.state === "closed") throw new LinkError("unreachable", `${effect.host}: the session is closed`);
    await new Promise<void>((resolve) => this.timer(LATENCY_MS[effect.target], resolve));
    try {
      return await this.arrive(effect, perform, refuse);
    } finally {
      if (this.model.now < this.frozenUntil) await this.pause(0);
    }
  }

  private async arrive<T>(effect: Effect, perform: () => T | Promise<T>, refuse?: (status: number) => T): Promise<T> {
    const before = this.consult(effect, "before");
    if (this.state !== "open") return never();
    if (before && refuse) return refuse(before.status);
    const performed = perform();
    const result = performed instanceof Promise ? await performed : performed;
    if (effect.writes) this.hooks.changed(effect);
    const after = this.consult(effect, "after");
    if (this.state !== "open") return never();
    return after && refuse ? refuse(after.status) : result;
  }

  private consult(effect: Effect, phase: "before" | "after"): { status: number } | undefined {
    if (this.state !== "open") return undefined;
    // Spelled out, since spreading objects of several shapes is slow.
    const { target, host, method, args, request, writes } = effect;
    const verdict = this.hooks.intercept({ target, host, method, args, request, writes, phase, session: this.session });
    if (verdict === "kill") this.end("killed");
    if (verdict === "drop" && effect.target !== "admin" && this.state === "open") throw dropped(effect.host);
    return typeof verdict === "object" ? verdict : undefined;
  }
}

export function dropped(host: string): LinkError {
  return new LinkError("dropped", `${host}: the connection was lost`);
}
