import type { HostPlay, PlannedTask } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import { StuckError } from "../steps/step-error.js";
import { doneEntry } from "../survey/journal-entries.js";
import type { Run } from "./context.js";

/** Runs each `run_once` task for the first host of a batch that reaches it, and gives the others its result. */
export class RunOnce {
  private readonly results = new Map<string, Promise<StepResult>>();
  private hookResults: Map<string, Promise<StepResult>> | undefined;
  private readonly passedOver = new Set<PlannedTask>();

  constructor(
    private readonly run: Pick<Run, "journal" | "site" | "results">,
    private readonly batch: readonly HostPlay[],
  ) {}

  resultFor(planned: PlannedTask, perform: () => Promise<StepResult>): Promise<StepResult> {
    const place = planned.keyOn("");
    const anew = planned.hook && this.hookResults;
    const known = anew ? anew.get(place) : (this.results.get(place) ?? this.earlierResult(planned));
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

  /** The run being resumed may have done it for another of the batch's hosts. A task of `--with` has no batches of its own. */
  private earlierResult(planned: PlannedTask): Promise<StepResult> | undefined {
    const { journal, site, results } = this.run;
    const { register, noLog } = planned.task;
    const hosts = planned.guest
      ? site.inventory.hosts.map(({ name }) => name)
      : this.batch.map(({ hostName }) => hostName);
    const sibling = hosts.find((name) => doneEntry(planned.keyOn(name)).in(journal));
    if (sibling === undefined) return undefined;
    const registered = results.of(sibling, planned)[register ?? ""];
    // A `no_log` result is gone once the process that had it has.
    return noLog && register && !registered ? undefined : Promise.resolve(registered ?? { changed: false });
  }
}
