import type { Task } from "../plan/playbook/types.js";
import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import { StuckError } from "../steps/step-error.js";
import { doneEntry } from "../survey/journal-entries.js";
import { registeredEntry } from "./entries.js";
import type { Journal } from "./journal.js";

/** Runs each `run_once` task for the first host of a batch that reaches it, and gives the others its result. */
export class RunOnce {
  private readonly results = new Map<string, Promise<StepResult>>();
  private hookResults: Map<string, Promise<StepResult>> | undefined;
  private readonly passedOver = new Set<PlannedTask>();

  constructor(
    private readonly journal: Journal,
    private readonly batch: readonly HostPlay[],
  ) {}

  resultFor(hostPlay: HostPlay, planned: PlannedTask, perform: () => Promise<StepResult>): Promise<StepResult> {
    const place = planned.key.slice(hostPlay.key.length);
    const anew = planned.hook && this.hookResults;
    const known = anew ? anew.get(place) : (this.results.get(place) ?? this.earlierResult(place, planned.task));
    if (known) this.passedOver.add(planned);
    else this.passedOver.delete(planned);
    const results = anew ?? this.results;
    const result = known ?? perform();
    results.set(place, result);
    result.catch((error: unknown) => error instanceof StuckError && results.delete(place));
    return result;
  }

  /** A node that is put off has had its closing hooks, so what the opening ones set up is gone. */
  repeatHooks(): void {
    this.hookResults = new Map();
  }

  /** Whether it ran for another host, and not for this task's. */
  ranElsewhere(planned: PlannedTask): boolean {
    return this.passedOver.has(planned);
  }

  /** The run being resumed may have done it for another of the batch's hosts. */
  private earlierResult(place: string, { register, noLog }: Task): Promise<StepResult> | undefined {
    const sibling = this.batch.find(({ key }) => doneEntry(key + place).in(this.journal));
    if (!sibling || (noLog && register)) return undefined;
    const registered = registeredEntry(sibling.hostName).in(this.journal);
    return Promise.resolve(registered?.[register ?? ""] ?? { changed: false });
  }
}
