import { takesOut } from "../../steps/step.js";
import { InputError } from "../../util/errors.js";
import { stepOf } from "../host-tasks.js";
import { drains, upgrades } from "../playbook/traits.js";
import { type Play, type Playbook, playIds } from "../playbook/types.js";
import { KUBESPRAY_VARIABLES, OWN_VARIABLES } from "../variable-names.js";

/** The playbooks of `--with`. */

export interface GuestPlay {
  playbook: Playbook;
  /** With an id that no play of the main playbook can have. */
  play: Play & { id: string };
  /** Its tasks for a node belong in that node's drain. */
  joinsDrain: boolean;
  /** An earlier play has left nodes out. */
  isWithinDrain: boolean;
}

const ONE_BY_ONE = "Run the playbooks one after the other.";

/** Of a playbook that takes nodes out itself, only the plays from there to the uncordon need a drain. */
export function guestPlaysOf(playbook: Playbook): GuestPlay[] {
  const goesOut = ({ tasks }: Play): boolean => tasks.map(stepOf).some(takesOut);
  const ids = playIds(playbook.plays);
  return playbook.plays.map((play, at) => {
    const earlier = playbook.plays.slice(0, at).flatMap(({ tasks }) => tasks.map(stepOf));
    const isWithinDrain =
      earlier.findLastIndex(takesOut) > earlier.findLastIndex(({ effect }) => effect === "uncordons");
    const joinsDrain = isWithinDrain || goesOut(play) || !playbook.plays.some(goesOut);
    return { playbook, play: { ...play, id: `with.${playbook.name}.${ids[at]}` }, joinsDrain, isWithinDrain };
  });
}

export function checkGuests(main: Playbook, guests: readonly Playbook[]): void {
  if (guests.length > 0 && !main.plays.some(drains)) {
    throw new InputError(`The playbook ${main.name} drains no node, so --with has no drain to share`, {
      fix: ONE_BY_ONE,
    });
  }
  const loner = [main, ...guests].find(({ plays }) =>
    plays.some(({ tasks }) => tasks.some((task) => stepOf(task).goesAlone)),
  );
  if (guests.length > 0 && loner)
    throw new InputError(`The playbook ${loner.name} cannot share a run through --with`, { fix: ONE_BY_ONE });
  for (const [at, guest] of guests.entries()) {
    const refusal = (problem: string, fix: string): InputError =>
      new InputError(`--with ${guest.name}: ${problem}`, { fix });
    if (upgrades(guest))
      throw refusal(
        "it changes the version of Kubernetes",
        upgrades(main) ? ONE_BY_ONE : "Make it the playbook that is run, and give the other with --with.",
      );
    if ([main, ...guests.slice(0, at)].some(({ name }) => name === guest.name))
      throw refusal(
        "the run has a playbook of that name already",
        "Give each once, and rename one of two that differ.",
      );
  }
}

/** The drain is the main playbook's, and so are its settings and hooks. */
export function refuseOwnSettings({ play }: GuestPlay): void {
  const name = Object.keys(play.vars).find((it) => OWN_VARIABLES.includes(it) || KUBESPRAY_VARIABLES.includes(it));
  if (name === undefined) return;
  throw new InputError(`${play.source}: with --with this play has no drain of its own, so it cannot set ${name}`, {
    fix: "Set it for the whole run, in the inventory or with -e.",
  });
}
