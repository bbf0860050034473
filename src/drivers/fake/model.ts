import { Store, type Tables } from "./api/store.js";
import { Indexes } from "./cluster/indexes.js";
import { Placement } from "./cluster/placement.js";
import type { EventType } from "./events.js";
import type { Harm, Machine, WorldEvent, WorldState } from "./state.js";
import { Timeline } from "./timeline.js";

/** What every part of the fake works on: the state, the API's objects, and the events still to come. */
export class Model {
  readonly timeline: Timeline;
  readonly store: Store = new Store(() => this.timestamp());
  readonly tables: Tables = this.store.tables;
  readonly index = new Indexes(this.tables);
  readonly placement = new Placement(this.tables, this.index);
  readonly controlPlanes: Machine[] = [];
  /** The hosts that run an external etcd, if it is not out of sight. */
  readonly etcdHosts: Machine[] = [];
  /** Called when something that a session may be waiting for has changed on a host. */
  readonly waiters = new Map<Machine, Set<() => void>>();
  /** `type subject` of the events that `once` has queued. */
  readonly queued = new Set<string>();
  private readonly byName = new Map<string, Machine>();
  private readonly byNodeName = new Map<string, Machine>();
  private stamp = { second: Number.NaN, text: "" };

  constructor(
    readonly state: WorldState,
    now: number,
  ) {
    this.timeline = new Timeline(now);
    for (const machine of Object.values(state.machines)) this.addMachine(machine);
  }

  get now(): number {
    return this.timeline.now;
  }

  addMachine(machine: Machine): void {
    Object.defineProperty(this.state.machines, machine.name, { value: machine, enumerable: true });
    this.byName.set(machine.name, machine);
    if (machine.role !== "none") this.byNodeName.set(machine.nodeName, machine);
    if (machine.role === "control-plane") this.controlPlanes.push(machine);
    if (machine.etcdUpAt !== undefined) this.etcdHosts.push(machine);
  }

  findMachine(name: string): Machine | undefined {
    return this.byName.get(name);
  }

  machine(name: string): Machine {
    const machine = this.byName.get(name);
    if (!machine) throw new Error(`the fake has no host named ${name}`);
    return machine;
  }

  machineOf(nodeName: string | undefined): Machine | undefined {
    return this.byNodeName.get(nodeName ?? "");
  }

  /** The time as the API writes it, in whole seconds. */
  timestamp(): string {
    const second = Math.floor(this.now / 1000);
    if (second !== this.stamp.second) this.stamp = { second, text: timestampOf(this.now) };
    return this.stamp.text;
  }

  uniqueId(): string {
    return (36 ** 4 + ++this.state.serial).toString(36);
  }

  later(ms: number, event: WorldEvent): void {
    this.timeline.addEvent(this.now + ms, event);
  }

  /** Queues an event unless the same one is waiting already. */
  once(ms: number, type: EventType, subject = ""): void {
    const key = `${type} ${subject}`;
    if (this.queued.has(key)) return;
    this.queued.add(key);
    this.later(ms, { type, subject });
  }

  wake(machine: Machine): void {
    for (const waiter of [...(this.waiters.get(machine) ?? [])]) waiter();
  }

  /** Calls back on every `wake` of the host, until the returned function is called. */
  onWake(machine: Machine, waiter: () => void): () => void {
    const waiters = this.waiters.get(machine) ?? new Set();
    this.waiters.set(machine, waiters.add(waiter));
    return () => waiters.delete(waiter);
  }

  recordHarm(kind: Harm["kind"], subject: string): void {
    this.state.harms.push({ time: this.now, kind, subject });
  }
}

export function timestampOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}
