import { InputError } from "../../util/errors.js";
import { quote } from "../../util/shell.js";
import { escapeTemplate } from "../jinja/escape.js";
import type { Model } from "./model.js";
import { outputOf, type Surroundings } from "./program.js";

/** Each keyword in lower case, with its value as ssh_config has it. */
type Options = (readonly [keyword: string, value: string])[];

const AS_VARIABLES = ["hostname", "port", "user", "identityfile"];
/** These serve a login at a terminal, or would hide why ssh failed. `Include` is not allowed with `-o`. */
const LEFT_OUT = ["forwardagent", "forwardx11", "loglevel", "include"];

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
  const values = (wanted: string): string[] =>
    options.filter(([keyword]) => keyword === wanted).map(([, value]) => value.replace(/^"([^"]*)"$/, "$1"));
  const first = (keyword: string): string | undefined => values(keyword)[0];
  const [key, ...otherKeys] = values("identityfile");
  const args = [
    ...otherKeys.map((path) => `-i ${quote(path)}`),
    ...options
      .filter(([keyword]) => ![...AS_VARIABLES, ...LEFT_OUT].includes(keyword))
      .map(([keyword, value]) => `-o ${quote(`${keyword}=${value}`)}`),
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
    const [, word, value = ""] = /^(\w+)\s+(.+)$/.exec(line.trim()) ?? [];
    const keyword = word?.toLowerCase();
    if (keyword === "host" && !/\s/.test(value)) {
      options = [];
      machines.set(value, options);
    } else if (keyword) options?.push([keyword, value]);
  }
  return machines;
}
