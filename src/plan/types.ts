import type { WorkloadMove } from "../checks/forecast/availability.js";
import type { Finding } from "../checks/types.js";
import type { RunOrigin } from "../survey/run-origin.js";
import type { WayBack } from "./way-back.js";

export const PLAN_FORMAT = 1;

export interface PlanStep {
  host: string;
  /** The step's kind, such as `drain`. */
  step: string;
  /** The task's name, for people. */
  name: string;
  /** The play's name. */
  play: string;
  /** The version on the path that it belongs to. */
  version?: string;
  detail?: string;
  diff?: string;
  /** A condition that is evaluated when the step is reached. */
  when?: string;
  /** The variable that a hook comes from, such as `kuberoll_before_drain`. */
  hook?: string;
  /** The playbook of `--with` that it comes from. */
  with?: string;
  /** Under `run_once`: only the first host of each batch to reach it runs it. */
  once?: boolean;
  estimatedSeconds?: number;
  /** Its kubeadm and package commands, if the request asked for them. */
  commands?: string[];
}

export interface VersionChange {
  component: string;
  from?: string;
  /** `kubeadm's choice` for an etcd or CoreDNS whose version is not known beforehand. */
  to?: string;
  /** Such as `pinned in kubeadm-config`. */
  note?: string;
}

export interface PlanNode {
  host: string;
  node: string;
  role: "control-plane" | "worker";
  /** Whether any step touches it. */
  changes: boolean;
  /** `to` is absent where nothing changes. */
  versions: VersionChange[];
  /** The pods now on it that a drain would move, as `namespace/name`. */
  podsToMove: string[];
}

export interface LeftBehind {
  host: string;
  version?: string;
  reason: string;
}

/** Plain data with no secrets: what `plan --json` prints. */
export interface Plan extends RunOrigin {
  format: typeof PLAN_FORMAT;
  createdAt: string;
  /** A built-in's name, or the file's base name. */
  playbook: string;
  /** Those of `--with`, if there are any. */
  with?: string[];
  cluster: { id?: string; endpoint?: string };
  /** The versions to pass through. */
  path: string[];
  /** In the order of the run. */
  nodes: PlanNode[];
  /** Cluster-wide components that change: kube-proxy and CoreDNS. */
  addons: VersionChange[];
  /** The workloads that the drains move, those with downtime first. Absent from a plan that 0.1.0 saved. */
  workloads?: WorkloadMove[];
  /** What will be unavailable, a sentence each. */
  unavailable: string[];
  /** How many nodes may be out at once. */
  maxUnavailable: number;
  estimatedSeconds: number;
  leftBehind: LeftBehind[];
  /** Present when this continues an unfinished run. */
  resumes?: { startedAt: string; startedBy: string; stoppedAt: { host: string; step: string }[] };
  /** Present when this rolls back an unfinished upgrade, whose place it takes. */
  replaces?: Plan["resumes"];
  /** Of an upgrade. */
  wayBack?: WayBack;
  findings: Finding[];
  steps: PlanStep[];
  /** The tasks of `kuberoll_on_failure`, for each host that has it. */
  onFailure?: PlanStep[];
}

export type { WorkloadMove };
