import { statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import { NOT_UTF8, readSourceText, UNDECODABLE } from "../../util/read-text.js";
import { isDirectory, isFile, shownPath } from "./files.js";
import type { Surroundings } from "./program.js";

/** Each setting's environment variables and `section.key` names in ansible.cfg, strongest first. */
const SETTINGS = {
  inventory: ["ANSIBLE_INVENTORY", "defaults.inventory"],
  connection: ["ANSIBLE_TRANSPORT", "defaults.transport"],
  user: ["ANSIBLE_REMOTE_USER", "defaults.remote_user"],
  port: ["ANSIBLE_REMOTE_PORT", "defaults.remote_port"],
  identityFile: ["ANSIBLE_PRIVATE_KEY_FILE", "defaults.private_key_file"],
  become: ["ANSIBLE_BECOME", "privilege_escalation.become"],
  becomeMethod: ["ANSIBLE_BECOME_METHOD", "privilege_escalation.become_method"],
  becomeUser: ["ANSIBLE_BECOME_USER", "privilege_escalation.become_user"],
  baseArgs: ["ANSIBLE_SSH_ARGS", "ssh_connection.ssh_args"],
  commonArgs: ["ANSIBLE_SSH_COMMON_ARGS", "ssh_connection.ssh_common_args"],
  extraArgs: ["ANSIBLE_SSH_EXTRA_ARGS", "ssh_connection.ssh_extra_args"],
  timeout: ["ANSIBLE_SSH_TIMEOUT", "ANSIBLE_TIMEOUT", "ssh_connection.timeout", "defaults.timeout"],
  executable: ["ANSIBLE_SSH_EXECUTABLE", "ssh_connection.ssh_executable"],
  hostKeyChecking: [
    "ANSIBLE_SSH_HOST_KEY_CHECKING",
    "ANSIBLE_HOST_KEY_CHECKING",
    "ssh_connection.host_key_checking",
    "defaults.host_key_checking",
  ],
  becomePassword: ["ANSIBLE_SUDO_PASS", "ANSIBLE_BECOME_PASS", "sudo_become_plugin.password"],
  vaultPasswordFile: ["ANSIBLE_VAULT_PASSWORD_FILE", "defaults.vault_password_file"],
  vaultIdentities: ["ANSIBLE_VAULT_IDENTITY_LIST", "defaults.vault_identity_list"],
  hashBehaviour: ["ANSIBLE_HASH_BEHAVIOUR", "defaults.hash_behaviour"],
  ignoredSuffixes: ["ANSIBLE_INVENTORY_IGNORE", "inventory.ignore_extensions", "defaults.inventory_ignore_extensions"],
  ignoredPatterns: [
    "ANSIBLE_INVENTORY_IGNORE_REGEX",
    "inventory.ignore_patterns",
    "defaults.inventory_ignore_patterns",
  ],
} as const;

export type SettingName = keyof typeof SETTINGS;

export interface Setting {
  readonly value: string;
  readonly origin: string;
  /** What a relative path in the value is relative to. */
  readonly directory: string;
}

/** ansible.cfg, under the environment variables that override it. */
export class Config {
  private readonly settings = new Map<string, Setting>();

  constructor(
    where: Surroundings,
    fromFile: ReadonlyMap<string, Setting> = new Map(),
    readonly file?: string,
  ) {
    for (const [name, places] of Object.entries(SETTINGS)) {
      for (const place of places.toReversed()) {
        const value = where.env[place];
        const setting = value ? { value, origin: place, directory: where.cwd } : fromFile.get(place);
        if (setting?.value) this.settings.set(name, setting);
      }
    }
  }

  static load(where: Surroundings, warnings: string[]): Config {
    const path = findFile(where, warnings);
    return new Config(where, path === undefined ? undefined : parseFile(path, shownPath(path, where.cwd)), path);
  }

  get(name: SettingName): Setting | undefined {
    const setting = this.settings.get(name);
    if (setting?.value.includes(UNDECODABLE)) throw new InputError(`${setting.origin}: ${NOT_UTF8.message}`, NOT_UTF8);
    return setting;
  }

  list(name: SettingName): string[] | undefined {
    return this.get(name)
      ?.value.split(",")
      .map((item) => unquote(item.trim()))
      .filter(Boolean);
  }
}

/** Expands `~` and `$NAME` as Ansible does in paths. */
export function expandPath(path: string, env: NodeJS.ProcessEnv): string {
  return expandHome(
    path.replace(/\$(?:(\w+)|\{(\w+)\})/g, (whole, bare, braced) => env[bare ?? braced] ?? whole),
    env,
  );
}

export function expandHome(path: string, env: NodeJS.ProcessEnv): string {
  return path.replace(/^~(?=\/|$)/, () => env.HOME ?? homedir());
}

function findFile({ cwd, env }: Surroundings, warnings: string[]): string | undefined {
  if (env.ANSIBLE_CONFIG) {
    const named = resolve(cwd, expandPath(env.ANSIBLE_CONFIG, env));
    const path = isDirectory(named) ? join(named, "ansible.cfg") : named;
    if (isFile(path)) return path;
    warnings.push(`ANSIBLE_CONFIG names ${path}, which does not exist`);
  }
  const local = join(cwd, "ansible.cfg");
  if (isFile(local)) {
    // Anyone could have put it there, and it can name programs to run.
    if ((statSync(cwd).mode & 0o002) === 0) return local;
    warnings.push("ansible.cfg is ignored, since anyone can write to this directory; set ANSIBLE_CONFIG to use it");
  }
  return [expandHome("~/.ansible.cfg", env), "/etc/ansible/ansible.cfg"].find(isFile);
}

function parseFile(path: string, shownAs: string): Map<string, Setting> {
  const settings = new Map<string, Setting>();
  let section: string | undefined;
  let open: { key: string; indent: number; setting: Setting } | undefined;
  for (const [at, whole] of readSourceText(path, shownAs).split("\n").entries()) {
    const line = whole.replace(/(?:^|\s);.*/, "").trim();
    if (line === "" || line.startsWith("#")) continue;
    const origin = `${shownAs}:${at + 1}`;
    const indent = whole.search(/\S/);
    const header = /^\[([^\]]+)\]/.exec(line)?.[1];
    const separator = line.search(/[=:]/);
    if (open && indent > open.indent) {
      open.setting = { ...open.setting, value: `${open.setting.value} ${line}`.trim() };
    } else if (header !== undefined) [section, open] = [header.trim(), undefined];
    else if (section === undefined || separator < 1) {
      throw new InputError(`${origin}: expected ${section === undefined ? "a [section] first" : "key = value"}`);
    } else {
      const key = `${section}.${line.slice(0, separator).trim().toLowerCase()}`;
      const value = unquote(line.slice(separator + 1).trim());
      open = { key, indent, setting: { value, origin, directory: dirname(path) } };
    }
    if (open) settings.set(open.key, open.setting);
  }
  return settings;
}

function unquote(text: string): string {
  return text.replace(/^"([^"]*)"$|^'([^']*)'$/, "$1$2");
}
