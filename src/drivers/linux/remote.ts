import type { HostFile } from "../../host/facts.js";
import { MINUTE } from "../../util/duration.js";
import { CommandError, KuberollError } from "../../util/errors.js";
import { scriptsIn, sh } from "../../util/shell.js";
import { lastLines } from "../../util/text.js";
import type { ExecOptions, Transport } from "../transport/types.js";

/** A host's name, and the way to it. */
export interface Remote {
  readonly name: string;
  readonly transport: Transport;
}

export const DEFAULT_TIMEOUT_MS = 2 * MINUTE;

/** The text of a file in `scripts/`, with its arguments. */
export const script = scriptsIn(new URL("scripts/", import.meta.url));

/** Runs a script and returns its output. `what` completes "could not ...". */
export async function run(remote: Remote, what: string, text: string, options: ExecOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await remote.transport.exec(text, {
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

export function exportsOf(environment: Record<string, string>): string {
  const lines = Object.entries(environment).map(([name, value]) => sh`export ${checked("variable", name)}=${value}`);
  return lines.join("\n");
}

const NAMES = {
  version: [/^\d+\.\d+\.\d+$/, "is not a version"],
  release: [/^\d+\.\d+(\.\d+)?$/, "is not a version"],
  binary: [/^kube(adm|let|ctl)(\.sha256)?$/, "is not part of a release"],
  job: [/^[a-z0-9-]{1,200}$/, "cannot be the id of a job"],
  container: [/^[0-9a-f]{64}$/, "is not a container's id"],
  node: [/^[a-z0-9.-]+$/, "is not a Node's name"],
  variable: [/^[A-Za-z_]\w*$/, "cannot be the name of an environment variable"],
} as const;

/** For the values that a script puts in a path or a pattern, where quoting is not enough. */
export function checked(kind: keyof typeof NAMES, name: string): string {
  const [form, complaint] = NAMES[kind];
  if (!form.test(name)) throw new KuberollError(`${JSON.stringify(name)} ${complaint}`);
  return name;
}

/** Runs a script that answers in sections. */
export async function ask(...call: Parameters<typeof run>): Promise<Sections> {
  return new Sections(await run(...call));
}

/** Reads what `section` in lib/basics.sh prints. */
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
