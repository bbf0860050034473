import type { Site } from "../host/backend.js";
import type { Host } from "../host/types.js";
import type { ApiClient } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import type { Prepared } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import type { Choose, Drains } from "../steps/context.js";
import type { WaitUntil } from "../steps/waiting.js";
import type { UnfinishedRun } from "../survey/journal.js";
import type { Settings } from "../survey/settings.js";
import type { Origin, RunEventBody } from "./events.js";
import type { HistoryWriter } from "./history.js";
import type { Journal } from "./journal.js";
import type { ClusterLock } from "./lock.js";
import type { NodeWatch } from "./node-watch.js";
import type { Persistence } from "./reliable-host.js";
import type { Results } from "./results.js";

export interface RunRequest extends PlanRequest {
  /** For whoever finds the lock or the journal. It must hold no secret. */
  command?: string;
  /** Why the run is made, such as a ticket. It goes on record, and has no bearing on the plan. */
  reason?: string;
  /** Where backups go, on the admin host. */
  backupDir: string;
  /** Ask before each node. */
  confirmEach?: boolean;
  /** No node is begun after this time. */
  deadline?: number;
}

/** What one actor, a host in a play or the run itself, uses to reach things and to wait. */
export interface Tools {
  /** `wrap` sees each call after the guards have let it pass. */
  host(name: string, wrap?: (host: Host) => Host): Host;
  api: ApiClient;
  directApi: ApiClient;
  waitUntil: WaitUntil;
  persistence: Persistence;
}

export interface ToolOptions {
  /** Absent for the run as a whole. */
  hostName?: string;
  settings: Pick<Settings, "readyTimeoutMs" | "reconnectTimeoutMs">;
  mustStop(): boolean;
  beforeChange?: Persistence["beforeChange"];
}

/** A held lock, with everything that needs it. */
export interface Control {
  site: Site;
  origin: Origin;
  lock: ClusterLock;
  history: HistoryWriter;
  controlPlanes: Host[];
  clusterSize: number;
  cluster: LiveCluster;
  /** The first control plane's, for what concerns no one host. */
  settings: Settings;
  emit(event: RunEventBody): void;
  tools(options: ToolOptions): Tools;
  /** The unfinished run's journal, or a new run's. */
  openJournal(unfinished: UnfinishedRun | undefined, keptOn?: Host[]): Journal;
  release(): Promise<void>;
}

/** One run's state. */
export interface Run extends Control, Prepared {
  id: string;
  request: RunRequest;
  journal: Journal;
  watch: NodeWatch;
  results: Results;
  confirm?: (question: string) => Promise<boolean>;
  choose?: Choose;
  /** Aborted by an interruption or the first failure: nothing new begins, and hosts stop where it is safe. */
  halt: AbortController;
  /** The names of the Nodes that this run has out of service. */
  takenOut: Set<string>;
  givenUp: ReadonlySet<string>;
  drains: Drains;
  /** What could not be done for a node as its play stopped, a sentence each. */
  looseEnds: string[];
  /** Hosts that may hold stages or job records. */
  used: Set<string>;
}
