import type { Variables } from "../ansible/inventory/types.js";
import type { Description, Effect, PlanContext, Step } from "../steps/step.js";
import type { Settings } from "../survey/settings.js";
import type { Member } from "../survey/types.js";
import type { HookName, Task } from "./playbook/types.js";

/** A task's place in one host's turn. */
export interface Slot {
  /** Its name in the journal. It stays the same when other tasks are added to the playbook. */
  key: string;
  task: Task;
  step: Step;
  hook?: HookName;
  /** Of a playbook's own task's arguments, so that a resumed run notices when they are no longer the same. */
  digest?: string;
  /** False when it is not needed, or was finished by the run being resumed. */
  pending: boolean;
  /** Its `when` is false already, so it will be skipped when it is reached. */
  isSkipped?: boolean;
  isSureToRun?: boolean;
  name: string;
  description: Description;
  /** For its step's `check`, if that is to run. */
  toCheck?: PlanContext<unknown>;
  seconds: number;
}

/** One host's pass through one play. */
export interface Turn {
  key: string;
  hostName: string;
  member?: Member;
  vars: Variables;
  settings: Settings;
  slots: Slot[];
  /** The run being resumed had begun it. */
  begun: boolean;
  /** It only gets `no_log` results again, and is no progress of the run. */
  isRepeat?: boolean;
}

export interface ScheduledPlay {
  key: string;
  name: string;
  version?: string;
  /** It takes nodes out or restarts their static pods, so the invariants decide who goes when. */
  disruptive: boolean;
  /** It has a `drain` task, though that may apply to none of its hosts. */
  drains?: boolean;
  /** Each batch ends before the next begins. Within one, `width` turns run at a time. */
  batches: { turns: Turn[]; width: number }[];
}

export type Schedule = ScheduledPlay[];

export function turnsOf(play: ScheduledPlay): Turn[] {
  return play.batches.flatMap((batch) => batch.turns);
}

export function willRun(turn: Turn, effect: Effect): boolean {
  return turn.slots.some(({ pending, step }) => pending && step.effect === effect);
}

export function willUpgrade(turn: Turn, part: Step["upgrades"]): boolean {
  return turn.slots.some(({ pending, step }) => pending && step.upgrades === part);
}

export function pendingAfter({ slots }: Turn, slot: Slot): Slot | undefined {
  return slots.slice(slots.indexOf(slot) + 1).find(({ pending }) => pending);
}

/** Names of the journal's notes. */
export const NoteKey = {
  /** `begun` or `done`. */
  turn: (turnKey: string): string => `turn/${turnKey}`,
  turnNotes: (turnKey: string): string => `turn/${turnKey}/`,
  done: (slotKey: string): string => `done/${slotKey}`,
  attempt: (slotKey: string): string => `attempt/${slotKey}`,
  taskNotes: (slotKey: string, attempt: number): string => `task/${slotKey}/${attempt}/`,
  /** A host's registered results, by variable. */
  registered: (hostName: string): string => `registered/${hostName}`,
  /** How often the turn's node has gone back into service with its work undone. */
  givenBack: (turnKey: string): string => `given-back/${turnKey}`,
  /** The baseline of a node that has come back, and is watched from then on. */
  finished: (hostName: string): string => `finished/${hostName}`,
  /** The names of the Nodes that had no network plugin at the start. */
  withoutNetwork: "without-network",
  outline: "outline",
  /** When the run was last begun or resumed. */
  attemptedAt: "attempted-at",
  storageHealth: "run/storage-health",
  runNotes: "run/",
  /** Set before the first step that changes anything that runs. */
  touched: "touched",
  progress: "progress",
  backups: "backups",
} as const;
