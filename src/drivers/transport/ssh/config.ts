import { existsSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { delimiter, join } from "node:path";
import PQueue from "p-queue";
import { getOrSet } from "../../../util/collections.js";
import { InputError } from "../../../util/errors.js";
import { lastLines } from "../channel.js";
import type { Processes } from "../process.js";
import { addOption, type Options, readOptions, SYSTEM_CONFIG } from "./config-file.js";
import type { Destination } from "./target.js";

const MAX_SSH_PROCESSES = 4;

function account(env: NodeJS.ProcessEnv): { username: string; homedir: string } {
  try {
    return userInfo();
  } catch {
    // A container may run under an ID that passwd does not list.
    return { username: env.USER ?? "root", homedir: homedir() };
  }
}

/** The user's SSH configuration, read by ssh itself where there is one. */
export class SshConfig {
  readonly env: NodeJS.ProcessEnv;
  readonly home: string;
  readonly localUser: string;
  readonly hasSsh: boolean;
  private readonly passwdHome: string;
  private readonly queue = new PQueue({ concurrency: MAX_SSH_PROCESSES });
  private readonly cache = new Map<string, Promise<Options>>();

  constructor(private readonly processes: Processes) {
    this.env = processes.env;
    ({ username: this.localUser, homedir: this.passwdHome } = account(this.env));
    this.home = this.env.HOME || this.passwdHome;
    this.hasSsh = (this.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "ssh")));
  }

  /** ssh finds `~` in passwd, so it has to be told of a different $HOME. A later -F wins over this one. */
  get homeArgs(): string[] {
    if (this.home === this.passwdHome) return [];
    return ["-F", [join(this.home, ".ssh/config"), SYSTEM_CONFIG].find((file) => existsSync(file)) ?? "/dev/null"];
  }

  options(label: string, destination: Destination): Promise<Options> {
    const { alias, args, program } = destination;
    const key = JSON.stringify([alias, args, program]);
    return getOrSet(this.cache, key, () =>
      this.queue.add(async () =>
        this.hasSsh || program ? this.askSsh(label, destination) : readOptions(label, alias, args, this.home),
      ),
    );
  }

  private async askSsh(label: string, { alias, args, program = "ssh" }: Destination): Promise<Options> {
    const { code, stdout, stderr } = await this.processes.run([program, "-G", ...this.homeArgs, ...args, "--", alias]);
    if (code !== 0) {
      throw new InputError(`${label}: ${program} does not accept its settings`, {
        details: lastLines(stderr),
        fix: "Correct ~/.ssh/config, or the host's ansible_ssh_common_args, ansible_ssh_extra_args and ansible_ssh_executable.",
      });
    }
    const options: Options = new Map();
    for (const [, name = "", value = ""] of stdout.matchAll(/^(\w+) (.*)$/gm)) {
      // The one option in which ssh has already replaced `~`.
      const isExpanded = name === "userknownhostsfile" && !args.some((arg) => arg.includes(`${this.passwdHome}/.ssh/`));
      addOption(options, name, isExpanded ? value.replaceAll(`${this.passwdHome}/.ssh/`, "~/.ssh/") : value);
    }
    return options;
  }
}
