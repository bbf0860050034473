import { existsSync } from "node:fs";
import { basename } from "node:path";
import { InputError } from "../../../util/errors.js";
import { splitWords } from "../../../util/shell-words.js";
import { formatFlags, parseArguments } from "./arguments.js";
import type { SshConfig } from "./config.js";
import type { Options } from "./config-file.js";
import { CONNECT_TIMEOUT_SECONDS } from "./connection.js";

/** What would be typed after `ssh`. */
export interface Destination {
  alias: string;
  args: readonly string[];
  password?: string | null;
  /** The user's own ssh, or a wrapper of it. It then makes the connection. */
  program?: string;
  /** The way there, unless its own settings name a proxy. */
  via?: Destination;
}

/** A destination with every setting worked out. */
export interface Target extends Destination {
  hostname: string;
  port: number;
  user: string;
  identityFiles: string[];
  certificateFiles: string[];
  identitiesOnly: boolean;
  agent: string | undefined;
  userKnownHostsFiles: string[];
  globalKnownHostsFiles: string[];
  hostKeyAlias: string | undefined;
  hashesKnownHosts: boolean;
  /** `accept` also records the key, while `tolerate` trusts it for this run only. */
  unknownKeys: "ask" | "accept" | "tolerate" | "refuse";
  timeoutSeconds: number;
  jump: Target | undefined;
  proxyCommand: string | undefined;
  /** Equal for targets that are reached the same way. */
  route: string;
  options: Options;
}

const DEFAULT_KEYS = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"].map(
  (name) => `~/.ssh/${name}`,
);
const UNKNOWN_KEYS: Record<string, Target["unknownKeys"]> = {
  ask: "ask",
  "accept-new": "accept",
  no: "tolerate",
  off: "tolerate",
  false: "tolerate",
};
const MAX_JUMPS = 10;
// These reach a shell in a ProxyCommand.
const SAFE_HOST = /^[\w:][\w.:%+-]*$/;
const SAFE_USER = /^[\w][\w.@+\\-]*\$?$/;

export function isOn(options: Options, name: string): boolean {
  return ["yes", "true"].includes(options.get(name)?.[0]?.toLowerCase() ?? "");
}

export function isOff(options: Options, name: string): boolean {
  return ["no", "false", "off"].includes(options.get(name)?.[0]?.toLowerCase() ?? "");
}

export async function resolveTarget(
  label: string,
  destination: Destination,
  config: SshConfig,
  depth = 0,
): Promise<Target> {
  const { alias, args } = destination;
  if (depth > MAX_JUMPS) {
    throw new InputError(`${label}: its jump hosts go round in a circle, through ${alias}`, {
      fix: `Set \`ProxyJump none\` for ${alias} in ~/.ssh/config.`,
    });
  }
  checkName(label, alias, SAFE_HOST, "host name");
  const options = await config.options(label, destination);
  const setting = (name: string): string | undefined => options.get(name)?.[0]?.replace(/^none$/i, "") || undefined;
  const hostname = setting("hostname")?.replaceAll("%h", alias) ?? alias;
  const port = Number(setting("port") ?? 22);
  const user = setting("user") ?? config.localUser;
  if (!Number.isInteger(port) || port < 1 || port > 65535)
    throw new InputError(`${label}: ${setting("port")} is not a port`);

  const tokens: Record<string, string> = {
    "%": "%",
    h: hostname,
    p: `${port}`,
    r: user,
    n: alias,
    d: config.home,
    u: config.localUser,
  };
  const expand = (text: string): string => text.replace(/%(.)/g, (token, letter: string) => tokens[letter] ?? token);
  const path = (text: string): string =>
    expand(text)
      .replace(/^~(?=\/)/, () => config.home)
      .replace(/\$\{(\w+)\}/g, (_, name: string) => config.env[name] ?? "");
  // ssh prints a list of files without quotes, so only an absolute path can begin the next one.
  const paths = (name: string, otherwise: string): string[] =>
    (options.get(name)?.[0] ?? otherwise)
      .split(/ (?=[/~%])/)
      .flatMap((part) => (/^[/~%]/.test(part) || existsSync(part) ? [part] : part.split(" ")))
      .filter((file) => file !== "none")
      .map(path);

  const command = setting("proxycommand");
  const jumps = setting("proxyjump");
  if (command !== undefined) {
    checkName(label, hostname, SAFE_HOST, "host name");
    if (command.includes("%r")) checkName(label, user, SAFE_USER, "user name");
  }
  const ownProxy = command !== undefined ? jumpOfCommand(command, config.home) : jumps && lastJump(jumps, args);
  const hasProxy = command !== undefined || jumps !== undefined;
  // A wrapper may add that proxy itself, which would clash with one of ours.
  const via = hasProxy ? (destination.program === undefined && ownProxy) || undefined : destination.via;
  const jump = via && (await resolveTarget(label, via, config, depth + 1));
  const agent = options.get("identityagent")?.[0] ?? "SSH_AUTH_SOCK";
  const agentVariable = /^(?:\$(\w+)|(SSH_AUTH_SOCK))$/.exec(agent);
  const strictness = setting("stricthostkeychecking")?.toLowerCase() ?? "ask";

  return {
    ...destination,
    hostname,
    port,
    user,
    identityFiles: (options.get("identityfile") ?? DEFAULT_KEYS).filter((file) => file !== "none").map(path),
    certificateFiles: (options.get("certificatefile") ?? []).map(path),
    identitiesOnly: isOn(options, "identitiesonly"),
    agent: agentVariable ? config.env[agentVariable[1] ?? agent] || undefined : setting("identityagent") && path(agent),
    userKnownHostsFiles: paths("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"),
    globalKnownHostsFiles: paths("globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"),
    hostKeyAlias: setting("hostkeyalias"),
    hashesKnownHosts: isOn(options, "hashknownhosts"),
    unknownKeys: UNKNOWN_KEYS[strictness] ?? "refuse",
    timeoutSeconds: Number(setting("connecttimeout")) || CONNECT_TIMEOUT_SECONDS,
    jump,
    proxyCommand: jump === undefined && command !== undefined ? expand(command) : undefined,
    route: jump === undefined ? (command ?? jumps ?? "") : identityOf(jump),
    options,
  };
}

