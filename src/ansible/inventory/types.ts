import type { Handover } from "../handover.js";
import type { LazyMap } from "../jinja/values.js";

/** A host's variables, after Ansible's precedence. Templates are rendered only when asked for. */
export interface Variables {
  has(name: string): boolean;
  names(): string[];
  /** The rendered value, or undefined when unset. Throws InputError if it cannot be rendered. */
  get(name: string): unknown;
  /** The value with its templates left as written: for hooks, which are rendered when they run. */
  raw(name: string): unknown;
  /** Like get, but an unquoted `1.30` stays "1.30". */
  text(name: string): string | undefined;
  /** The value as it was written, for noticing a change. Of a secret, only that it is set. */
  fingerprint(name: string): unknown;
  /** Where the winning definition is, such as `group_vars/all.yml:12`, for error messages. */
  origin(name: string): string | undefined;
  /** Adds variables that win over the inventory's and lose to `-e`, as a play's `vars` do. They may hold templates. */
  withVars(vars: Record<string, unknown>): Variables;
  /** For a playbook other than the run's own: `playbook_dir`, and where lookups find files. */
  inPlaybookDir(playbookDir: string): Variables;
  /** Adds values that are never rendered, such as a registered result: a host's output must not become a template. */
  withFacts(facts: Record<string, unknown>): Variables;
  /** Adds each host's registered results: this host's as variables, and all of them to `hostvars`. */
  withResults(resultsOf: (hostName: string) => Record<string, unknown>): Variables;
  /** The same for Ansible's facts, which lose to any variable. */
  withGathered(factsOf: (hostName: string) => LazyMap | undefined): Variables;
  /** Whether the inventory lists that host. */
  hasHost(name: string): boolean;
  /** The variables and fields that the templates in a value may read, also by way of other variables. */
  wordsIn(value: unknown): Set<string>;
  /** Throws if a template in the value needs something unset in any branch, unless it or a guard allows for that. */
  requireSet(value: unknown, guards: readonly string[]): void;
  /** Renders every template inside a value: strings, lists and maps. */
  render(value: unknown): unknown;
  /** Evaluates a bare Jinja expression, as `when` and `until` do. */
  test(expression: string): boolean;
}

/** How to reach a host. Null means that nothing sets it. */
export interface ConnectionSettings {
  connection: string;
  address: string;
  port: number | null;
  user: string | null;
  /** As written: `~` is not expanded. */
  identityFile: string | null;
  become: boolean | null;
  sshArgs: string | null;
}

export interface Credentials {
  password: string | null;
  becomePassword: string | null;
}

export interface InventoryHost {
  readonly name: string;
  /** Every group that it is in, directly or not, without `all` and `ungrouped`. */
  readonly groups: readonly string[];
  readonly vars: Variables;
  /** Rendered on first use, so a host that is never contacted cannot fail on a template. */
  connection(): ConnectionSettings;
  credentials(): Credentials;
  /** False when ansible.cfg, the environment or a variable turns host key checking off. */
  checksHostKey(): boolean;
  /** Ansible's `ssh_args`, which ssh is given before `sshArgs`. It may hold a ProxyJump or `-F`. */
  baseSshArgs?(): string | null;
  /** The program to run in place of ssh. */
  sshExecutable?(): string | null;
  connectTimeoutSeconds?(): number | null;
  /** The setting, with its place, that asks for another way than sudo or another user than root. */
  unsupportedBecome?(): string | undefined;
}

/** A variable that is written where it reaches no host. */
export interface StrayVariable {
  name: string;
  origin: string;
  /** The group or host that it was written for. */
  owner: string;
  reason: string;
  /** The one that it was most likely meant for. */
  meant?: string;
}

export interface Inventory {
  /** All hosts in inventory order, whatever `--limit` says. */
  readonly hosts: readonly InventoryHost[];
  /** Flattened, in inventory order, without `all`, `ungrouped` and empty groups. */
  readonly groups: ReadonlyMap<string, readonly string[]>;
  /** The admin host: the inventory's `localhost` or, as in Ansible, one that is in no group and has `all`'s variables. */
  readonly localhost: InventoryHost;
  /** The hosts that an Ansible pattern names, in its order. It may name `extraGroups` too, and nothing that is unknown. */
  match(pattern: string, extraGroups?: ReadonlyMap<string, readonly string[]>): InventoryHost[];
  /** Whether any variable's value, a hook's included, holds that word. */
  mentions(word: string): boolean;
  strays(): StrayVariable[];
  /** Passwords and vault contents met so far, which must never be shown. */
  secrets(): readonly string[];
  /** Absent for one that was read from text. From then on `secrets` has those of `hostName`, which Ansible may print. */
  handover?(hostName?: string): Handover | undefined;
  /** The paths of the files that it was read from. */
  readonly files: readonly string[];
  /** Things that Ansible would warn about, such as a duplicate key. */
  readonly warnings: readonly string[];
}

export interface InventoryOptions {
  /** The `-i` arguments. Empty means the inventory that ansible.cfg names. */
  sources: readonly string[];
  /** The `-e` arguments. */
  extraVars?: readonly string[];
  vaultPasswordFiles?: readonly string[];
  /** What `--ask-vault-pass` was answered. */
  vaultPassword?: string;
  /** From `-u`, `--private-key`, `-b`, `-k`, `-K` and `--ssh-*-args`. As in Ansible, variables win over them. */
  defaults?: Partial<
    Pick<ConnectionSettings, "user" | "identityFile" | "become" | "sshArgs"> & Credentials & { sshExtraArgs: string }
  >;
  /** The playbook's folder, for its `group_vars`, `host_vars` and lookups. The default is `cwd`. */
  playbookDir?: string;
  /** The folders of the playbooks that share the run. Their `group_vars` and `host_vars` count too. */
  withDirs?: readonly string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}
