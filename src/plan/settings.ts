import type { BinarySource } from "../host/types.js";
import type { Variables } from "../inventory/types.js";
import { MINUTE, parseDuration, SECOND } from "../util/duration.js";
import { InputError } from "../util/errors.js";

/** A host's `kuberoll_*` variables, with flags applied over them. */
export interface Settings {
  drain: boolean;
  drainTimeoutMs: number;
  /** Kubespray's `drain_grace_period`: the most that any pod is given to stop. */
  maxGraceSeconds?: number;
  readyTimeoutMs: number;
  /** How long a host or the API may be away before the run fails. */
  reconnectTimeoutMs: number;
  soakMs: number;
  /** `N` or `N%`. */
  maxUnavailable: string;
  /** Hosts that take this from the same line of the inventory share the limit. */
  groupLimit?: { group: string; most: number };
  steer: boolean;
  /** Whether an API server sends its clients away before its etcd member is replaced. */
  standDown: boolean;
  /** Prompt a kubelet to start a replaced static pod without its usual pause. */
  nudge: boolean;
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
  downloadConcurrency: number;
}

export type SettingFlags = Partial<Pick<Settings, "drainTimeoutMs" | "soakMs" | "maxUnavailable" | "scaleUp">>;

interface Kind<T> {
  expected: string;
  parse(value: unknown): T | undefined;
}

const duration: Kind<number> = {
  expected: "a duration such as 90s or 5m",
  parse: (value) => parseDuration(String(value)),
};
const text: Kind<string> = { expected: "text", parse: (value) => (typeof value === "string" ? value : undefined) };
const share: Kind<string> = {
  expected: "a count or a share, such as 3 or 10%",
  parse: (value) => parseShare(String(value)),
};
const integer: Kind<number> = {
  expected: "a whole number",
  parse: (value) => (/^-?\d+$/.test(String(value)) ? Number(value) : undefined),
};
const count: Kind<number> = {
  expected: "a whole number from 1",
  parse: (value) => (/^[1-9]\d*$/.test(String(value)) ? Number(value) : undefined),
};
const yesOrNo: Kind<boolean> = {
  expected: "true or false",
  parse(value) {
    if (/^(true|yes|on|1)$/i.test(String(value))) return true;
    return /^(false|no|off|0)$/i.test(String(value)) ? false : undefined;
  },
};
const words: Kind<string[]> = {
  expected: "a list, or names with commas between them",
  parse(value) {
    const items = typeof value === "string" ? value.split(",") : value;
    if (!Array.isArray(items) || items.some((item) => typeof item !== "string")) return undefined;
    return items.map((item: string) => item.trim()).filter((item) => item !== "");
  },
};

export function parseShare(value: string): string | undefined {
  return /^([1-9]\d*|([1-9]\d?|100)%)$/.test(value) ? value : undefined;
}

/** A share is rounded down, but never to nothing. */
export function resolveShare(value: string, total: number): number {
  const amount = Number.parseInt(value, 10);
  return value.endsWith("%") ? Math.max(1, Math.floor((amount * total) / 100)) : amount;
}

export function readSettings(vars: Variables, flags: SettingFlags = {}): Settings {
  function read<T>(name: string, kind: Kind<T>): T | undefined {
    const value = vars.get(name);
    if (value === undefined || value === null) return undefined;
    const parsed = kind.parse(value);
    if (parsed !== undefined) return parsed;
    throw new InputError(`${vars.origin(name) ?? "inventory"}: ${name} is ${JSON.stringify(value)}`, {
      fix: `Make it ${kind.expected}.`,
    });
  }

  const grace = read("drain_grace_period", integer);
  const groupLimit = read("kuberoll_group_max_unavailable", count);
  const binaryDir = read("kuberoll_binary_dir", text);
  const drainTimeoutMs =
    flags.drainTimeoutMs ?? read("kuberoll_drain_timeout", duration) ?? read("drain_timeout", duration);
  return {
    drain: read("kuberoll_drain", yesOrNo) ?? true,
    // Zero means no limit, as it does to kubectl.
    drainTimeoutMs: drainTimeoutMs === 0 ? Number.POSITIVE_INFINITY : (drainTimeoutMs ?? 5 * MINUTE),
    maxGraceSeconds: grace !== undefined && grace >= 0 ? grace : undefined,
    readyTimeoutMs: read("kuberoll_ready_timeout", duration) ?? 5 * MINUTE,
    reconnectTimeoutMs: read("kuberoll_reconnect_timeout", duration) ?? 10 * MINUTE,
    soakMs: flags.soakMs ?? read("kuberoll_soak", duration) ?? 0 * SECOND,
    maxUnavailable: flags.maxUnavailable ?? read("kuberoll_max_unavailable", share) ?? "1",
    groupLimit: groupLimit
      ? { group: vars.origin("kuberoll_group_max_unavailable") ?? "", most: groupLimit }
      : undefined,
    steer: read("kuberoll_steer", yesOrNo) ?? true,
    nudge: read("kuberoll_nudge", yesOrNo) ?? true,
    testPod: read("kuberoll_test_pod", yesOrNo) ?? true,
    standDown: read("kuberoll_stand_down", yesOrNo) ?? true,
    accept: read("kuberoll_accept", words) ?? [],
    scaleUp: flags.scaleUp ?? read("kuberoll_scale_up", words) ?? [],
    ignorePreflightErrors:
      read("kuberoll_ignore_preflight_errors", words) ?? read("kubeadm_ignore_preflight_errors", words) ?? [],
    binarySource: binaryDir
      ? { kind: "pushed" }
      : { kind: "download", mirror: read("kuberoll_binary_mirror", text) ?? "https://dl.k8s.io" },
    binaryDir,
    downloadConcurrency: read("kuberoll_download_concurrency", count) ?? 10,
  };
}
