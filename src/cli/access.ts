import { loadInventory } from "../ansible/inventory/load.js";
import type { Inventory } from "../ansible/inventory/types.js";
import { InputError } from "../util/errors.js";
import { maskingErrors } from "../util/mask.js";
import { readText } from "../util/read-text.js";
import { printable } from "../util/text.js";
import type { AccessOptions } from "./options.js";
import { refuseOverwriting } from "./overwriting.js";
import { print, type Questions, type Terminal } from "./terminal.js";

async function password(
  questions: Questions | undefined,
  what: string,
  asks: boolean | undefined,
  file?: string,
): Promise<string | undefined> {
  if (file !== undefined) return readText(file).replace(/\n+$/, "");
  if (!asks) return undefined;
  if (questions) return questions.secret(`${what} password`);
  throw new InputError(`There is no terminal to ask for the ${what} password`, {
    fix: "Give it in a file, with --connection-password-file, --become-password-file or --vault-password-file.",
  });
}

async function readInventory(
  terminal: Terminal,
  options: AccessOptions,
  questions: Questions | undefined,
): Promise<Inventory> {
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
      password: await password(questions, "SSH", options.askPass, options.connectionPasswordFile),
      becomePassword: await password(questions, "sudo", options.askBecomePass, options.becomePasswordFile),
    },
    vaultPassword: await password(questions, "vault", options.askVaultPass),
    playbookDir: options.playbookDir,
    env: terminal.env,
  });
  for (const warning of inventory.warnings) print(terminal.stderr, `warning: ${printable(warning)}`);
  return inventory;
}

/** No error leaves `work` with one of the inventory's secrets in it. */
export async function withInventory<T>(
  terminal: Terminal,
  options: AccessOptions,
  questions: Questions | undefined,
  work: (inventory: Inventory) => Promise<T>,
): Promise<T> {
  const inventory = await readInventory(terminal, options, questions);
  refuseOverwriting(options, inventory.files);
  return maskingErrors(inventory, () => work(inventory));
}
