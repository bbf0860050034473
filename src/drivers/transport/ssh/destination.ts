import type { Inventory, InventoryHost } from "../../../ansible/inventory/types.js";
import { InputError } from "../../../util/errors.js";
import { splitWords } from "../../../util/shell-words.js";
import { formatFlags, parseArguments } from "./arguments.js";
import type { Destination } from "./target.js";

const BASTION = "bastion";
// Flags that would give the command a terminal, take its input away, or hide why ssh failed.
const UNWANTED_FLAGS = "tnNfqMS";

/** kuberoll shares connections in its own way, so `Control*` options are dropped. */
function argumentsIn(text: string | null | undefined, host: InventoryHost, settings: string): string[] {
  const { flags, operands } = parseArguments(splitWords(text ?? "") ?? ["an unclosed quote"]);
  if (operands.length > 0) {
    throw new InputError(`${host.name}: its ssh arguments are not all options: found ${operands[0]}`, {
      fix: `Check the quoting in ${settings}.`,
    });
  }
  return formatFlags(
    flags.filter(
      ([letter, value = ""]) => !UNWANTED_FLAGS.includes(letter) && !(letter === "o" && /^Control/i.test(value)),
    ),
  );
}

/** The ssh command line that Ansible would use, in its order, since the first value wins. */
function directDestination(host: InventoryHost): Destination {
  const { address, port, user, identityFile, sshArgs } = host.connection();
  const timeout = host.connectTimeoutSeconds?.();
  const program = host.sshExecutable?.() ?? "ssh";
  const args = [
    ...argumentsIn(host.baseSshArgs?.(), host, "ssh_args or ansible_ssh_args"),
    ...(host.checksHostKey() ? [] : ["-o", "StrictHostKeyChecking=no"]),
    ...(port === null ? [] : ["-p", String(port)]),
    ...(user === null ? [] : ["-l", user]),
    ...(identityFile === null ? [] : ["-o", `IdentityFile=${JSON.stringify(identityFile)}`]),
    ...(timeout ? ["-o", `ConnectTimeout=${timeout}`] : []),
    ...argumentsIn(sshArgs, host, "ansible_ssh_common_args and ansible_ssh_extra_args"),
  ];
  return {
    alias: address.replace(/^\[(.*)\]$/, "$1"),
    args,
    password: host.credentials().password,
    program: program === "ssh" ? undefined : program,
  };
}

/** As in Kubespray, a host named `bastion` is the way to all the others. */
export function destinationOf(host: InventoryHost, inventory: Inventory): Destination {
  const destination = directDestination(host);
  const bastion = inventory.hosts.find(({ name }) => name === BASTION);
  const refusesProxy = destination.args.some((arg) => /^Proxy(Jump|Command)[\s=]+none$/i.test(arg));
  if (bastion === undefined || host.name === BASTION || refusesProxy) return destination;
  if (/(^|\.)local$/.test(bastion.connection().connection)) return destination;
  const via = directDestination(bastion);
  const { identityFile } = host.connection();
  // Kubespray offers the bastion the key of the host behind it.
  const borrowsKey = identityFile !== null && bastion.connection().identityFile === null;
  const args = borrowsKey ? [...via.args, "-o", `IdentityFile=${JSON.stringify(identityFile)}`] : via.args;
  return { ...destination, via: { ...via, args } };
}
