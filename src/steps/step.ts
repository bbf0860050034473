import type { z } from "zod";
import type { Draft } from "../checks/findings.js";
import type { Finding } from "../checks/types.js";
import type { AdminHost } from "../host/backend.js";
import type { NodeFacts } from "../host/facts.js";
import type { HostReader, Job } from "../host/types.js";
import type { Settings } from "../survey/settings.js";
import type { Survey } from "../survey/types.js";
import type { Reading } from "../util/reading.js";
import type { CheckContext, HostContext, HostOfPlay, JobsContext, PlanContext, StepContext } from "./context.js";

/** What `register` keeps. `failed` fails the task, unless a retry succeeds. */
export interface StepResult {
  changed: boolean;
  skipped?: boolean;
  failed?: boolean;
  msg?: string;
  /** Of a loop, for each item. */
  results?: StepResult[];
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
  /** Stops every control plane at once. Its playbook takes no word from the API, and supersedes an unfinished run. */
  | "replaces-etcd"
  /** Waits until the node works again. A resumed run repeats it before the uncordon. */
  | "settles"
  | "uncordons";

export function disrupts({ effect }: Pick<Step, "effect">): boolean {
  return effect === "disturbs-node" || effect === "restarts-static-pods";
}

export function takesOut({ effect }: Pick<Step, "effect">): boolean {
  return effect === "cordons" || effect === "drains";
}

export function runsKubeadm({ upgrades }: Pick<Step, "upgrades">): boolean {
  return upgrades === "manifests";
}

export function defaultName({ summary }: Pick<Step, "summary">): string {
  return summary.replace(/\.$/, "");
}

export interface Step<Args = unknown> {
  name: string;
  /** One sentence, for the schema. It also names a task that has no name, in the journal too, so it must not change. */
  summary: string;
  /** What is shown for a task that has no name, where that can say more than the summary. */
  title?(args: Args): string | undefined;
  /** The user's own command, from the arguments as they are written. The log has it in place of the script that is run. */
  script?(written: Record<string, unknown>): string;
  /** Its colour in the report's timeline. Without one, it counts among the hooks and tasks. */
  phase?: "prepare" | "backup" | "kubeadm" | "eviction" | "kubelet" | "health";
  /** Checked after templates are rendered. */
  args: z.ZodType<Args>;
  /** Other names that Ansible has for it. */
  aliases?: readonly string[];
  /** The argument that holds bare Jinja expressions, as `when` does. */
  expressions?: string;
  /** The argument that `step: text` stands for. */
  freeForm?: string;
  /**
   * Decides whether a play has work for a host. With `upgrade` steps in the play, it has if any of those is needed;
   * else if any `task` is. `support` steps, such as drain, only come along. Hooks may use `task` steps.
   */
  role: "upgrade" | "task" | "support";
  /** For a `task` whose `isNeeded` sees whether it is done. The survey then outranks the journal, as for an upgrade. */
  isObserved?: boolean;
  /** For an `upgrade` step that serves only an upgrade, or only a rollback. One that goes back makes its playbook a rollback. */
  goes?: "forward" | "back";
  effect?: Effect;
  /** For a step that has an effect only with some arguments, which are given as written. */
  effectWith?(args: Record<string, unknown>): Effect | undefined;
  /** What it takes to the target: kubeadm's manifests and configuration, the installed packages, or the running kubelet. Or it gets etcd ready for it. */
  upgrades?: "manifests" | "packages" | "kubelet" | "etcd";
  /** What runs in its place at a minor that its play skips, with the node in service. */
  inService?: Step<Args>;
  /** It can run on a host that is not a node, and be delegated. */
  anyHost?: boolean;
  /** It can run with the API down. A playbook made only of such steps can be planned and run then. */
  worksOffline?: boolean;
  /** It only copies. A playbook made only of such steps asks for no health, and keeps no journal, so another run's stays. */
  changesNothing?: boolean;
  /** Under `--with`, one run of it in a drain serves every playbook that has it. Gives the arguments that do. */
  shared?(own: Args, all: readonly Args[]): Args;
  /** It works from a picture of the cluster that another playbook's work would outdate, so `--with` refuses it. */
  goesAlone?: boolean;
  /** Where a task's `environment` reaches it. */
  takesEnvironment?: "anywhere" | "on localhost";
  /** Whether it asks the operator a question with these arguments, which are given as written. */
  asks?(args: Record<string, unknown>): boolean;
  /** The most hosts that may run it at once. */
  concurrency?(settings: Settings): number;
  /** A file on the admin host, relative to the playbook, that is read for it. */
  localFile?(args: Args): string | undefined;

  /**
   * Reads what the pure ones below need of the host and the survey lacks, and changes nothing. They are asked again once it
   * has, and find it with `readingOf`. It is called only for a step with a `check`, where the task seemed to be due.
   */
  read?(context: PlanContext<Args> & { host: HostReader; admin: Pick<AdminHost, "readSnapshot"> }): Promise<unknown>;

  // These are pure: they judge from the survey.
  /** For the plan's estimate. */
  typicalSeconds?(context: PlanContext<Args>): number;
  /** False leaves it out for the host altogether, as a drain on a one-node cluster. */
  appliesTo?(context: HostOfPlay): boolean;
  /** The default is true. */
  isNeeded?(context: PlanContext<Args>): boolean;
  /** For the plan. Throwing InputError here refuses the playbook before any change. */
  describe?(context: PlanContext<Args>): Description;
  /** The kubeadm and package jobs that it will run if all goes well, for the plan to show their commands. */
  jobs?(context: JobsContext): Job[];
  /** The member's node facts as the step leaves them. Asked only for a member whose host was reached. */
  nodeAfter?(context: PlanContext<Args>): NodeFacts;

  /** The plan's findings about doing this on the host. It may read the host, and changes nothing. One may name another subject. */
  check?(context: CheckContext<Args>): (Draft | Finding)[] | Promise<(Draft | Finding)[]>;
  /** Acts only if it must, and may be run again after being cut short anywhere. */
  apply(context: StepContext<Args>): Promise<StepResult>;
  /** Observes that it worked: an exit code is never proof. */
  verify?(context: StepContext<Args>): Promise<void>;
  /** For a host where a run was cut short in this step: repairs what the next survey needs. It cannot write the journal. */
  recover?(context: HostContext): Promise<void>;
  /** Asked for each play that an aborted run left unfinished on a host. The step's journal entries tell what to undo. */
  abort?(context: HostContext): Promise<void>;
  /** Undoes what it changed in the cluster just for the run, once that has ended well or is aborted. */
  cleanUp?(context: Pick<HostContext, "api" | "journal">): Promise<void>;
}

export interface Description {
  detail?: string;
  diff?: string;
}

export function readingKey(stepName: string, { hostName, args }: PlanContext): string {
  return JSON.stringify([stepName, hostName, args]);
}

/** What the step's own `read` gave. Undefined until that has been called. */
export function readingOf<T>(stepName: string, context: PlanContext): Reading<T> | undefined {
  return context.survey.taskReadings?.get(readingKey(stepName, context)) as Reading<T> | undefined;
}

/** The same, for a step that reads alike on every host, and for the steps that follow it. */
export function anyReadingOf<T>(stepName: string, { taskReadings }: Survey): Reading<T> | undefined {
  const found = [...(taskReadings ?? [])].find(([key]) => JSON.parse(key)[0] === stepName);
  return found?.[1] as Reading<T> | undefined;
}

export function defineStep<Args>(step: Step<Args>): Step<Args> {
  return step;
}
