import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { extraVarWords } from "../ansible/inventory/extra-vars.js";
import { playbookAddress } from "../app/load-playbook.js";
import { maskCredentials } from "../checks/drift/show.js";
import { KUBESPRAY_VARIABLES, OWN_VARIABLES } from "../plan/variable-names.js";
import { SECOND } from "../util/duration.js";
import { quote } from "../util/shell.js";
import type { RunOptions } from "./options.js";

/** Variables that hold no secret: kuberoll's and Kubespray's settings, and those of the built-in playbooks. */
const HARMLESS_NAMES: ReadonlySet<string> = new Set([
  ...[...OWN_VARIABLES, ...KUBESPRAY_VARIABLES].filter((name) => !/_(before|after)_|_mirror$/.test(name)),
  ...["kube_version", "ansible_user", "ansible_port", "ansible_connection", "src", "snapshot", "name", "state"],
]);
const HARMLESS_VALUE = /^(true|false|yes|no)$/i;

function absolute(path: string): string {
  return existsSync(path) ? resolve(path) : path;
}

/** The shell refuses it unless the user has set that variable, so the command never runs with a placeholder. */
function fromEnvironment(name: string, prefix = ""): string {
  return `"${prefix}\${${name}:?}"`;
}

function extraVars(argument: string, at: number): string[] {
  const whole = fromEnvironment(`EXTRA_VARS_${at + 1}`);
  if (argument.startsWith("@")) return [quote(`@${absolute(argument.slice(1))}`)];
  if (/^\s*[{[]/.test(argument)) return [whole];
  return extraVarWords(argument).map((word) => {
    const [name = "", value = ""] = word.split(/=(.*)/s);
    if (name === "snapshot" && quote(absolute(value)) === absolute(value)) return `${name}=${absolute(value)}`;
    const isHarmless = HARMLESS_NAMES.has(name) || name.startsWith("fake_") || HARMLESS_VALUE.test(value);
    if (isHarmless && maskCredentials(value) === value) return quote(word);
    return /^[a-z_]\w*$/i.test(name) ? fromEnvironment(name, `${name}=`) : whole;
  });
}

/**
 * The command as others see it in the lock and the journal, and as it resumes the run from any folder.
 * A value that may be secret is left to the environment. Flags for this attempt alone, as `--deadline`, are left out.
 */
export function commandText(playbook: string, options: RunOptions): string {
  const command = ["upgrade", "rollback"].includes(playbook) ? playbook : `run ${quote(playbookAddress(playbook))}`;
  return `kuberoll ${command} ${flagsText(options)}`.trimEnd();
}

/** These say what to do. The others reach the cluster, or give its settings. */
const REQUEST_FLAGS =
  /^--(plan|to|with|limit|max-unavailable|drain-timeout|soak|scale-up|accept|patches|keep-edits|confirm-each|reason)\b/;

export function flagsText(options: RunOptions): string {
  return flagsOf(options).join(" ");
}

/** For another command on the same cluster. */
export function accessText(options: RunOptions): string {
  return flagsOf(options)
    .filter((flag) => !REQUEST_FLAGS.test(flag))
    .join(" ");
}

function flagsOf(options: RunOptions): string[] {
  const texts = (value: string | readonly string[] | undefined): string[] => [value ?? []].flat().map(quote);
  const paths = (value: string | readonly string[] | undefined): string[] => texts([value ?? []].flat().map(absolute));
  const seconds = (ms: number | undefined): string[] => (ms === undefined ? [] : [`${ms / SECOND}s`]);
  const hidden = (value: string | undefined, name: string): string[] => (value ? [fromEnvironment(name)] : []);
  const values: Record<string, string[]> = {
    "--plan": paths(options.plan),
    "--to": texts(options.to),
    "--with": texts(options.with?.map(playbookAddress)),
    "--limit": texts(options.limit),
    "-i": paths(options.inventory),
    "-e": options.extraVars?.flatMap(extraVars) ?? [],
    "--max-unavailable": texts(options.maxUnavailable),
    "--drain-timeout": seconds(options.drainTimeout),
    "--soak": seconds(options.soak),
    "--scale-up": texts(options.scaleUp?.join(",")),
    "--accept": texts(options.accept?.filter((entry) => !/^run-(altered|stale)\b/.test(entry))),
    "--patches": paths(options.patches),
    "--release-data": paths(options.releaseData),
    "-u": texts(options.user),
    "--private-key": paths(options.privateKey ?? options.keyFile),
    "--ssh-common-args": hidden(options.sshCommonArgs, "SSH_COMMON_ARGS"),
    "--ssh-extra-args": hidden(options.sshExtraArgs, "SSH_EXTRA_ARGS"),
    "--connection-password-file": paths(options.connectionPasswordFile),
    "--become-password-file": paths(options.becomePasswordFile),
    "--vault-password-file": paths(options.vaultPasswordFile),
    "--vault-id": texts(options.vaultId?.map((id) => id.replace(/[^@]+$/, absolute))),
  };
  const switches = {
    "--keep-edits": options.keepEdits,
    "--confirm-each": options.confirmEach,
    "-b": options.become,
    "-k": options.askPass,
    "-K": options.askBecomePass,
    "-J": options.askVaultPass,
  };
  return [
    ...Object.entries(values).flatMap(([flag, words]) => words.map((word) => `${flag} ${word}`)),
    ...Object.entries(switches).flatMap(([flag, isOn]) => (isOn ? flag : [])),
  ];
}
