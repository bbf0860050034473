import { createRequire } from "node:module";
import { Command, CommanderError, Option } from "commander";
import { ExitCode, KuberollError } from "../util/errors.js";
import { printable } from "../util/text.js";
import {
  type AccessOptions,
  type RunOptions,
  repeated,
  withAccessOptions,
  withPlanOptions,
  withRunOptions,
} from "./options.js";
import { print, processTerminal, type Terminal } from "./terminal.js";
import { formatError } from "./view/error.js";
import { styleFor } from "./view/style.js";

const EXIT_CODES = `
Exit codes:
  0 done, or nothing to do    2 bad usage or input          4 another run holds the lock
  1 the run failed            3 blocked before any change   130 interrupted`;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  kuberoll ${line}`).join("\n")}`;
}

/** Each command's code is loaded when it is chosen, so that none pays for the others. */
function defineProgram(terminal: Terminal, finish: (code: Promise<number>) => Promise<void>): Command {
  const { version }: { version: string } = createRequire(import.meta.url)("../../package.json");
  const program = new Command("kuberoll")
    .description("Rolling upgrades of kubeadm clusters, over SSH, from the Ansible inventory you already have.")
    .version(version)
    .exitOverride()
    .showHelpAfterError("See --help for the commands and their flags.")
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(printable(text)),
    })
    .addHelpText(
      "after",
      `${examples("status -i inventory.ini", "plan -i inventory.ini --to 1.33", "upgrade -i inventory.ini --to 1.33.4", "run reboot -i inventory.ini")}\n${EXIT_CODES}`,
    );

  withAccessOptions(program.command("inventory"))
    .description("print the hosts as understood; connects to nothing")
    .addHelpText("after", examples("inventory -i inventory.ini", "inventory -i inventory/ --limit kube_node --json"))
    .action((options: AccessOptions) =>
      finish(import("./inventory.js").then(({ inventoryCommand }) => inventoryCommand(terminal, options))),
    );

  withAccessOptions(program.command("status").option("-w, --watch", "follow nodes, pods and any run as they change"))
    .description("show nodes, versions, static pods and any run under way")
    .addHelpText("after", examples("status -i inventory.ini", "status -i inventory.ini --watch"))
    .action((options: AccessOptions) =>
      finish(import("./status.js").then(({ statusCommand }) => statusCommand(terminal, options))),
    );

  const playbookCommand = (playbook: string, options: RunOptions): Promise<void> =>
    finish(import("./playbook.js").then((commands) => commands.playbookCommand(terminal, playbook, options)));

  withAccessOptions(
    withPlanOptions(program.command("plan"))
      .option("--out <file>", "save the plan, for review and `upgrade --plan`")
      .option("--write-patches <dir>", "write the hand edits found as kubeadm patches")
      .addOption(new Option("-y, --yes").hideHelp())
      .addOption(new Option("--dry-run").hideHelp()),
  )
    .description("show what an upgrade would do and what would go wrong; changes nothing")
    .addHelpText(
      "after",
      examples(
        "plan -i inventory.ini --to 1.33",
        "plan -i inventory.ini --to 1.33.4 --out plan.json",
        "plan -i inventory.ini --to 1.33.4 --write-patches patches",
      ),
    )
    .action((options: RunOptions) => playbookCommand("upgrade", { ...options, dryRun: true }));

  withAccessOptions(
    withRunOptions(withPlanOptions(program.command("upgrade")).option("--plan <file>", "run a saved plan")),
  )
    .description("show the plan, ask, and upgrade; the same command resumes it")
    .addHelpText(
      "after",
      examples(
        "upgrade -i inventory.ini --to 1.33.4",
        "upgrade -i inventory.ini --to 1.34 --max-unavailable 10% --yes",
        "upgrade -i inventory.ini --to 1.33 --limit kube_control_plane",
        "upgrade -i inventory.ini --plan plan.json",
      ),
    )
    .action((options: RunOptions) => playbookCommand("upgrade", options));

  withAccessOptions(
    withRunOptions(
      withPlanOptions(
        program
          .command("run")
          .argument("<playbook>", "a path, or reboot, os-patch, renew-certs, static-pod or upgrade"),
      ),
    ),
  )
    .description("run any playbook with an upgrade's plan, lock and gates")
    .addHelpText(
      "after",
      examples(
        "run reboot -i inventory.ini -e only_if_required=true",
        "run renew-certs -i inventory.ini",
        "run static-pod -i inventory.ini --limit cp1 -e src=kube-vip.yaml",
        "run ./firmware.yml -i inventory.ini --dry-run",
      ),
    )
    .action(playbookCommand);

  withAccessOptions(
    withPlanOptions(program.command("rehearse"))
      .option("--plan <file>", "rehearse a saved plan; needs no inventory and no connection")
      .option(
        "--fault <host:kind>",
        "never-returns, bad-kubelet, kubeadm-fails, reboots or link-drops (repeatable)",
        repeated,
      )
      .option("--output-dir <dir>", "where the report goes (default: under ~/.local/state/kuberoll)")
      .option("--report <file>", "write the HTML report here")
      .addOption(new Option("-y, --yes").hideHelp()),
  )
    .description("run the upgrade on a fake copy of the cluster; changes nothing")
    .addHelpText(
      "after",
      examples("rehearse -i inventory.ini --to 1.33", "rehearse --plan plan.json --fault w3:never-returns"),
    )
    .action((options: RunOptions) =>
      finish(import("./rehearse.js").then(({ rehearseCommand }) => rehearseCommand(terminal, options))),
    );

  withAccessOptions(
    program
      .command("abort")
      .option("-y, --yes", "do not ask first")
      .option("--dry-run", "only say what would be given up"),
  )
    .description("give up an unfinished run and tidy up after it")
    .addHelpText("after", examples("abort -i inventory.ini"))
    .action((options: RunOptions) =>
      finish(import("./abort.js").then(({ abortCommand }) => abortCommand(terminal, options))),
    );

  return program;
}

/** Runs one command line, and returns its exit code. */
export async function runCli(args: readonly string[], terminal: Terminal = processTerminal()): Promise<number> {
  let exitCode: number = ExitCode.done;
  const program = defineProgram(terminal, async (code) => {
    exitCode = await code;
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
