import type { AdminHost, BackendSession } from "../../host/backend.js";
import type { Host } from "../../host/types.js";
import type { Clock } from "../../util/clock.js";
import { getOrSet } from "../../util/collections.js";
import { fakeAdmin } from "./admin.js";
import type { ApiServer } from "./api/server.js";
import { FakeHost } from "./host.js";
import { type Hooks, Line } from "./line.js";
import type { Model } from "./model.js";

/** One kuberoll process's view of a world. */
export class FakeSession implements BackendSession {
  readonly clock: Clock;
  readonly admin: AdminHost;
  private readonly line: Line;
  private readonly hosts = new Map<string, Host>();

  constructor(
    private readonly model: Model,
    private readonly api: ApiServer,
    hooks: Hooks,
  ) {
    this.line = new Line(model, this, hooks);
    this.clock = {
      now: () => model.now,
      after: (ms, callback) => this.line.after(ms, callback),
      hold: () => this.line.untilEnd(model.timeline.hold()),
    };
    this.admin = fakeAdmin(model, this.line);
  }

  host({ name }: { name: string }): Host {
    return getOrSet(this.hosts, name, () => new FakeHost(this.model, this.api, this.line, name));
  }

  /** Resolves when the session is killed: race it against the run, which will never end. */
  get killed(): Promise<void> {
    return this.line.killed;
  }

  get isKilled(): boolean {
    return this.line.state === "killed";
  }

  /** As `kill -9`: its calls and timers, pending and future, hang for ever. The world goes on. */
  kill(): void {
    this.line.end("killed");
  }

  /** As a laptop that sleeps: calls that were sent arrive, but no reply or timer does until `ms` have passed. */
  freeze(ms: number): void {
    this.line.frozenUntil = this.model.now + ms;
  }

  async close(): Promise<void> {
    this.line.end("closed");
  }
}
