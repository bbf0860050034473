export interface Task {
  /** As written, or made from the step. May hold templates. */
  name: string;
  step: string;
  /** With templates unrendered. A free-form value, as in `shell: uptime`, is already under its key. */
  args: Record<string, unknown>;
  /** Jinja expressions that must all hold. */
  when: string[];
  until: string[];
  changedWhen?: string[];
  failedWhen?: string[];
  ignoreErrors?: boolean;
  /** A list, or a template that gives one. */
  loop?: unknown[] | string;
  /** The bare expressions among its arguments. */
  expressions?: string[];
  register?: string;
  /** Nothing of its arguments, output or result is shown or stored. */
  noLog?: boolean;
  /** What it, or its play, says of `become`. Only checked: hosts' tasks run as root, and the admin host's as the user. */
  become?: boolean;
  /** Numbers, or templates that give them. `delay` and `timeout` are in seconds. */
  retries?: number | string;
  delay?: number | string;
  timeout?: number | string;
  environment: Record<string, unknown>;
  delegateTo?: string;
  runOnce: boolean;
  /** Set by the planner, for the form of its step that runs at a skipped minor. */
  inService?: boolean;
  /** `path:line`, or the variable that a hook comes from. */
  source: string;
}

export interface Play {
  /** With one, adding it to a playbook leaves the other plays their places in an unfinished run's journal. */
  id?: string;
  name: string;
  /** An Ansible pattern. */
  hosts: string;
  /** Numbers, percentages or templates. Empty means all hosts at once. */
  serial: (number | string)[];
  skipMinors?: boolean;
  vars: Record<string, unknown>;
  tasks: Task[];
  source: string;
}

export interface Playbook {
  /** A built-in's name, or the file's base name without its suffix. */
  name: string;
  /** Where relative `src` paths start. */
  directory: string;
  text: string;
  plays: Play[];
}

/** The hooks of 0.1.0, in the order in which saved plans digest them. */
export const FIRST_HOOK_NAMES = [
  "kuberoll_before_run",
  "kuberoll_before_drain",
  "kuberoll_after_drain",
  "kuberoll_before_uncordon",
  "kuberoll_after_uncordon",
  "kuberoll_after_run",
] as const;
export const LATER_HOOK_NAMES = [
  "kuberoll_before_control_plane",
  "kuberoll_after_control_plane",
  "kuberoll_on_failure",
] as const;
export const HOOK_NAMES = [...FIRST_HOOK_NAMES, ...LATER_HOOK_NAMES] as const;
export type HookName = (typeof HOOK_NAMES)[number];

/** What the journal calls each play. */
export function playIds(plays: readonly Pick<Play, "id">[]): string[] {
  let position = 0;
  return plays.map(({ id }) => id ?? String(position++));
}
