import type { Entries, Entry, EntryChange, ScopedEntry } from "../survey/journal-entries.js";

type AnyEntry<T> = Entry<T> | ScopedEntry<T>;

/** The run's journal, as a step sees it. A write returns once a resumed run is sure to find it. */
export interface StepJournal {
  get<T>(entry: AnyEntry<T>): T | undefined;
  /** Undefined removes the entry. */
  set<T>(entry: AnyEntry<T>, value: NoInfer<T> | undefined): Promise<void>;
  /** The recorded value or, the first time, what `find` gives, recorded before it is returned. */
  remember<T>(entry: AnyEntry<T>, find: () => NoInfer<T> | Promise<NoInfer<T>>): Promise<T>;
}

export interface JournalStore {
  readonly entries: Entries;
  update(change: EntryChange): Promise<void>;
}

/** `owners` names the host's play and the attempt at the task. Outside one, its entries read as unset. */
export function stepJournal(journal: JournalStore, owners: { play?: string; task?: string } = {}): StepJournal {
  const placed = <T>(entry: AnyEntry<T>): Entry<T> => ("scope" in entry ? entry.of(owners[entry.scope] ?? "") : entry);
  return {
    get: (entry) => placed(entry).in(journal),
    set: (entry, value) => journal.update(placed(entry).to(value)),
    async remember(entry, find) {
      const known = placed(entry).in(journal);
      if (known !== undefined) return known;
      const found = await find();
      await journal.update(placed(entry).to(found));
      return found;
    },
  };
}
