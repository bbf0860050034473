import type { Acceptance } from "../checks/accept.js";
import type { EditOptions } from "../checks/drift/types.js";
import type { Host } from "../host/types.js";
import type { ApiClient } from "../kube/client.js";
import type { Plan } from "../plan/types.js";
import type { Queues } from "../util/collections.js";
import type { Backup } from "./events.js";

/** What the runner offers a step, beyond its host and the cluster. */
export interface RunServices {
  readonly id: string;
  readonly plan: Plan;
  readonly edits: EditOptions;
  readonly acceptance: Acceptance;
  /** The names of the Nodes that the user has accepted as dead. */
  readonly givenUp: ReadonlySet<string>;
  /** For each node in its turn, how many pods of each workload it has evicted. */
  readonly displaced: Map<string, Record<string, number>>;
  readonly budgetQueues: Queues;
  /** On the admin host. */
  readonly backupDir: string;
  recordBackup(backup: Backup): Promise<void>;
  /** What a quick look finds wrong with a node that the run has finished. */
  awaitedFinishedNode(): Promise<string | undefined>;
  /** The host without retries, for a gate that must not hang on it. */
  directHost(name: string): Host;
  /** The API without retries, for what is not worth waiting for. */
  readonly directApi: ApiClient;
  /** Tries `call` again while the step's host is out of reach, making sure of the lock each time. */
  persist<T>(call: () => Promise<T>): Promise<T>;
  /** Whether the job that `runJob` last returned had ended before this command began. */
  lastJobWasStale(): boolean;
  /** Records that the turn's upgrade steps are about to be undone, so that a later run does them again. */
  forgetUpgrade(): Promise<void>;
  /** Makes sure that the node is as it was before its turn, and records that it may go back into service. */
  markRestored(): Promise<void>;
}
