import type { Variables } from "../ansible/inventory/types.js";
import type { BinarySource } from "../host/types.js";
import type { DrainRule } from "../kube/drain/rules.js";
import { MINUTE, SECOND } from "../util/duration.js";
import { readDrainRules } from "./drain-rules.js";
import { count, duration, integer, type Kind, readVariable, share, text, words, yesOrNo } from "./variable-kinds.js";

/** A host's `kuberoll_*` variables, with flags applied over them. */
export interface Settings {
  drain: boolean;
  /** Kubespray's `upgrade_node_confirm`: the operator is asked before the host is disturbed. */
  confirm: boolean;
  drainRules: readonly DrainRule[];
  drainTimeoutMs: number;
  /** Kubespray's `drain_grace_period`: the most that any pod is given to stop. */
  maxGraceSeconds?: number;
  readyTimeoutMs: number;
  /** How long a host or the API may be away before the run fails. */
  reconnectTimeoutMs: number;
  soakMs: number;
  /** `N` or `N%`. */
  maxUnavailable: string;
  /** Hosts that have the same value share the limit. */
  groupLimit?: number;
  steer: boolean;
  /** Whether an API server sends its clients away before its etcd member is replaced. */
  stopApiServer: boolean;
  /** Prompt a kubelet to start a replaced static pod without its usual pause. */
  resync: boolean;
  /** Whether a node must start a test pod before it counts as back. */
  testPod: boolean;
  /** `ID` or `ID:SUBJECT`. */
  accept: string[];
  /** Workloads as `namespace/name`, or `all`, that may get a second replica during a drain. */
  scaleUp: string[];
  ignorePreflightErrors: string[];
  binarySource: BinarySource;
  /** On the admin host, for a `pushed` source. */
  binaryDir?: string;
  /** What stands for https://github.com, where containerd and runc are released. */
  githubMirror: string;
  downloadConcurrency: number;
}

export type SettingFlags = Partial<Pick<Settings, "drainTimeoutMs" | "soakMs" | "maxUnavailable" | "scaleUp">>;

/** A share is rounded down, but never to nothing. */
export function resolveShare(value: string, total: number): number {
  const amount = Number.parseInt(value, 10);
  return value.endsWith("%") ? Math.max(1, Math.floor((amount * total) / 100)) : amount;
}

/** Zero means no limit, as it does to kubectl. */
function timeLimit(ms: number): number {
  return ms || Number.POSITIVE_INFINITY;
}

export function readSettings(vars: Variables, flags: SettingFlags = {}): Settings {
  const read = <T>(name: string, kind: Kind<T>): T | undefined => readVariable(vars, name, kind);
  const grace = read("drain_grace_period", integer);
  const binaryDir = read("kuberoll_binary_dir", text);
  const drainTimeoutMs =
    flags.drainTimeoutMs ?? read("kuberoll_drain_timeout", duration) ?? read("drain_timeout", duration);
  return {
    drain: read("kuberoll_drain", yesOrNo) ?? read("drain_nodes", yesOrNo) ?? true,
    confirm: read("upgrade_node_confirm", yesOrNo) ?? false,
    drainRules: readDrainRules(vars),
    drainTimeoutMs: timeLimit(drainTimeoutMs ?? 5 * MINUTE),
    maxGraceSeconds: grace !== undefined && grace >= 0 ? grace : undefined,
    readyTimeoutMs: timeLimit(read("kuberoll_ready_timeout", duration) ?? 5 * MINUTE),
    reconnectTimeoutMs: timeLimit(read("kuberoll_reconnect_timeout", duration) ?? 10 * MINUTE),
    soakMs: flags.soakMs ?? read("kuberoll_soak", duration) ?? 0 * SECOND,
    maxUnavailable: flags.maxUnavailable ?? read("kuberoll_max_unavailable", share) ?? "1",
    groupLimit: read("kuberoll_group_max_unavailable", count),
    steer: read("kuberoll_steer", yesOrNo) ?? true,
    resync: read("kuberoll_nudge", yesOrNo) ?? true,
    testPod: read("kuberoll_test_pod", yesOrNo) ?? true,
    stopApiServer: read("kuberoll_stand_down", yesOrNo) ?? true,
    accept: read("kuberoll_accept", words) ?? [],
    scaleUp: flags.scaleUp ?? read("kuberoll_scale_up", words) ?? [],
    ignorePreflightErrors:
      read("kuberoll_ignore_preflight_errors", words) ?? read("kubeadm_ignore_preflight_errors", words) ?? [],
    binarySource: binaryDir
      ? { kind: "pushed" }
      : { kind: "download", mirror: read("kuberoll_binary_mirror", text) ?? "https://dl.k8s.io" },
    binaryDir,
    githubMirror: (read("kuberoll_github_mirror", text) ?? "https://github.com").replace(/\/+$/, ""),
    downloadConcurrency: read("kuberoll_download_concurrency", count) ?? 10,
  };
}
