import { posix } from "node:path";
import { Readable } from "node:stream";
import { type HostFile, MANIFESTS_DIR } from "../../host/facts.js";
import { KuberollError } from "../../util/errors.js";
import { type Script, sh } from "../../util/shell.js";
import { stageFolder } from "./install/owner.js";
import { BASICS, type Remote, run, SECTIONS, Sections } from "./remote.js";

export interface FileOptions {
  mode?: string;
  owner?: string;
  group?: string;
}

export async function readFiles(remote: Remote, paths: readonly string[]): Promise<HostFile[]> {
  const script = sh`${SECTIONS}
for path in ${paths}; do file_section file "$path"; done`;
  return new Sections(await run(remote, `read ${paths.join(", ")}`, script)).files("file");
}

export async function readFolder(remote: Remote, path: string): Promise<HostFile[]> {
  const script = sh`${SECTIONS}
folder=${path.replace(/\/+$/, "")}
for path in "$folder"/.* "$folder"/*; do file_section file "$path"; done`;
  return new Sections(await run(remote, `read ${path}`, script)).files("file");
}

export async function exists(remote: Remote, path: string): Promise<boolean> {
  return (await run(remote, `look for ${path}`, sh`if [ -e ${path} ]; then echo yes; fi`)) !== "";
}

/** A dropped link looks like the end of the input, so only the length shows that all of it came. */
export function checkLength(file: Script, length: number): Script {
  return sh`[ "$(wc -c <${file})" -eq ${length} ] || die "the transfer was cut short"`;
}

export async function writeFile(
  remote: Remote,
  path: string,
  content: string | Uint8Array,
  { mode = "", owner = "", group = "" }: FileOptions = {},
): Promise<void> {
  const stdin = Buffer.from(content);
  const script = sh`set -e
${BASICS}
path=${posix.resolve("/", path)} mode=${mode} owner=${owner} group=${group}
case $path in "$state"/*) make_state ;; esac
umask 022
mkdir -p "\${path%/*}/"
new=$(mktemp "\${path%/*}/.kuberoll.XXXXXX")
trap 'rm -f "$new"' EXIT
trap 'exit 1' HUP INT PIPE TERM
cat >"$new"
${checkLength(sh`"$new"`, stdin.length)}
if [ -f "$path" ]; then
  chown --reference="$path" "$new"
  mode=\${mode:-$(stat -L -c %a "$path")}
fi
[ -z "$owner" ] || chown -- "$owner" "$new"
[ -z "$group" ] || chgrp -- "$group" "$new"
chmod -- "\${mode:-644}" "$new"
put_in_place "$new" "$path"
if has restorecon; then restorecon "$path" || true; fi`;
  await run(remote, `write ${path}`, script, { stdin });
}

export async function removeFile(remote: Remote, path: string): Promise<void> {
  await run(remote, `remove ${path}`, sh`rm -f -- ${path}`);
}

export async function pushBinary(
  remote: Remote,
  version: string,
  fileName: string,
  content: AsyncIterable<Uint8Array>,
): Promise<void> {
  if (!/^kube(adm|let|ctl)(\.sha256)?$/.test(fileName)) throw new KuberollError(`${fileName} is not part of a release`);
  const folder = `${stageFolder(version)}/pushed`;
  const partial = `${folder}/.${fileName}`;
  let length = 0;
  async function* counted(): AsyncIterable<Uint8Array> {
    for await (const chunk of content) {
      length += chunk.length;
      yield chunk;
    }
  }
  const receive = sh`set -e
${BASICS}
make_state
mkdir -p ${folder}
cat >${partial}`;
  await run(remote, `receive ${fileName}`, receive, { stdin: Readable.from(counted()), timeoutMs: undefined });
  const keep = sh`${BASICS}
${checkLength(sh`${partial}`, length)}
put_in_place ${partial} ${`${folder}/${fileName}`}`;
  await run(remote, `receive ${fileName}`, keep);
}

export async function restoreManifest(remote: Remote, backupPath: string): Promise<void> {
  const name = posix.basename(backupPath);
  const script = sh`set -e
${BASICS}
manifest=${`${MANIFESTS_DIR}/${name}`} new=${`${MANIFESTS_DIR}/.${name}.kuberoll`}
[ ! -s "$manifest" ] || exit 0
cp -p -- ${backupPath} "$new"
put_in_place "$new" "$manifest"`;
  await run(remote, `restore ${name}`, script);
}
