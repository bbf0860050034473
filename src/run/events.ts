import type { Actor } from "../host/actor.js";
import type { LeftBehind, Plan } from "../plan/types.js";
import type { WayBack } from "../plan/way-back.js";
import type { Backup, Choose } from "../steps/context.js";
import type { PutOff } from "../survey/journal-entries.js";

export type StepOutcome = "changed" | "ok" | "skipped" | "failed";

export interface NodeOutcome {
  host: string;
  role: "control-plane" | "worker";
  /** The kubelet's version when this command began, and now. */
  before?: string;
  after?: string;
  apiServer?: string;
  /** Unknown while the API is down. */
  ready?: boolean;
  cordoned?: boolean;
}

export interface Failure {
  host?: string;
  step?: string;
  message: string;
  details: string[];
  /** Evidence, such as a command's last lines or the kubelet's journal. */
  logs: { title: string; lines: string[] }[];
  fix?: string;
}

export interface RunSummary {
  /** `paused` means that the deadline passed, or the operator declined a node. */
  outcome: "done" | "failed" | "interrupted" | "paused";
  exitCode: number;
  seconds: number;
  nodes: NodeOutcome[];
  leftBehind: LeftBehind[];
  /** Of an upgrade that has changed something. */
  wayBack?: WayBack;
  backups: Backup[];
  podsMoved: number;
  /** The time during which anything waited for a write to the journal. */
  journalSeconds?: number;
  failure?: Failure;
  /** The workers that were put off and are still to do. Each is in service, as it was. */
  putOff?: PutOff[];
  /** The state that things are in and how to go on, a sentence each. */
  notes: string[];
}

export interface WaitTiming {
  /** The last thing that was waited for. */
  reason: string;
  seconds: number;
  /** At most this much of the wait came after its condition was true. */
  lateSeconds: number;
  /** How long the condition had to hold without a break. */
  steadySeconds: number;
}

/** Who gave which command, where and why. */
export interface Origin extends Actor {
  /** kuberoll's. */
  version: string;
  command: string;
  reason?: string;
}

/** A change that is being sent to a host. */
export interface Action {
  /** Where it happens, which for a delegated task is not the play's host. */
  host: string;
  message: string;
  commands?: string[];
  directory?: string;
  /** The id of the job, which is in its unit's name on the host. */
  job?: string;
}

export type RunEventBody =
  | { type: "run-started"; run: string; origin?: Origin; plan: Plan }
  | { type: "play-started"; play: string; version?: string; hosts: string[]; secondTry?: true }
  | { type: "host-started"; host: string; play: string; version?: string }
  | { type: "step-started"; host: string; step: string; name: string; version?: string; hook?: string }
  /** Holds until the host's next event other than `output` and `action`. Without a host, the whole run is waiting. */
  | { type: "waiting"; host?: string; reason: string }
  | ({ type: "waited"; host?: string } & WaitTiming)
  /** `name` is the task's. There is none while an earlier attempt is being repaired. */
  | ({ type: "action"; name?: string } & Action)
  | { type: "output"; host: string; line: string }
  | { type: "step-finished"; host: string; step: string; name: string; outcome: StepOutcome; seconds: number }
  | {
      type: "host-finished";
      host: string;
      play: string;
      outcome: "done" | "failed" | "stopped";
      seconds: number;
      putOff?: PutOff;
    }
  | { type: "pod-evicted"; host: string; pod: string; workload?: string; deleted?: true }
  | ({ type: "backup" } & Backup)
  /** Of the plan's steps. Sent as each host ends a play. */
  | { type: "progress"; done: number; total: number; secondsLeft: number }
  | { type: "notice"; level: "info" | "warning"; host?: string; message: string }
  | { type: "run-finished"; summary: RunSummary };

/** `time` is ISO 8601, by the run's clock, which is virtual on the fake. Secrets are already masked. */
export type RunEvent = { time: string } & RunEventBody;

/** The engine never prints: events go out and questions are asked through this. */
export interface RunIo {
  emit(event: RunEvent): void;
  /** Absent when nobody can answer. */
  confirm?: (question: string) => Promise<boolean>;
  /** Offers a way past a stuck drain, while the run goes on. Absent when nobody can answer. */
  choose?: Choose;
  /** Aborted to stop at the next safe point. */
  stop?: AbortSignal;
}
