import type { NodeFacts } from "../host/facts.js";
import type { Program } from "../kube/releases/schema.js";
import type { Settings } from "../survey/settings.js";
import type { Member, Survey, TargetReadings } from "../survey/types.js";

export type Severity = "blocker" | "warning" | "info";

export interface Finding {
  /** The kind, in kebab case. `--accept ID` waives the kind, and `--accept ID:SUBJECT` one subject. */
  id: string;
  severity: Severity;
  /** `namespace/name`, a host, or `cluster`. */
  subject: string;
  message: string;
  fix: string;
  /** A unified diff, with no secrets. */
  diff?: string;
  /** What happens once this blocker is accepted. Without it, the blocker cannot be waived. */
  ifAccepted?: string;
  /** kubeadm's preflight checks that accepting it must turn off. */
  preflightIgnores?: string[];
  /** The program that it would keep from starting. Accepting it also waives that program's own refusal. */
  stops?: Program;
  /** The hosts that a finding about something else concerns. A host's `kuberoll_accept` counts only for its own. */
  hosts?: string[];
  /** A passing state. It does not block a resumed run whose journal shows that it caused it. */
  transient?: boolean;
  /** Set by the planner on a blocker that was waived; its severity is then `warning`. */
  accepted?: boolean;
}

export interface CheckInput {
  survey: Survey;
  /** The versions to pass through; empty unless the playbook upgrades. */
  path: readonly string[];
  /** Present when `path` is not empty. */
  target?: TargetReadings;
  /** The members that the plan changes. */
  changing: readonly Member[];
  /** The members that the plan drains, in its order, each once. */
  draining: readonly Member[];
  /** The members in plays that drain, whether or not the drain applies to them. All of `changing`, if absent. */
  disturbed?: readonly Member[];
  /** The hosts that are no nodes, and that the plan reboots or otherwise disrupts. */
  otherHosts?: readonly string[];
  /** Where, and ahead of which version, the plan updates etcd itself. */
  etcdUpdates?: readonly { host: string; version?: string }[];
  /** By host, the nodes that the run changes ahead of their kubelets, as they will be by then. */
  foreseen?: ReadonlyMap<string, NodeFacts>;
  /** The playbook needs only SSH, so it may be what fixes the API or etcd. */
  worksOffline?: boolean;
  /** It replaces etcd's data, so the cluster's present health does not count. */
  restores?: boolean;
  /** How many nodes may be out at once. */
  maxUnavailable?: number;
  settingsOf(member: Member): Settings;
}

/** A pure function of the survey. */
export type Check = (input: CheckInput) => Finding[];
