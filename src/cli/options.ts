import { type Command, InvalidArgumentError, Option } from "commander";
import { checkReason } from "../run/reason.js";
import { parseShare } from "../survey/variable-kinds.js";
import { parseDuration } from "../util/duration.js";

export interface AccessOptions {
  inventory?: string[];
  limit?: string;
  extraVars?: string[];
  json?: boolean;
  verbose?: boolean;
  user?: string;
  privateKey?: string;
  keyFile?: string;
  become?: boolean;
  askPass?: boolean;
  askBecomePass?: boolean;
  connectionPasswordFile?: string;
  becomePasswordFile?: string;
  sshCommonArgs?: string;
  sshExtraArgs?: string;
  vaultPasswordFile?: string[];
  vaultId?: string[];
  askVaultPass?: boolean;
  watch?: boolean;
  releaseData?: string;
  /** No flags: they follow from the playbooks. */
  playbookDir?: string;
  withDirs?: string[];
}

export interface PlanOptions extends AccessOptions {
  to?: string;
  with?: string[];
  accept?: string[];
  maxUnavailable?: string;
  drainTimeout?: number;
  soak?: number;
  scaleUp?: string[];
  keepEdits?: boolean;
  patches?: string;
  /** A saved plan to follow. */
  plan?: string;
  out?: string;
  writePatches?: string;
  markdown?: boolean;
}

export interface RunOptions extends PlanOptions {
  yes?: boolean;
  dryRun?: boolean;
  check?: boolean;
  confirmEach?: boolean;
  deadline?: string;
  reason?: string;
  outputDir?: string;
  report?: string;
  fault?: string[];
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function commaList(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(",").flatMap((item) => item.trim() || [])];
}

function duration(value: string): number {
  const ms = parseDuration(value);
  if (ms === undefined) throw new InvalidArgumentError("Give a duration such as 90s, 5m or 1h.");
  return ms;
}

function share(value: string): string {
  if (parseShare(value)) return value;
  throw new InvalidArgumentError("Give a count or a share, such as 3 or 10%.");
}

export function withAccessOptions(command: Command): Command {
  return command
    .optionsGroup("Inventory:")
    .option("-i, --inventory <path>", "an inventory file or folder, kind:NAME or vagrant:DIR (repeatable)", repeated)
    .option("-l, --limit <pattern>", "change only these hosts")
    .option("-e, --extra-vars <vars>", "KEY=VALUE or @FILE (repeatable)", repeated)
    .option("--vault-password-file <file>", "the vault's password", repeated)
    .option("--vault-id <id@file>", "a vault's password, by its id", repeated)
    .option("-J, --ask-vault-pass", "ask for the vault's password")
    .optionsGroup("Connecting:")
    .option("-u, --user <name>", "log in as this user")
    .option("--private-key <file>", "log in with this key")
    .addOption(new Option("--key-file <file>").hideHelp())
    .addOption(new Option("-b, --become").hideHelp())
    .option("-k, --ask-pass", "ask for the SSH password")
    .option("-K, --ask-become-pass", "ask for the sudo password")
    .option("--connection-password-file <file>", "read the SSH password from a file")
    .option("--become-password-file <file>", "read the sudo password from a file")
    .option("--ssh-common-args <args>", "ssh options, such as '-J bastion'")
    .addOption(new Option("--ssh-extra-args <args>").hideHelp())
    .optionsGroup("Output:")
    .option("--json", "print JSON alone on standard output")
    .option("-v, --verbose", "list every node, step and finding, and a plan's kubeadm and package commands");
}

export function withReleaseDataOption(command: Command): Command {
  return command.option("--release-data <file>", "facts about Kubernetes releases, in place of the built-in ones");
}

export function withPlanOptions(command: Command): Command {
  command
    .optionsGroup("What to do:")
    .option("--to <version>", "1.33.4, or 1.33 for its newest patch (default: kube_version)")
    .option(
      "--with <playbook>",
      "do that playbook's work in the same drain, as containerd or os-patch (repeatable)",
      repeated,
    )
    .option("--keep-edits", "carry hand edits through the upgrade, as kubeadm patches")
    .option("--patches <dir>", "apply these kubeadm patches, and keep them on the hosts");
  return withDrainOptions(command);
}

export function withDrainOptions(command: Command): Command {
  command
    .option("--max-unavailable <n>", "workers out at once, N or N% (default: 1)", share)
    .option("--drain-timeout <time>", "give a drain up after this (default: 5m)", duration)
    .option("--soak <time>", "after each node, wait this long and check it again", duration)
    .option("--accept <id>", "waive a kind of blocker, or ID:SUBJECT for one (repeatable)", commaList)
    .option("--scale-up <name>", "give a single replica, NAMESPACE/NAME or all, a second during its drain", commaList);
  return withReleaseDataOption(command);
}

export function withMarkdownOption(command: Command, description: string): Command {
  return command.addOption(new Option("--markdown", description).conflicts("json").helpGroup("Output:"));
}

export function reasonOption(): Option {
  return new Option("--reason <text>", "why, such as a ticket; it goes in the cluster's history").argParser(
    checkReason,
  );
}

export function withRunOptions(command: Command): Command {
  return withMarkdownOption(command, "with --dry-run, print the whole plan as Markdown")
    .optionsGroup("Running:")
    .option("-y, --yes", "do not ask before starting")
    .option("--dry-run", "show the plan and change nothing")
    .option("-C, --check", "the same as --dry-run")
    .addOption(reasonOption())
    .option("--confirm-each", "ask before each node")
    .option("--deadline <time>", "begin no node after this: 04:30, an ISO time, or a duration such as 3h")
    .option("--output-dir <dir>", "where the log, report and backups go (default: under ~/.local/state/kuberoll)")
    .option("--report <file>", "write the HTML report here");
}
