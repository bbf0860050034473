import { loadInventory } from "../ansible/inventory/load.js";
import type { Inventory } from "../ansible/inventory/types.js";
import { openSite } from "../app/site.js";
import type { Site } from "../host/backend.js";
import { builtInReleases, loadReleases } from "../kube/releases/load.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import { InputError } from "../util/errors.js";
import { maskingErrors } from "../util/mask.js";
import { readText } from "../util/read-text.js";
import { printable } from "../util/text.js";
import type { AccessOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { print, Questions, type Terminal } from "./terminal.js";

/** No error leaves `work` with one of the inventory's secrets in it. */
export async function withInventory<T>(
  terminal: Terminal,
  options: AccessOptions,
  work: (inventory: Inventory, questions: Questions | undefined) => Promise<T>,
): Promise<T> {
  const questions = terminal.stdin.isTTY ? new Questions(terminal) : undefined;
  const password = async (what: string, asks: boolean | undefined, file?: string): Promise<string | undefined> => {
    if (file !== undefined) return readText(file).replace(/\n+$/, "");
    if (!asks) return undefined;
    if (questions) return questions.secret(`${what} password`);
    throw new InputError(`There is no terminal to ask for the ${what} password`, {
      fix: "Give it in a file, with --connection-password-file, --become-password-file or --vault-password-file.",
    });
  };
  const inventory = await loadInventory({
    sources: options.inventory ?? [],
    extraVars: options.extraVars,
    vaultPasswordFiles: [...(options.vaultPasswordFile ?? []), ...(options.vaultId ?? [])],
    defaults: {
      user: options.user,
      identityFile: options.privateKey ?? options.keyFile,
      become: options.become,
      sshArgs: options.sshCommonArgs,
      sshExtraArgs: options.sshExtraArgs,
      password: await password("SSH", options.askPass, options.connectionPasswordFile),
      becomePassword: await password("sudo", options.askBecomePass, options.becomePasswordFile),
    },
    vaultPassword: await password("vault", options.askVaultPass),
    playbookDir: options.playbookDir,
    withDirs: options.withDirs,
    env: terminal.env,
  });
  for (const warning of inventory.warnings) print(terminal.stderr, `warning: ${printable(warning)}`);
  refuseOverwriting(options, inventory.files);
  return maskingErrors(inventory, () => work(inventory, questions));
}

export function releasesOf({ releaseData }: AccessOptions): ReleaseData {
  return releaseData === undefined ? builtInReleases() : loadReleases(releaseData);
}

/** Opens the inventory's hosts for the length of `work`. */
export async function withSite<T>(
  terminal: Terminal,
  options: AccessOptions,
  work: (site: Site, questions: Questions | undefined) => Promise<T>,
): Promise<T> {
  const releases = releasesOf(options);
  return withInventory(terminal, options, async (inventory, prompter) => {
    const site = await openSite(inventory, {
      backends: terminal.backends,
      prompter,
      isWatching: options.watch,
      releases,
    });
    if (prompter) prompter.holdTime = site.clock.hold?.bind(site.clock);
    return work(site, prompter).finally(() => site.close());
  });
}
