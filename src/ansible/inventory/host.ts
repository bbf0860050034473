import { InputError } from "../../util/errors.js";
import { parseBoolean, textOf } from "../jinja/values.js";
import type { Config } from "./config.js";
import type { Secrets } from "./secrets.js";
import type { ConnectionSettings, Credentials, InventoryHost, InventoryOptions } from "./types.js";
import type { HostVariables } from "./variables.js";

/** Strongest first. An old `ansible_ssh_` spelling beats the new one wherever each is set. */
const VARIABLES = {
  connection: ["ansible_connection"],
  address: ["ansible_ssh_host", "ansible_host"],
  port: ["ansible_ssh_port", "ansible_port"],
  user: ["ansible_ssh_user", "ansible_user"],
  identityFile: ["ansible_ssh_private_key_file", "ansible_private_key_file"],
  become: ["ansible_become"],
  becomeMethod: ["ansible_become_method"],
  becomeUser: ["ansible_become_user"],
  baseArgs: ["ansible_ssh_args"],
  commonArgs: ["ansible_ssh_common_args"],
  extraArgs: ["ansible_ssh_extra_args"],
  timeout: ["ansible_ssh_timeout", "ansible_timeout"],
  executable: ["ansible_ssh_executable"],
  hostKeyChecking: ["ansible_ssh_host_key_checking", "ansible_host_key_checking"],
  password: ["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"],
  becomePassword: ["ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"],
} as const;

const KNOWN_NAMES = new Set<string>(Object.values(VARIABLES).flat());
/** Comes with arguments that were copied from a web page. */
const NO_BREAK_SPACE = "\u00a0";

export function isConnectionVariable(name: string): boolean {
  return KNOWN_NAMES.has(name);
}

/** True for a name such as `Ansible_Host`, which Ansible would silently pass over. */
export function isMiscased(name: string): boolean {
  return !KNOWN_NAMES.has(name) && KNOWN_NAMES.has(name.toLowerCase());
}

type Field = keyof typeof VARIABLES;

/** Where a connection setting comes from when no variable sets it. */
export interface Fallbacks {
  readonly flags: NonNullable<InventoryOptions["defaults"]>;
  readonly config: Config;
  readonly secrets: Secrets;
}

interface Found {
  text: string;
  /** Begins an error message about the value. */
  blame: string;
}

export class ResolvedHost implements InventoryHost {
  private settings: ConnectionSettings | undefined;

  constructor(
    readonly name: string,
    readonly groups: readonly string[],
    readonly vars: HostVariables,
    private readonly fallbacks: Fallbacks,
  ) {}

  connection(): ConnectionSettings {
    this.settings ??= this.resolveConnection();
    return this.settings;
  }

  credentials(): Credentials {
    const [password, becomePassword] = [this.password("password"), this.password("becomePassword")];
    this.fallbacks.secrets.add(password);
    this.fallbacks.secrets.add(becomePassword);
    return { password, becomePassword };
  }

  checksHostKey(): boolean {
    return this.flag("hostKeyChecking") ?? true;
  }

  baseSshArgs(): string | null {
    return this.text("baseArgs");
  }

  sshExecutable(): string | null {
    return this.text("executable");
  }

  connectTimeoutSeconds(): number | null {
    return this.wholeNumber("timeout", "a number of seconds", 86_400);
  }

  unsupportedBecome(): string | undefined {
    const [method, user] = [this.find("becomeMethod"), this.find("becomeUser")];
    const found = [
      /^((ansible\.(builtin|legacy)\.)?sudo)?$/.test(method?.text ?? "") ? undefined : method,
      /^(root)?$/.test(user?.text ?? "") ? undefined : user,
    ].find((setting) => setting !== undefined);
    return found && `${found.blame} is "${found.text}"`;
  }

  private resolveConnection(): ConnectionSettings {
    const connection = plainConnectionName(this.text("connection") ?? "ssh");
    const isContainer = connection === "docker" || connection === "podman";
    const ofContainer = (key: string): string | undefined =>
      isContainer ? this.vars.text(`ansible_${connection}_${key}`) : undefined;
    return {
      connection,
      address: ofContainer("host") ?? this.text("address") ?? this.name,
      port: this.wholeNumber("port", "a port", 65535),
      user: ofContainer("user") ?? this.text("user"),
      identityFile: this.text("identityFile"),
      become: this.flag("become"),
      sshArgs:
        [this.text("commonArgs"), this.text("extraArgs")].filter(Boolean).join(" ").replaceAll(NO_BREAK_SPACE, " ") ||
        null,
    };
  }

  private find(field: Field): Found | undefined {
    const name = this.winningVariable(field);
    if (name) {
      return { text: textOf(this.vars.evaluate(name)), blame: `${this.vars.origin(name)}: ${name} of ${this.name}` };
    }
    const { flags, config } = this.fallbacks;
    const fromFlags: Partial<Record<Field, unknown>> = {
      ...flags,
      commonArgs: flags.sshArgs,
      extraArgs: flags.sshExtraArgs,
    };
    const flag = fromFlags[field] ?? undefined;
    if (flag !== undefined) return { text: textOf(flag), blame: `the ${field} flag` };
    const setting = field === "address" || field === "password" ? undefined : config.get(field);
    return setting && { text: setting.value, blame: `${setting.origin}: the value` };
  }

  private text(field: Field): string | null {
    return this.find(field)?.text || null;
  }

  /** A password that looks like a number, such as 0123, keeps its text. */
  private password(field: "password" | "becomePassword"): string | null {
    const name = this.winningVariable(field);
    return name ? this.vars.text(name) || null : this.text(field);
  }

  private winningVariable(field: Field): string | undefined {
    return VARIABLES[field].find((name) => (this.vars.get(name) ?? null) !== null);
  }

  private wholeNumber(field: "port" | "timeout", what: string, most: number): number | null {
    const found = this.find(field);
    if (!found?.text) return null;
    const value = /^\s*\d+\s*$/.test(found.text) ? Number(found.text) : 0;
    if (value < 1 || value > most)
      throw new InputError(`${found.blame} is "${found.text}", not ${what} from 1 to ${most}`);
    return value;
  }

  private flag(field: "become" | "hostKeyChecking"): boolean | null {
    const found = this.find(field);
    if (!found?.text) return null;
    const flag = parseBoolean(found.text);
    if (flag === undefined) throw new InputError(`${found.blame} is "${found.text}", not true or false`);
    return flag;
  }
}

function plainConnectionName(name: string): string {
  const plain = name.replace(/^(?:ansible\.(?:builtin|legacy)|community\.(?:docker|general)|containers\.podman)\./, "");
  return plain === "smart" ? "ssh" : plain;
}
