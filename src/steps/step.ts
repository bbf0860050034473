import type { z } from "zod";
import type { Variables } from "../ansible/inventory/types.js";
import type { Draft } from "../checks/findings.js";
import type { AdminHost } from "../host/backend.js";
import type { Host, HostReader, Job, JobStatus } from "../host/types.js";
import type { ApiClient } from "../kube/client.js";
import type { LiveCluster } from "../kube/live-cluster.js";
import type { RunEventBody } from "../run/events.js";
import type { RunServices } from "../run/services.js";
import type { Settings } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import type { Clock } from "../util/clock.js";
import { CommandError, type Explanation, KuberollError } from "../util/errors.js";

/** What a step may know while the plan is made. */
export interface PlanContext<Args> {
  args: Args;
  /** The inventory's name for the host. */
  hostName: string;
  /** Absent on a host that is not a node, such as a load balancer. */
  member?: Member;
  survey: Survey;
  /** The version on the path that this pass reaches. Absent unless the playbook upgrades. */
  target?: string;
  settings: Settings;
  vars: Variables;
  /** Reads a file on the admin host, relative to the playbook. */
  readLocalFile(path: string): Promise<Uint8Array>;
}

/** What a step may know when it looks for hazards. `args` is absent if they are not known until it is reached. */
export interface CheckContext<Args> extends PlanContext<Args | undefined> {
  /** The task's host, or the one that it is delegated to. */
  host: HostReader;
  admin: Pick<AdminHost, "readFile">;
}

/** Returns what it is still waiting for, or undefined once there is nothing. */
export type Condition = () => string | undefined | Promise<string | undefined>;

export interface WaitOptions {
  /** The default is the task's `timeout`, or else the host's `readyTimeoutMs`. */
  timeoutMs?: number;
  /** For a condition that asks a host or the API. Without it, it is tried whenever the live cluster changes. */
  pollMs?: number;
  /** Starts the timeout afresh whenever the awaited thing changes, for a long wait that shows its progress. */
  whileProgressing?: boolean;
  /** How long the condition itself insists on having held. It is tried more often, and the time is reported. */
  steadyMs?: number;
  /** The next move, should the wait run out. */
  fix?: string;
}

/** Values in the run's journal, which a resumed run finds again. They must survive JSON. */
export interface Notes {
  get<T>(key: string): T | undefined;
  set(key: string, value: unknown): Promise<void>;
  unset(key: string): Promise<void>;
  /** The recorded value or, the first time, what `find` gives, recorded before it is returned. */
  remember<T>(key: string, find: () => T | Promise<T>): Promise<T>;
}

export interface StepContext<Args> extends PlanContext<Args> {
  /**
   * The task's host, or the one that it is delegated to. Its calls ride out a dropped link by trying again,
   * and those that change something first make sure of the lock.
   */
  host: Host;
  /** True under `delegate_to: localhost`: use `admin`, not `host`. */
  onAdminHost: boolean;
  admin: AdminHost;
  hostNamed(name: string): Host;
  /** Rides out API outages, and makes sure of the lock before a write. */
  api: ApiClient;
  /** Watched nodes, pods and budgets. Empty while the API has not answered: see `hasSynced`. */
  cluster: LiveCluster;
  clock: Clock;
  /** The task's rendered `environment` and `timeout`. */
  environment: Record<string, string>;
  timeoutMs?: number;
  /** Kept for this attempt at this task, for this host's turn in the play, and for the whole run. */
  notes: { task: Notes; turn: Notes; run: Notes };
  /** Throws when the time runs out, naming what was still awaited. Failed links and API outages count as "not yet". */
  waitUntil(condition: Condition, options?: WaitOptions): Promise<void>;
  /** Runs a job on `host` to its end, whatever its code, or picks up the one that this task had already started. */
  runJob(job: Job, onLine?: (line: string) => void): Promise<JobStatus>;
  /** Absent when nobody can answer. */
  confirm?: (question: string) => Promise<boolean>;
  emit(event: RunEventBody): void;
  run: RunServices;
}

/** What `register` keeps. `failed` fails the task, unless a retry succeeds. */
export interface StepResult {
  changed: boolean;
  skipped?: boolean;
  failed?: boolean;
  msg?: string;
  [field: string]: unknown;
}

