import { NoteKey, type Slot, type Turn } from "../plan/schedule-types.js";
import type { HookName } from "../playbook/types.js";
import type { Journal } from "./journal.js";

/** The hooks around one stay out of service. Opening ones set something up, such as Ceph's `noout`; closing ones undo it. */

const OPENING: readonly (HookName | undefined)[] = ["kuberoll_before_drain", "kuberoll_after_drain"];
const CLOSING: readonly (HookName | undefined)[] = ["kuberoll_before_uncordon", "kuberoll_after_uncordon"];

export interface OpenHooks {
  /** Those that have run, and must run again for a new drain. */
  opened: Slot[];
  /** To run now, under names of their own: the turn's real uncordon is still to come. */
  closing: Slot[];
  /** For the journal, so that the next time has other names. */
  notes: Record<string, unknown>;
}

/** The stretch of a turn that `slot` lies in, from one uncordon's hooks up to and including the next one's. */
function stretchAround({ slots }: Turn, slot: Slot): Slot[] {
  const ends = (at: number): boolean => {
    const isClosing = ({ step, hook }: Slot): boolean => step.name === "uncordon" || hook === "kuberoll_after_uncordon";
    const [here, next] = [slots[at], slots[at + 1]];
    return here !== undefined && isClosing(here) && next?.hook !== "kuberoll_after_uncordon";
  };
  const at = slots.indexOf(slot);
  const last = slots.findIndex((_, index) => index >= at && ends(index));
  return slots.slice(slots.findLastIndex((_, index) => index < at && ends(index)) + 1, last < 0 ? undefined : last + 1);
}

/** Undefined unless the turn, stopping at `slot`, has opened something that its uncordon has yet to close. */
export function openHooks(journal: Journal, turn: Turn, slot: Slot, isOut: boolean): OpenHooks | undefined {
  const stretch = stretchAround(turn, slot);
  const isDone = ({ key }: Slot): boolean => journal.get(NoteKey.done(key)) !== undefined;
  const opened = stretch.filter((it) => OPENING.includes(it.hook) && isDone(it));
  if (stretch.some((it) => it.step.name === "uncordon" && isDone(it)) || (!isOut && opened.length === 0))
    return undefined;
  if (!stretch.some(({ hook }) => hook)) return undefined;
  const round = (journal.get<number>(NoteKey.givenBack(turn.key)) ?? 0) + 1;
  const closing = stretch.filter(({ hook }) => CLOSING.includes(hook));
  return {
    opened: [...opened, ...closing.filter(isDone)],
    closing: closing.filter((it) => !isDone(it)).map((it) => ({ ...it, key: `${it.key}/given-back-${round}` })),
    notes: { [NoteKey.givenBack(turn.key)]: round },
  };
}
