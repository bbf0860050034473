import type { Task } from "../plan/playbook/types.js";
import type { PlannedTask } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import type { EntryChange } from "../survey/journal-entries.js";
import { registeredEntry } from "./entries.js";
import type { Journal } from "./journal.js";

type ByName = Record<string, StepResult>;

type Owner = Pick<PlannedTask, "guest">;

function shelfOf(hostName: string, { guest }: Owner): string {
  return guest ? `with.${guest.playbook.name}/${hostName}` : hostName;
}

/** What each host's tasks have registered. Those of `no_log` tasks are kept in memory alone. */
export class Results {
  private readonly unlogged = new Map<string, ByName>();

  constructor(private readonly journal: Journal) {}

  /** A playbook of `--with` has results of its own, over those of the main playbook and the hooks. */
  of(hostName: string, reader: Owner): ByName {
    const on = (shelf: string): ByName => ({ ...registeredEntry(shelf).in(this.journal), ...this.unlogged.get(shelf) });
    return { ...(reader.guest && on(hostName)), ...on(shelfOf(hostName, reader)) };
  }

  /** Returns what the journal must be given. */
  register(hostName: string, planned: Owner & { task: Task }, result: StepResult): EntryChange[] {
    const { register: name, noLog } = planned.task;
    if (!name) return [];
    const shelf = shelfOf(hostName, planned);
    const entry = registeredEntry(shelf);
    const { [name]: _logged, ...logged } = entry.in(this.journal) ?? {};
    const { [name]: _unlogged, ...unlogged } = this.unlogged.get(shelf) ?? {};
    (noLog ? unlogged : logged)[name] = result;
    this.unlogged.set(shelf, unlogged);
    return [entry.to(logged)];
  }
}
