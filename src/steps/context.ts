import { buffer } from "node:stream/consumers";
import type { Variables } from "../ansible/inventory/types.js";
import type { Acceptance } from "../checks/accept.js";
import type { EditOptions } from "../checks/drift/types.js";
import type { Finding } from "../checks/types.js";
import type { AdminHost } from "../host/backend.js";
import type { NodeFacts } from "../host/facts.js";
import type { Host, HostReader, Job, JobStatus } from "../host/types.js";
import type { ApiClient } from "../kube/client.js";
import type { Surroundings } from "../kube/drain/surroundings.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import type { Backup } from "../survey/journal-entries.js";
import type { Settings } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import type { Clock } from "../util/clock.js";
import type { Queues } from "../util/collections.js";
import { KuberollError } from "../util/errors.js";
import type { Ansible } from "./ansible.js";
import type { StepJournal } from "./journal.js";
import type { WaitUntil } from "./waiting.js";

export interface HostOfPlay {
  /** The inventory's name for the host. */
  hostName: string;
  /** Absent on a host that is not a node, such as a load balancer. */
  member?: Member;
  survey: Survey;
  /** The versions that the run passes through, and the one that this play reaches. None unless it upgrades. */
  path: readonly string[];
  target?: string;
  settings: Settings;
}

/** Gives the content of the file that the step's own `localFile` names. Throws if that could not be read. */
export type LocalFile = () => Uint8Array;

export const noLocalFile: LocalFile = () => new Uint8Array();

export function readLocalFile(admin: Pick<AdminHost, "readFile">, path: string): Promise<LocalFile> {
  return buffer(admin.readFile(path)).then(
    (content) => () => content,
    (error: unknown) => () => {
      throw error;
    },
  );
}

/** What a step may know while the plan is made. */
export interface PlanContext<Args = unknown> extends HostOfPlay {
  args: Args;
  localFile: LocalFile;
}

/** What a step may know when it foresees its jobs. */
export interface JobsContext extends HostOfPlay {
  /** The scope of the journal's entries for this play on this host. */
  playKey: string;
  findings: readonly Finding[];
  edits?: EditOptions;
  /** Those that earlier steps of the plan run on a host. */
  jobsSoFar(hostName: string): readonly Job[];
}

/** What a step may know when it looks for hazards. `args` is absent if they are not known until it is reached. */
export interface CheckContext<Args = unknown> extends PlanContext<Args | undefined> {
  /** Without `args`, those of them that are known. */
  knownArgs?: Record<string, unknown>;
  /** The task's host, or the one that it is delegated to. */
  host: HostReader;
  onAdminHost: boolean;
  /** Its node as the run's tasks will leave it, if they change it. */
  foreseen?: NodeFacts;
  admin: Pick<AdminHost, "readFile">;
  /** The folder of the task's playbook, and its rendered `environment` if that is known yet. */
  directory: string;
  environment: Record<string, string>;
  ansible: Ansible;
}

export interface JobResult extends JobStatus {
  /** It had ended before this command began, and so says nothing of how things are now. */
  isStale: boolean;
}

/** What a step has whenever it acts: in its task, in recovery, and in `abort`. */
export interface HostContext extends HostOfPlay {
  /** The task's host, or its delegate. Calls ride out a dropped link, and a change first makes sure of the lock. */
  host: Host;
  /** Rides out API outages, and makes sure of the lock before a write. */
  api: ApiClient;
  /** Watched nodes, pods and PodDisruptionBudgets. Empty while the API has not answered: see `hasSynced`. */
  cluster: LiveCluster;
  clock: Clock;
  journal: StepJournal;
  /** Throws when the time runs out, naming what was still awaited. Failed links and API outages count as "not yet". */
  waitUntil: WaitUntil;
  /** Runs a job on `host` to its end, whatever its code, or picks up the one that this task had already started. */
  runJob(job: Job, onLine?: (line: string) => void): Promise<JobResult>;
  notice(level: "info" | "warning", message: string): void;
  emit(
    event:
      | { type: "waiting"; reason: string }
      | { type: "pod-evicted"; pod: string; workload?: string; deleted?: true },
  ): void;
}

/** Offers choices while the work goes on. Gives the index of the one chosen, or undefined once `withdrawn` aborts. */
export type Choose = (
  question: string,
  choices: readonly string[],
  withdrawn: AbortSignal,
) => Promise<number | undefined>;

export interface StepContext<Args = unknown> extends PlanContext<Args>, HostContext {
  /** True under `delegate_to: localhost`: use `admin`, not `host`. */
  onAdminHost: boolean;
  admin: AdminHost;
  hostNamed(name: string): Host;
  /** The task's rendered `environment` and `timeout`. */
  environment: Record<string, string>;
  timeoutMs?: number;
  vars: Pick<Variables, "test" | "render">;
  /** For a line of a program that is no job. It goes to the log, where the task may show its output. */
  output(line: string): void;
  /** Absent when nobody can answer. */
  confirm?: (question: string) => Promise<boolean>;
  choose?: Choose;
  run: RunServices;
}

export type { Backup };

/** What drains that overlap must know of each other. */
export interface Drains {
  /** For each node that is out, how many pods of each workload it has evicted. */
  readonly displaced: Map<string, Record<string, number>>;
  readonly budgetQueues: Queues;
  /** By UID: the pods that a drain is about to evict, and those whose eviction has been sent. */
  readonly queued: Set<string | undefined>;
  readonly evicting: Set<string | undefined>;
  readonly around: Surroundings;
  /** What is wrong with a node that the run has finished, where evicted pods are likeliest to land. */
  awaitedFinishedNode(): Promise<string | undefined>;
}

/** What few steps need. */
export interface RunServices {
  readonly id: string;
  readonly findings: readonly Finding[];
  readonly acceptance: Acceptance;
  readonly edits: EditOptions;
  readonly drains: Drains;
  readonly ansible: Ansible;
  /** Whether a StuckError puts the host off until the others are done, or else is its last try. */
  mayPutOff(): boolean;
  /** On the admin host. */
  readonly backupDir: string;
  /** The flags with which another command reaches this cluster. */
  readonly accessFlags?: string;
  recordBackup(backup: Backup): Promise<void>;
  /** The host and the API without retries, for what must not hang on them. */
  directHost(name: string): Host;
  readonly directApi: ApiClient;
  /** Tries `call` again while the step's host is out of reach, making sure of the lock each time. */
  persist<T>(call: () => Promise<T>): Promise<T>;
  /** Waits until the node passes the runner's own check, for a step that goes back if it does not. */
  awaitHealthy(): Promise<void>;
  /** For undoing the play's upgrade of the node: a later run does it again, and a healthy node may return to service. */
  rollBack(undo: () => Promise<void>): Promise<void>;
}

export function requireMember({ member, hostName }: HostOfPlay): Member {
  if (!member) throw new KuberollError(`${hostName} is not a node of the cluster`);
  return member;
}

export function requireTarget({ target }: HostOfPlay): string {
  if (!target) throw new KuberollError("This step needs a version", { fix: "Give one with --to." });
  return target;
}
