import { isConnectionVariable } from "../ansible/inventory/host.js";

/** The variables that kuberoll reads. */

/** Read for each host in each play, so a play's `vars` may set them. */
const FOR_A_PLAY = [
  "kuberoll_after_control_plane",
  "kuberoll_after_drain",
  "kuberoll_after_uncordon",
  "kuberoll_before_control_plane",
  "kuberoll_before_drain",
  "kuberoll_before_uncordon",
  "kuberoll_download_concurrency",
  "kuberoll_drain",
  "kuberoll_drain_rules",
  "kuberoll_drain_timeout",
  "kuberoll_nudge",
  "kuberoll_ready_timeout",
  "kuberoll_reconnect_timeout",
  "kuberoll_soak",
  "kuberoll_stand_down",
  "kuberoll_steer",
];
/** Read before any play, as the plan is made. */
const FOR_THE_RUN = [
  "kuberoll_accept",
  "kuberoll_after_run",
  "kuberoll_before_run",
  "kuberoll_binary_dir",
  "kuberoll_binary_mirror",
  "kuberoll_github_mirror",
  "kuberoll_group_max_unavailable",
  "kuberoll_ignore_preflight_errors",
  "kuberoll_max_unavailable",
  "kuberoll_on_failure",
  "kuberoll_patches_dir",
  "kuberoll_scale_up",
  "kuberoll_test_pod",
];

export const OWN_VARIABLES: readonly string[] = [...FOR_A_PLAY, ...FOR_THE_RUN];

/** Given to the templates of `kuberoll_on_failure`. */
export const FAILURE_VARIABLES = [
  "kuberoll_failure_kind",
  "kuberoll_failure_host",
  "kuberoll_failure_step",
  "kuberoll_failure_reason",
] as const;

/** Given to templates. */
export const SUPPLIED_VARIABLES: readonly string[] = [
  "kuberoll_node",
  "kuberoll_role",
  "kuberoll_version",
  ...FAILURE_VARIABLES,
];

export const KUBESPRAY_VARIABLES: readonly string[] = [
  "drain_grace_period",
  "drain_nodes",
  "drain_timeout",
  "kubeadm_ignore_preflight_errors",
  "upgrade_node_confirm",
  "upgrade_node_pause_seconds",
  "upgrade_node_post_upgrade_confirm",
  "upgrade_node_post_upgrade_pause_seconds",
];

export function isForWholeRun(name: string): boolean {
  return FOR_THE_RUN.includes(name) || name === "kubeadm_ignore_preflight_errors" || isConnectionVariable(name);
}
