import type { Task } from "../plan/playbook/types.js";
import { NoteKey } from "../plan/schedule-types.js";
import type { StepResult } from "../steps/step.js";
import type { Journal } from "./journal.js";

type ByName = Record<string, StepResult>;

/** What each host's tasks have registered. Those of `no_log` tasks are kept in memory alone. */
export class Results {
  private readonly unlogged = new Map<string, ByName>();

  constructor(private readonly journal: Journal) {}

  of(hostName: string): ByName {
    return { ...this.journal.get<ByName>(NoteKey.registered(hostName)), ...this.unlogged.get(hostName) };
  }

  /** Returns the notes that the journal must be given. */
  register(hostName: string, { register: name, noLog }: Task, result: StepResult): Record<string, unknown> {
    if (!name) return {};
    const key = NoteKey.registered(hostName);
    const { [name]: _logged, ...logged } = this.journal.get<ByName>(key) ?? {};
    const { [name]: _unlogged, ...unlogged } = this.unlogged.get(hostName) ?? {};
    (noLog ? unlogged : logged)[name] = result;
    this.unlogged.set(hostName, unlogged);
    return { [key]: logged };
  }
}
