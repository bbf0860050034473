import type { NodeBaseline } from "../kube/node-health.js";
import type { StorageHealth } from "../kube/storage-health.js";

export type Entries = ReadonlyMap<string, unknown>;

/** Undefined removes the entry. */
export type EntryChange = readonly [key: string, value: unknown];

/** A value in the run's journal. It must survive JSON, and its key and type are part of the journal's format. */
export class Entry<T> {
  constructor(readonly key: string) {}

  in(journal: { readonly entries: Entries } | undefined): T | undefined {
    return journal?.entries.get(this.key) as T | undefined;
  }

  to(value: T | undefined): EntryChange {
    return [this.key, value];
  }
}

/** An entry that each host has anew in each play, or each attempt at a task. */
export class ScopedEntry<T> {
  constructor(
    readonly scope: "play" | "task",
    private readonly name: string,
  ) {}

  of(owner: string): Entry<T> {
    return new Entry(`${this.scope === "play" ? "turn" : "task"}/${owner}/${this.name}`);
  }
}

export const runEntry = <T>(name: string): Entry<T> => new Entry(`run/${name}`);
export const playEntry = <T>(name: string): ScopedEntry<T> => new ScopedEntry("play", name);
export const taskEntry = <T>(name: string): ScopedEntry<T> => new ScopedEntry("task", name);

/** The runner's own entries. Steps declare theirs beside their code. */

export const hostPlayEntry = (hostPlayKey: string): Entry<"begun" | "done"> => new Entry(`turn/${hostPlayKey}`);
/** The name of the step that a host has reached. */
export const positionEntry = (hostName: string): Entry<string> => new Entry(`at/${hostName}`);
/** Of a finished task, with the digest of its arguments if it has one. */
export const doneEntry = (taskKey: string): Entry<string | true> => new Entry(`done/${taskKey}`);
export const attemptEntry = (taskKey: string): Entry<number> => new Entry(`attempt/${taskKey}`);

/** Set before the first step that changes anything that runs. */
export const TOUCHED = new Entry<true>("touched");
/** When the run was last begun or resumed. */
export const ATTEMPTED_AT = new Entry<string>("attempted-at");
/** `secondsLeft` holds until `dueAt`, by when another host should have ended its play. */
export const PROGRESS = new Entry<{ done: number; total: number; secondsLeft: number; dueAt?: number }>("progress");
/** The names of the Nodes that had no network plugin at the start. */
export const WITHOUT_NETWORK = new Entry<string[]>("without-network");
export const STORAGE_HEALTH = runEntry<StorageHealth>("storage-health");
/** Set while the node is not as it was: from its first disruptive step until it is back in service. */
export const CHANGED = playEntry<true>("disturbed");
export const BASELINE = playEntry<NodeBaseline>("baseline");

export interface Backup {
  kind: "etcd" | "config";
  host: string;
  path: string;
  bytes: number;
  sha256: string;
  /** For a snapshot of stacked etcd. */
  restoreCommand?: string;
}
export const BACKUPS = new Entry<Backup[]>("backups");

/** Why a worker's drain stuck. */
export interface PutOff {
  host: string;
  step?: string;
  message: string;
  details: string[];
  fix?: string;
}
/** Set from when a stuck worker is back in service until its next try begins. */
export const PUT_OFF = playEntry<PutOff>("put-off");

/** The entries whose keys `entryFor` makes, each with the text that it was given. */
export function allEntries<T>({ entries }: { entries: Entries }, entryFor: (text: string) => Entry<T>): [string, T][] {
  const prefix = entryFor("").key;
  return [...entries].flatMap(([key, value]) =>
    key.startsWith(prefix) ? [[key.slice(prefix.length), value as T]] : [],
  );
}
