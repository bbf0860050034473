import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { keepersOf, reviewHost } from "../checks/drift/review.js";
import type { HostPatches } from "../checks/drift/types.js";
import { type PatchFile, parsePatch, parsePatchName } from "../kube/patches.js";
import type { Survey } from "../survey/types.js";
import { InputError, KuberollError, messageOf } from "../util/errors.js";
import { makeFolder } from "../util/own-files.js";
import { readText } from "../util/read-text.js";
import { listOf } from "../util/text.js";

function list(dir: string): { files: string[]; folders: string[] } {
  try {
    const names = readdirSync(dir).filter((name) => !name.startsWith("."));
    const folders = new Set(names.filter((name) => statSync(join(dir, name)).isDirectory()));
    return { files: names.filter((name) => !folders.has(name)).sort(), folders: [...folders].sort() };
  } catch (cause) {
    const reasons: Record<string, string> = {
      ENOENT: "it does not exist",
      ENOTDIR: "it is not a folder",
      EACCES: "permission denied",
    };
    const { code = "", path = dir } = cause as NodeJS.ErrnoException;
    throw new InputError(`${path}: cannot be read: ${reasons[code] ?? messageOf(cause)}`, {
      fix: "Give --patches a folder of kubeadm patches, such as plan --write-patches makes.",
      cause,
    });
  }
}

/** A README is passed over. Any other file may be a patch with a slip in its name, which kubeadm would ignore. */
function readPatches(dir: string, names: readonly string[]): PatchFile[] {
  return names
    .filter((name) => parsePatchName(name) || !/^(README|LICENSE)|\.(md|txt)$/i.test(name))
    .flatMap((name) => {
      const path = join(dir, name);
      const file = { name, content: readText(path) };
      return parsePatch(file, path).length > 0 ? [file] : [];
    });
}

/** Reads `DIR/HOST/file` for one host, and `DIR/file` for all. */
export function readPatchesDir(dir: string): HostPatches {
  const { files, folders } = list(dir);
  const hosts = folders.map((host): [string, PatchFile[]] => {
    const inside = list(join(dir, host));
    const [nested] = inside.folders;
    if (nested === undefined) return [host, readPatches(join(dir, host), inside.files)];
    throw new InputError(`${join(dir, host, nested)}: a host's folder of patches cannot hold another folder`, {
      fix: `Put the patches directly in ${join(dir, host)}.`,
    });
  });
  return { all: readPatches(dir, files), hosts: Object.fromEntries(hosts) };
}

/**
 * Writes the patches that keep each host's hand edits, and returns their paths. With `path`, it leaves out those that
 * would not hold through these versions. It writes nothing if it would have to replace a different file.
 */
export function writePatchesDir(dir: string, survey: Survey, path: readonly string[] = []): string[] {
  const { drift } = survey;
  if (!drift && survey.unfinished) {
    throw new KuberollError("Hand edits cannot be told from the work of an unfinished run", {
      fix: "Finish that run or abort it, then write the patches.",
    });
  }
  const files = survey.members.flatMap((node) => {
    const host = drift?.hosts.get(node.name);
    const keepers = host ? keepersOf(reviewHost(survey, node, host, path)) : [];
    if (keepers.length > 0 && /^\.|[/\\]/.test(node.name)) {
      throw new InputError(`The host name ${node.name} cannot be a folder's name`, {
        fix: "Rename the host in the inventory, or use --keep-edits.",
      });
    }
    return keepers.map(({ name, content }) => ({ file: join(dir, node.name, name), content }));
  });
  const different = files.filter(({ file, content }) => existsSync(file) && readText(file) !== content);
  if (different.length > 0) {
    throw new InputError(`${listOf(different.map(({ file }) => file))}: already there, with other content`, {
      fix: "Nothing was written. Remove what is out of date, or name another folder.",
    });
  }
  try {
    makeFolder(dir);
    for (const { file, content } of files) {
      makeFolder(dirname(file));
      if (!existsSync(file)) writeFileSync(file, content, { mode: 0o600, flag: "wx" });
    }
  } catch (cause) {
    throw new InputError(`${dir}: cannot write the patches: ${messageOf(cause)}`, {
      fix: "Name a folder that you can write to.",
      cause,
    });
  }
  return files.map(({ file }) => file);
}
