import { Command, CommanderError, Option } from "commander";
import { ExitCode, KuberollError } from "../util/errors.js";
import { OWN_VERSION } from "../util/own-version.js";
import { printable } from "../util/text.js";
import {
  type RunOptions,
  reasonOption,
  repeated,
  withAccessOptions,
  withDrainOptions,
  withMarkdownOption,
  withPlanOptions,
  withReleaseDataOption,
  withRunOptions,
} from "./options.js";
import { print, processTerminal, type Terminal } from "./terminal.js";
import { formatError } from "./view/error.js";
import { styleFor } from "./view/style.js";

const EXIT_CODES = `
Exit codes:
  0 done, or nothing to do    2 bad usage or input          4 another run holds the lock
  1 the run failed            3 blocked before any change   130 interrupted`;

type Action = (terminal: Terminal, options: RunOptions, playbook: string) => Promise<number>;

/** Each command's code is loaded when it is chosen, so that none pays for the others. */
async function load(name: string): Promise<Action> {
  if (name === "inventory") return (await import("./inventory.js")).inventoryCommand;
  if (name === "status") return (await import("./status.js")).statusCommand;
  if (name === "history") return (await import("./history.js")).historyCommand;
  if (name === "versions") return (await import("./versions.js")).versionsCommand;
  if (name === "rehearse") return (await import("./rehearse.js")).rehearseCommand;
  if (name === "abort") return (await import("./abort.js")).abortCommand;
  return (await import("./playbook.js")).playbookCommand;
}

function examples(lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  kuberoll ${line}`).join("\n")}`;
}

