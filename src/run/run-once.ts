import type { Task } from "../plan/playbook/types.js";
import { NoteKey, type Slot, type Turn } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import type { Journal } from "./journal.js";

/** Runs each `run_once` task for the first turn of a batch that reaches it, and gives the others its result. */
export class RunOnce {
  private readonly results = new Map<string, Promise<StepResult>>();

  constructor(
    private readonly journal: Journal,
    private readonly batch: readonly Turn[],
  ) {}

  resultFor(turn: Turn, slot: Slot, perform: () => Promise<StepResult>): Promise<StepResult> {
    const place = slot.key.slice(turn.key.length);
    const result = this.results.get(place) ?? this.earlierResult(place, slot.task) ?? perform();
    this.results.set(place, result);
    return result;
  }

  /** The run being resumed may have done it for another of the batch's turns. */
  private earlierResult(place: string, { register, noLog }: Task): Promise<StepResult> | undefined {
    const sibling = this.batch.find(({ key }) => this.journal.get(NoteKey.done(key + place)));
    if (!sibling || (noLog && register)) return undefined;
    const registered = this.journal.get<Record<string, StepResult>>(NoteKey.registered(sibling.hostName));
    return Promise.resolve(registered?.[register ?? ""] ?? { changed: false });
  }
}
