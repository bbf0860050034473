import { type HostFile, STATE_DIR } from "../../host/facts.js";
import { MINUTE } from "../../util/duration.js";
import { CommandError, KuberollError } from "../../util/errors.js";
import { Script, sh } from "../../util/shell.js";
import { lastLines } from "../../util/text.js";
import type { ExecOptions, Transport } from "../transport/types.js";

/** A host's name, and the way to it. */
export interface Remote {
  readonly name: string;
  readonly transport: Transport;
}

export const DEFAULT_TIMEOUT_MS = 2 * MINUTE;

/** Runs a script and returns its output. `what` completes "could not ...". */
export async function run(remote: Remote, what: string, script: Script, options: ExecOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await remote.transport.exec(script.text, {
    timeoutMs: DEFAULT_TIMEOUT_MS,
    ...options,
  });
  if (code !== 0) throw failure(remote, what, stderr || `exit code ${code}`);
  return stdout;
}

export function failure(remote: Remote, what: string, output: string): CommandError {
  return new CommandError(`${remote.name}: could not ${what}`, { details: lastLines(withoutCredentials(output), 8) });
}

export function withoutCredentials(text: string): string {
  return text.replace(/(:\/\/)[^/\s]*@/g, "$1");
}

export function joinLines(scripts: readonly Script[]): Script {
  return new Script(scripts.join("\n"));
}

export function exportsOf(environment: Record<string, string>): Script {
  return joinLines(
    Object.entries(environment).map(([name, value]) => {
      if (!/^[A-Za-z_]\w*$/.test(name)) {
        throw new KuberollError(`${JSON.stringify(name)} cannot be the name of an environment variable`);
      }
      return sh`export ${name}=${value}`;
    }),
  );
}

export const BASICS = sh`state=${STATE_DIR}
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "\${2%/*}/"; }`;

/** The `date` of uutils before 0.9, as in Ubuntu 26.04, ignores the width in `%3N` and may drop leading zeros. */
export const CLOCK = sh`now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }`;

export const SCRATCH = sh`scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT PIPE TERM`;

/** Neither sudo nor systemd is sure to pass on the variables that the host's owner has set. */
export const HOST_ENVIRONMENT = sh`# use_environment REGEX: exports the variables of those names. PATH stays as the login and sudo left it.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=\${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=\${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}`;

export const USE_PROXY = sh`${HOST_ENVIRONMENT}
use_proxy() { use_environment '(https?|no|all)_proxy|(HTTPS?|NO|ALL)_PROXY'; }`;

/** Lets one script answer many questions. NUL bytes divide the answers, so no file's text can pose as one. */
export const SECTIONS = sh`section() { printf '\000%s\000%s\000' "$1" "\${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}`;

export class Sections {
  private readonly sections: { name: string; subject: string; body: string }[] = [];

  constructor(output: string) {
    const parts = output.split("\0");
    for (let at = 1; at + 2 < parts.length; at += 3) {
      this.sections.push({ name: parts[at] ?? "", subject: parts[at + 1] ?? "", body: parts[at + 2] ?? "" });
    }
  }

  has(name: string): boolean {
    return this.sections.some((section) => section.name === name);
  }

  all(name: string): { subject: string; body: string }[] {
    return this.sections.filter((section) => section.name === name);
  }

  raw(name: string): string {
    return this.all(name)[0]?.body ?? "";
  }

  text(name: string): string {
    return this.raw(name).trim();
  }

  lines(name: string): string[] {
    return this.raw(name).split("\n").filter(Boolean);
  }

  files(name: string): HostFile[] {
    const files = new Map<string, HostFile>();
    for (const { subject: path, body } of this.all(name)) {
      // No mode means that the file went away while it was being read.
      const mode = body.match(/^(\d+)\n/)?.[1];
      if (mode !== undefined) files.set(path, { path, content: body.slice(mode.length + 1), mode });
    }
    return [...files.values()];
  }
}