function defineProgram(terminal: Terminal, finish: (code: number) => void): Command {
  const program = new Command("kuberoll")
    .description("Rolling upgrades of kubeadm clusters, over SSH, from the Ansible inventory you already have.")
    .version(OWN_VERSION)
    .exitOverride()
    .showHelpAfterError("See --help for the commands and their flags.")
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(printable(text)),
    })
    .addHelpText(
      "after",
      `${examples(["status -i inventory.ini", "versions -i inventory.ini", "plan -i inventory.ini --to 1.33", "upgrade -i inventory.ini --to 1.33.4", "run reboot -i inventory.ini"])}\n${EXIT_CODES}`,
    );
  function add(command: Command, description: string, uses: string[]): void {
    withAccessOptions(command)
      .description(description)
      .addHelpText("after", examples(uses.map((use) => `${command.name()} ${use}`)))
      .action(async () => {
        const act = await load(command.name());
        finish(
          await act(
            terminal,
            command.opts(),
            command.args[0] ?? (command.name() === "rollback" ? "rollback" : "upgrade"),
          ),
        );
      });
  }

  add(program.command("inventory"), "print the hosts as understood; connects to nothing", [
    "-i inventory.ini",
    "-i inventory/ --limit kube_node --json",
  ]);

  const status = program.command("status").option("-w, --watch", "follow nodes, pods and any run as they change");
  add(withReleaseDataOption(status), "show nodes, versions, static pods and any run under way", [
    "-i inventory.ini",
    "-i inventory.ini --watch",
  ]);

  add(
    withReleaseDataOption(program.command("versions")),
    "show where the cluster can go, and what is in the way; changes nothing",
    ["-i inventory.ini", "-i inventory.ini --json"],
  );

  const plan = withPlanOptions(program.command("plan"))
    .option("--out <file>", "save the plan, for review and `upgrade --plan`")
    .option("--write-patches <dir>", "write the hand edits found as kubeadm patches")
    .addOption(new Option("-y, --yes").hideHelp())
    .addOption(new Option("--dry-run").default(true).hideHelp());
  add(
    withMarkdownOption(plan, "print the whole plan as Markdown, for a ticket or a pull request"),
    "show what an upgrade would do and what would go wrong; changes nothing",
    [
      "-i inventory.ini --to 1.33",
      "-i inventory.ini --to 1.33.4 --out plan.json",
      "-i inventory.ini --to 1.33.4 --markdown -v >plan.md",
      "-i inventory.ini --to 1.33.4 --write-patches patches",
    ],
  );

  const upgrade = withPlanOptions(program.command("upgrade")).option("--plan <file>", "run a saved plan");
  add(withRunOptions(upgrade), "show the plan, ask, and upgrade; the same command resumes it", [
    "-i inventory.ini --to 1.33.4",
    "-i inventory.ini --to 1.34 --max-unavailable 10% --yes",
    "-i inventory.ini --to 1.34 --with containerd --with os-patch",
    "-i inventory.ini --to 1.33 --limit kube_control_plane",
    "-i inventory.ini --plan plan.json",
  ]);

  const rollback = program
    .command("rollback")
    .optionsGroup("What to do:")
    .option("--to <version>", "the version to return to (default: the one before the last upgrade)");
  add(withRunOptions(withDrainOptions(rollback)), "return to the version before the last upgrade, finished or not", [
    "-i inventory.ini --limit w1",
    "-i inventory.ini --accept minor-downgrade",
    "-i inventory.ini --to 1.32.3 --dry-run",
  ]);

  const run = program
    .command("run")
    .argument(
      "<playbook>",
      "a path, or backup, containerd, os-patch, reboot, reconfigure, renew-certs, restore, rollback, static-pod or upgrade",
    )
    .option("--out <file>", "with --dry-run, save the plan of upgrade or reconfigure")
    .option("--plan <file>", "run a saved plan");
  add(withRunOptions(withPlanOptions(run)), "run any playbook with an upgrade's plan, lock and gates", [
    "reboot -i inventory.ini -e only_if_required=true",
    "reconfigure -i inventory.ini -e src=settings.yaml",
    "renew-certs -i inventory.ini",
    "static-pod -i inventory.ini --limit cp1 -e src=kube-vip.yaml",
    "./firmware.yml -i inventory.ini --dry-run",
  ]);

  const rehearse = withPlanOptions(program.command("rehearse"))
    .argument("[playbook]", "upgrade, which is the default, or reconfigure")
    .option("--plan <file>", "rehearse a saved plan; needs no inventory and no connection")
    .option(
      "--fault <host:kind>",
      "never-returns, bad-kubelet, kubeadm-fails, reboots or link-drops (repeatable)",
      repeated,
    )
    .option("--output-dir <dir>", "where the report goes (default: under ~/.local/state/kuberoll)")
    .option("--report <file>", "write the HTML report here")
    .addOption(new Option("-y, --yes").hideHelp());
  add(rehearse, "run the upgrade on a fake copy of the cluster; changes nothing", [
    "-i inventory.ini --to 1.33",
    "reconfigure -i inventory.ini -e src=settings.yaml",
    "--plan plan.json --fault w3:never-returns",
  ]);

  const abort = program
    .command("abort")
    .option("-y, --yes", "do not ask first")
    .option("--dry-run", "only say what would be given up")
    .addOption(reasonOption());
  add(abort, "give up an unfinished run and clean up after it", ["-i inventory.ini"]);

  add(program.command("history"), "list the cluster's past runs: who, when, what and why; changes nothing", [
    "-i inventory.ini",
    "-i inventory.ini --json",
  ]);
  return program;
}

/** Runs one command line, and returns its exit code. */
export async function runCli(args: readonly string[], terminal: Terminal = processTerminal()): Promise<number> {
  let exitCode: number = ExitCode.done;
  const program = defineProgram(terminal, (code) => {
    exitCode = code;
  });
  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? ExitCode.done : ExitCode.badInput;
    print(terminal.stderr, formatError(error, styleFor(terminal.stderr, terminal.env)));
    if (terminal.env.KUBEROLL_DEBUG && error instanceof Error) print(terminal.stderr, printable(error.stack ?? ""));
    return error instanceof KuberollError ? error.exitCode : ExitCode.failed;
  }
}
