import type { InventoryHost } from "../../ansible/inventory/types.js";
import type { Play, Playbook } from "../playbook/types.js";
import { type GuestPlay, guestPlaysOf } from "./guests.js";

export interface Guest extends GuestPlay {
  /** The names of the nodes whose drains take its tasks. */
  carriers: ReadonlySet<string>;
  /** The hosts on which it is a play of its own. */
  others: InventoryHost[];
}

/** Keeps one playbook of `--with` in its order: a play of its own runs before any drain takes a later play's tasks. */
export class GuestQueue {
  readonly plays: Guest[];
  private done = 0;

  constructor(playbook: Playbook, hostsOf: (play: Play) => InventoryHost[], drained: ReadonlySet<string>) {
    this.plays = guestPlaysOf(playbook).map((guest) => {
      const hosts = hostsOf(guest.play);
      const carriers = new Set(guest.joinsDrain ? hosts.flatMap(({ name }) => (drained.has(name) ? name : [])) : []);
      return { ...guest, carriers, others: hosts.filter(({ name }) => !carriers.has(name)) };
    });
  }

  /** Those that come before all work in drains, and before that of these hosts. */
  dueBefore(hosts: readonly InventoryHost[]): Guest[] {
    const first = this.plays.findIndex(({ carriers }) => carriers.size > 0);
    const theirs = this.plays.findLastIndex(({ carriers }) => hosts.some(({ name }) => carriers.has(name)));
    return first < 0 ? this.rest() : this.upTo(Math.max(first, theirs));
  }

  rest(): Guest[] {
    return this.upTo(this.plays.length);
  }

  private upTo(end: number): Guest[] {
    const due = this.plays.slice(this.done, end);
    this.done += due.length;
    return due;
  }
}