/** What a step does to its node. The planner and the runner go by this, and never by a step's name. */
export type Effect =
  /** Changes nothing that runs, and converges by itself, so it leaves no trace in the journal. */
  | "prepares"
  | "cordons"
  | "drains"
  /** May restart control plane pods. It needs no API, and on a control plane it never runs beside another. */
  | "restarts-static-pods"
  /** Interrupts the node's kubelet or pods, so the node counts as unavailable. */
  | "disturbs-node"
  /** Waits until the node works again. A resumed run repeats it before the uncordon. */
  | "settles"
  | "uncordons";

export function disrupts({ effect }: Pick<Step, "effect">): boolean {
  return effect === "disturbs-node" || effect === "restarts-static-pods";
}

export function takesOut({ effect }: Pick<Step, "effect">): boolean {
  return effect === "cordons" || effect === "drains";
}

export interface Step<Args = unknown> {
  name: string;
  /** One sentence, for the schema and for tasks without a name. */
  summary: string;
  /** Its colour in the report's timeline. Without one, it counts among the hooks and tasks. */
  phase?: "prepare" | "backup" | "kubeadm" | "eviction" | "kubelet" | "health";
  /** Checked after templates are rendered. */
  args: z.ZodType<Args>;
  /** The argument that `step: text` stands for. */
  freeForm?: string;
  /**
   * Decides whether a host has a turn in a play. With `upgrade` steps in the play, it has one if any of those is
   * needed; else if any `task` is. `support` steps, such as drain, only come along.
   */
  role: "upgrade" | "task" | "support";
  effect?: Effect;
  /** For a step that has an effect only with some arguments, which are given as written. */
  effectWith?(args: Record<string, unknown>): Effect | undefined;
  /** What it takes to the target: kubeadm's manifests and configuration, the installed packages, or the running kubelet. */
  upgrades?: "manifests" | "packages" | "kubelet";
  /** It can run on a host that is not a node, and be delegated. */
  anyHost?: boolean;
  /** It can run with the API down. A playbook made only of such steps can be planned and run then. */
  worksOffline?: boolean;
  /** For the plan's estimate. */
  typicalSeconds?(context: PlanContext<Args>): number;
  /** False leaves it out of the host's turn altogether, as a drain on a one-node cluster. */
  appliesTo?(context: Omit<PlanContext<Args>, "args">): boolean;
  /** Judged from the survey. The default is true. */
  isNeeded?(context: PlanContext<Args>): boolean | Promise<boolean>;
  /** For the plan. Throwing InputError here refuses the playbook before any change. */
  describe?(context: PlanContext<Args>): Description | Promise<Description>;
  /** The plan's findings about doing this on the host. It may read the host, and changes nothing. */
  check?(context: CheckContext<Args>): Draft[] | Promise<Draft[]>;
  /** Acts only if it must, and may be run again after being cut short anywhere. */
  apply(context: StepContext<Args>): Promise<StepResult>;
  /** Observes that it worked: an exit code is never proof. */
  verify?(context: StepContext<Args>): Promise<void>;
}

export interface Description {
  detail?: string;
  diff?: string;
}

export function defineStep<Args>(step: Step<Args>): Step<Args> {
  return step;
}

export interface Evidence {
  title: string;
  lines: string[];
}

/** A step's failure, with the evidence that explains it. */
export class StepError extends KuberollError {
  readonly logs: Evidence[];

  constructor(message: string, explanation: Explanation & { logs?: Evidence[] } = {}) {
    super(message, explanation);
    this.logs = explanation.logs ?? [];
  }
}

/** For a command that is safe to repeat: its failure is the step's own, which is retried or undone like any other. */
export function asStepError(error: unknown): never {
  throw error instanceof CommandError ? new StepError(error.message, { details: error.details, cause: error }) : error;
}

export function requireMember({ member, hostName }: PlanContext<unknown>): Member {
  if (!member) throw new KuberollError(`${hostName} is not a node of the cluster`);
  return member;
}

export function requireTarget({ target }: Pick<PlanContext<unknown>, "target">): string {
  if (!target) throw new KuberollError("This step needs a version", { fix: "Give one with --to." });
  return target;
}