/** Equal for targets that can share a connection. */
export function identityOf({
  user,
  hostname,
  port,
  identityFiles,
  unknownKeys,
  userKnownHostsFiles,
  route,
}: Target): string {
  return [user, hostname, port, identityFiles, unknownKeys, userKnownHostsFiles, route].join("\n");
}

function checkName(label: string, name: string, safe: RegExp, what: string): void {
  if (!safe.test(name)) {
    throw new InputError(`${label}: ${JSON.stringify(name)} is not a valid ${what}`, {
      fix: "Correct it in the inventory or in ~/.ssh/config.",
    });
  }
}

function parseDestination(text: string): Destination {
  const [, user, bracketed, plain, port] = /^(?:ssh:\/\/)?(?:(.+)@)?(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(text) ?? [];
  return { alias: bracketed ?? plain ?? text, args: [...(user ? ["-l", user] : []), ...(port ? ["-p", port] : [])] };
}

/** As with ssh, a jump host inherits only the choice of configuration file. */
function lastJump(jumps: string, args: readonly string[]): Destination {
  const hops = jumps.split(",");
  const last = parseDestination(hops.pop() ?? "");
  const inherited = formatFlags(parseArguments(args).flags.filter(([letter]) => letter === "F"));
  return { ...last, args: [...inherited, ...last.args, ...(hops.length > 0 ? ["-J", hops.join(",")] : [])] };
}

/** A plain `ssh -W %h:%p bastion` is a jump host by another name, and one connection to it can serve all hosts. */
function jumpOfCommand(command: string, home: string): Destination | undefined {
  if (/[$`;&|<>(){}*?]/.test(command)) return undefined;
  const [program = "", ...words] = splitWords(command.replace(/^exec /, "")) ?? [];
  const { flags, operands } = parseArguments(words.map((word) => word.replace(/^~(?=\/)/, () => home)));
  const isForward = flags.some(([letter, value]) => letter === "W" && /^(%h|\[%h\]):%p$/.test(value ?? ""));
  const args = formatFlags(flags.filter(([letter]) => !"Wq".includes(letter)));
  const [operand] = operands;
  if (basename(program) !== "ssh" || !isForward || operand === undefined || operands.length > 1) return undefined;
  if ([operand, ...args].some((word) => word.includes("%"))) return undefined;
  const destination = parseDestination(operand);
  return { ...destination, args: [...args, ...destination.args] };
}
