import type { Task } from "../plan/playbook/types.js";
import type { StepResult } from "../steps/step.js";
import type { EntryChange } from "../survey/journal-entries.js";
import { registeredEntry } from "./entries.js";
import type { Journal } from "./journal.js";

type ByName = Record<string, StepResult>;

/** What each host's tasks have registered. Those of `no_log` tasks are kept in memory alone. */
export class Results {
  private readonly unlogged = new Map<string, ByName>();

  constructor(private readonly journal: Journal) {}

  of(hostName: string): ByName {
    return { ...registeredEntry(hostName).in(this.journal), ...this.unlogged.get(hostName) };
  }

  /** Returns what the journal must be given. */
  register(hostName: string, { register: name, noLog }: Task, result: StepResult): EntryChange[] {
    if (!name) return [];
    const entry = registeredEntry(hostName);
    const { [name]: _logged, ...logged } = entry.in(this.journal) ?? {};
    const { [name]: _unlogged, ...unlogged } = this.unlogged.get(hostName) ?? {};
    (noLog ? unlogged : logged)[name] = result;
    this.unlogged.set(hostName, unlogged);
    return [entry.to(logged)];
  }
}
