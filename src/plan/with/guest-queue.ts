import type { InventoryHost } from "../../ansible/inventory/types.js";
import { InputError } from "../../util/errors.js";
import type { Play, Playbook } from "../playbook/types.js";
import { type GuestPlay, guestPlaysOf } from "./guests.js";

export interface Guest extends GuestPlay {
  /** The names of the nodes whose drains take its tasks. */
  carriers: ReadonlySet<string>;
  /** The hosts on which it is a play of its own. */
  others: InventoryHost[];
}

/** Keeps one playbook of `--with` in its order: a play of its own runs between the drains that take its neighbours' tasks. */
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

  /** Those that come before all work in drains, and before that of these hosts. `served` have had theirs. */
  dueBefore(hosts: readonly InventoryHost[], served: ReadonlySet<string>): Guest[] {
    const first = this.plays.findIndex(({ carriers }) => carriers.size > 0);
    const theirs = this.plays.findLastIndex(({ carriers }) => hosts.some(({ name }) => carriers.has(name)));
    return first < 0 ? this.rest(served) : this.upTo(Math.max(first, theirs), served);
  }

  rest(served: ReadonlySet<string>): Guest[] {
    return this.upTo(this.plays.length, served);
  }

  private upTo(end: number, served: ReadonlySet<string>): Guest[] {
    const due = this.plays.slice(this.done, end);
    for (const guest of due.filter(({ others }) => others.length > 0)) {
      const earlier = this.plays.slice(0, this.plays.indexOf(guest)).flatMap(({ carriers }) => [...carriers]);
      const awaited = earlier.find((name) => !served.has(name));
      if (awaited === undefined && !guest.isWithinDrain) continue;
      const why = guest.isWithinDrain
        ? "it is for other hosts, while nodes are drained"
        : `it follows work on ${awaited}, whose drain comes too late`;
      throw new InputError(`${guest.play.source}: --with cannot keep this play in its place: ${why}`, {
        fix: "Make its tasks part of the nodes' play, with delegate_to. Or run that playbook by itself, with `kuberoll run`.",
      });
    }
    this.done += due.length;
    return due;
  }
}
