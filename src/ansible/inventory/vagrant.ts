import { InputError } from "../../util/errors.js";
import { quote } from "../../util/shell.js";
import { escapeTemplate } from "../jinja/escape.js";
import type { Model } from "./model.js";
import { outputOf, type Surroundings } from "./program.js";

type Options = Map<string, string[]>;

/** Asks Vagrant how to reach the machines of the project in `where.cwd`. */
export async function readVagrant(origin: string, model: Model, where: Surroundings): Promise<void> {
  const fix = "Check that Vagrant is installed, and start every machine with `vagrant up`.";
  const machines = parseSshConfig(await outputOf(["vagrant", "ssh-config"], where, fix));
  if (machines.size === 0) throw new InputError(`${origin}: \`vagrant ssh-config\` names no machine`, { fix });
  for (const [name, options] of machines) {
    const host = model.addHost(name, model.group("vagrant"), { name: origin });
    for (const [key, value] of Object.entries(variablesFor(options))) {
      if (value === undefined) continue;
      host.vars.set(key, { value: typeof value === "string" ? escapeTemplate(value) : value, origin });
    }
  }
}

function variablesFor(options: Options): Record<string, string | boolean | undefined> {
  const first = (key: string): string | undefined => options.get(key)?.[0];
  const [key, ...otherKeys] = options.get("identityfile") ?? [];
  const args = [
    ...otherKeys.map((path) => `-i ${quote(path)}`),
    ...["ProxyCommand", "ProxyJump", "IdentitiesOnly"].flatMap((option) =>
      (options.get(option.toLowerCase()) ?? []).map((value) => `-o ${quote(`${option}=${value}`)}`),
    ),
  ];
  return {
    ansible_host: first("hostname"),
    ansible_port: first("port"),
    ansible_user: first("user"),
    ansible_ssh_private_key_file: key,
    ansible_ssh_common_args: args.join(" ") || undefined,
    // Machines are remade behind the same forwarded port, so Vagrant itself turns checking off.
    ansible_host_key_checking: first("stricthostkeychecking") === "no" ? false : undefined,
    ansible_become: true,
  };
}

function parseSshConfig(text: string): Map<string, Options> {
  const machines = new Map<string, Options>();
  let options: Options | undefined;
  for (const line of text.split("\n")) {
    const [, word = "", rest = ""] = /^(\w+)\s+(.+)$/.exec(line.trim()) ?? [];
    const [key, value] = [word.toLowerCase(), rest.replace(/^"([^"]*)"$/, "$1")];
    if (key === "host" && !/\s/.test(value)) {
      options = new Map();
      machines.set(value, options);
    } else options?.set(key, [...(options.get(key) ?? []), value]);
  }
  return machines;
}
