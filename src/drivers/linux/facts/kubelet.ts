import { createHash } from "node:crypto";
import type { HostFile, KubeletFacts } from "../../../host/facts.js";
import { flagValue } from "../../../kube/flags.js";
import type { Sections } from "../remote.js";

export function readKubelet(found: Sections, runningVersion: string | undefined): KubeletFacts {
  const unit = found.lines("unit");
  const unitFiles = found.files("unit-file");
  const command = found.lines("command");
  // Between fork and exec, the unit's main process is still systemd.
  const nextArgs = argsFromUnit(unit, unitFiles);
  const args = command[0]?.endsWith("kubelet") ? command.slice(1) : nextArgs;
  return {
    active: unit.includes("ActiveState=active"),
    runningVersion,
    args,
    nextArgs: unit.some((line) => /^ExecStart=\{ path=\S*\/kubelet /.test(line)) ? nextArgs : undefined,
    config: found.files("config").find(({ path }) => path === flagValue(args, "config")),
    unitFiles,
    editedPackageFiles: editedFiles(found, unitFiles),
  };
}

function words(text: string): string[] {
  const found = text.match(/(?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'])+/gs) ?? [];
  return found.map(unquoted);
}

function unquoted(text: string): string {
  return text.replace(/"((?:\\.|[^"\\])*)"|'([^']*)'/gs, (_, double?: string, single?: string) =>
    double === undefined ? (single ?? "") : double.replace(/\\(["\\$`])/g, "$1"),
  );
}

/** Expands ExecStart as systemd does. `unit` is the output of `systemctl show`. */
export function argsFromUnit(unit: string[], unitFiles: HostFile[]): string[] {
  const values = (name: RegExp): string[] =>
    unit.filter((line) => name.test(line)).map((line) => line.slice(line.indexOf("=") + 1));
  const environment = new Map<string, string>();
  for (const pair of values(/^Environment=/).flatMap(words)) {
    environment.set(pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1));
  }
  for (const value of values(/^EnvironmentFiles?=/)) {
    const content = unitFiles.find(({ path }) => path === value.replace(/^-| \(.*/g, ""))?.content ?? "";
    const assignments = content.replace(/\\\n/g, "").matchAll(/^[ \t]*(\w+)=("(?:\\.|[^"\\])*"|'[^']*'|.*)/gm);
    for (const [, name = "", text = ""] of assignments) {
      environment.set(name, /^["']/.test(text) ? unquoted(text) : text.trim());
    }
  }
  const command = values(/^ExecStart=/)[0]?.match(/argv\[\]=(.*?) ; /)?.[1] ?? "";
  return words(command)
    .slice(1)
    .flatMap((word) =>
      /^\$\w+$/.test(word)
        ? words(environment.get(word.slice(1)) ?? "")
        : word.replace(/\$\{(\w+)\}/g, (_, name: string) => environment.get(name) ?? ""),
    );
}

function editedFiles(found: Sections, unitFiles: HostFile[]): string[] {
  // With a merged /usr, systemd and the package may know one file by two paths.
  const key = (path: string): string => path.replace(/^\/?(usr\/)?/, "");
  const preserved = new Set(found.lines("conffiles").map(key));
  const digests = new Map(
    found.lines("digests").map((line) => {
      const [digest = "", path = ""] = line.split(/ +/);
      return [key(path), digest];
    }),
  );
  return unitFiles
    .filter(({ path, content }) => {
      const digest = digests.get(key(path));
      if (digest === undefined || preserved.has(key(path))) return false;
      const algorithm = digest.length === 32 ? "md5" : "sha256";
      return createHash(algorithm).update(content).digest("hex") !== digest;
    })
    .map(({ path }) => path);
}
