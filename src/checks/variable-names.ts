import type { InventoryHost } from "../inventory/types.js";
import { nearest } from "../util/nearest.js";
import { CLUSTER } from "./findings.js";
import type { Finding } from "./types.js";

const KNOWN = [
  "accept",
  "after_drain",
  "after_run",
  "after_uncordon",
  "before_drain",
  "before_run",
  "before_uncordon",
  "binary_dir",
  "binary_mirror",
  "download_concurrency",
  "drain",
  "drain_timeout",
  "group_max_unavailable",
  "ignore_preflight_errors",
  "max_unavailable",
  "patches_dir",
  "ready_timeout",
  "reconnect_timeout",
  "scale_up",
  "soak",
  "stand_down",
  "nudge",
  "steer",
  "test_pod",
];
const PREFIX = "kuberoll_";

/** A misspelt hook would never run, and nothing else would say so. A name unlike ours may be the user's own. */
export function checkVariableNames(hosts: readonly InventoryHost[]): Finding[] {
  const setBy = new Map<string, InventoryHost>();
  for (const host of hosts) for (const name of host.vars.names()) if (name.startsWith(PREFIX)) setBy.set(name, host);
  return [...setBy].flatMap(([name, { vars }]): Finding[] => {
    const meant = nearest(name.slice(PREFIX.length), KNOWN);
    if (meant === undefined || PREFIX + meant === name) return [];
    const message = `${vars.origin(name) ?? "The inventory"} sets ${name}, which kuberoll does not read.`;
    return [
      {
        id: "unknown-variable",
        severity: "warning",
        subject: CLUSTER,
        message,
        fix: `Rename it, if it means ${PREFIX}${meant}.`,
      },
    ];
  });
}
