import type { Variables } from "../ansible/inventory/types.js";
import type { NodeFacts } from "../host/facts.js";
import type { CheckContext, PlanContext } from "../steps/context.js";
import type { Description, Effect, Step } from "../steps/step.js";
import type { Settings } from "../survey/settings.js";
import type { Member } from "../survey/types.js";
import type { Placed } from "./host-tasks.js";

/** A task, as one host is to run it. */
export interface PlannedTask extends Placed {
  /** Its name in the journal. It stays the same when other tasks are added to the playbook. */
  key: string;
  /** The same task's on another host. */
  keyOn(hostName: string): string;
  step: Step;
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
  toCheck?: PlanContext & Pick<CheckContext, "knownArgs">;
  /** What it makes of its node, if it is sure to run and its step can tell. */
  nodeAfter?(node: NodeFacts): NodeFacts;
  seconds: number;
}

/** One play, as one host is to run it. */
export interface HostPlay {
  key: string;
  hostName: string;
  member?: Member;
  vars: Variables;
  settings: Settings;
  tasks: PlannedTask[];
  /** The run being resumed had begun it. */
  begun: boolean;
  /** Its drain has stuck before, so it goes alone, after the play's other hosts. */
  isPutOff?: boolean;
  /** It only gets `no_log` results again, and is no progress of the run. */
  isRepeat?: boolean;
}

export interface ScheduledPlay {
  key: string;
  name: string;
  version?: string;
  /** It takes nodes out or restarts their static pods, so the invariants decide who goes when. */
  disruptive: boolean;
  /** It has a task that drains, though that may apply to none of its hosts. */
  drains?: boolean;
  /** Each batch ends before the next begins. Within one, `width` hosts go at a time. */
  batches: { hostPlays: HostPlay[]; width: number }[];
}

export type Schedule = ScheduledPlay[];

export function hostPlaysOf(play: ScheduledPlay): HostPlay[] {
  return play.batches.flatMap((batch) => batch.hostPlays);
}

export function willRun(hostPlay: HostPlay, effect: Effect): boolean {
  return hostPlay.tasks.some(({ pending, step }) => pending && step.effect === effect);
}

export function willUpgrade(hostPlay: HostPlay, part: Step["upgrades"]): boolean {
  return hostPlay.tasks.some(({ pending, step }) => pending && step.upgrades === part);
}

export function pendingAfter({ tasks }: HostPlay, planned: PlannedTask): PlannedTask | undefined {
  return tasks.slice(tasks.indexOf(planned) + 1).find(({ pending }) => pending);
}

/** Whether its node is taken out of service, with a drain or without. */
export function goesOut(hostPlay: HostPlay): boolean {
  return willRun(hostPlay, "cordons") || willRun(hostPlay, "drains");
}

/** The files on the admin host that its checked tasks read. */
export function localFilesOf(schedule: Schedule): string[] {
  const tasks = schedule.flatMap(hostPlaysOf).flatMap((hostPlay) => hostPlay.tasks);
  return [
    ...new Set(tasks.flatMap(({ step, toCheck }) => (toCheck?.args ? (step.localFile?.(toCheck.args) ?? []) : []))),
  ];
}

export function membersOf(hostPlays: readonly HostPlay[]): Member[] {
  return [...new Set(hostPlays.flatMap(({ member }) => member ?? []))];
}
