import type { Job, JobStatus } from "../../host/types.js";
import { KuberollError } from "../../util/errors.js";
import { type Script, sh } from "../../util/shell.js";
import { BASICS, DEFAULT_TIMEOUT_MS, type Remote, run, SECTIONS, Sections, withoutCredentials } from "./remote.js";

const RECORD_FORMAT = 1;
const OUTPUT_BYTES = 256 * 1024;

/**
 * A running job holds a lock on its record's folder, which the kernel frees however the job ends.
 * Whoever looks at or changes the set of records locks the folder above.
 */
export const JOB_STATE = sh`jobs=$state/jobs
# job_state FOLDER
job_state() {
  if [ ! -d "$1" ]; then echo absent
  elif [ -s "$1/code" ]; then echo exited
  elif [ ! -e "$1/started" ] && systemctl -q is-active "$(cat "$1/unit")"; then echo running
  elif ! flock -n -s 7 7<"$1"; then echo running
  elif [ -s "$1/code" ]; then echo exited
  else echo lost
  fi
}`;

const FORGET = sh`forget() {
  [ -s "$1/code" ] || systemctl reset-failed "$(cat "$1/unit")" 2>/dev/null || true
  rm -rf "$jobs/.old"
  mv "$1" "$jobs/.old"
  rm -rf "$jobs/.old"
}
[ -d "$jobs" ] && exec 9<"$jobs" && flock 9 || true`;

/** needrestart, after someone else's apt, may restart the unit. The job is then lost, and must not begin again. */
const RUNNER = sh`cd "\${0%/*}" || exit
[ ! -e started ] || exit 0
exec 9<.
flock 9
umask 077
: >started
exec >stdout 2>stderr
mkdir work
(umask 022; record=$PWD; cd /; exec /bin/sh "$record/script" "$record/work") </dev/null 9<&-
echo $? >.code
rm -rf script work
sync .code stdout stderr
mv .code code
sync .
`;

function checked(id: string): string {
  if (!/^[a-z0-9-]{1,200}$/.test(id)) throw new KuberollError(`${JSON.stringify(id)} cannot be the id of a job`);
  return id;
}

/** The script gets a private folder, which is removed after it, as `$1`. */
export async function startJob(remote: Remote, id: string, kind: Job["kind"], body: Script): Promise<void> {
  const stdin = Buffer.from(`${body}\n`);
  // What a user's script leaves running in the background stays, as it does with Ansible.
  const killMode = kind === "shell" ? "process" : "control-group";
  const script = sh`set -e
${BASICS}
id=${checked(id)} jobs=$state/jobs
make_state
umask 077
mkdir -p "$jobs"
new=$(mktemp -d "$jobs/.new.XXXXXX")
trap 'rm -rf "$new"' EXIT
trap '' HUP PIPE
cat >"$new/script"
[ "$(wc -c <"$new/script")" -eq ${stdin.length} ] || die "the transfer was cut short"
exec 9<"$jobs"
flock 9
[ ! -d "$jobs/$id" ] || exit 0
unit=kuberoll-$id-\${new##*.}.service
echo ${RECORD_FORMAT} >"$new/format"
echo ${kind} >"$new/kind"
echo "$unit" >"$new/unit"
printf %s ${RUNNER.text} >"$new/run"
sync "$new/format" "$new/unit"
put_in_place "$new" "$jobs/$id"
if ! systemd-run --quiet --unit="$unit" --description="kuberoll job $id" --property=KillMode=${killMode} \
  --property=IgnoreSIGPIPE=no --setenv=PATH="$PATH" --setenv=HOME=/root /bin/sh "$jobs/$id/run" 9<&-; then
  systemctl -q is-active "$unit" || [ -e "$jobs/$id/started" ] || { rm -rf "\${jobs:?}/$id"; exit 1; }
fi`;
  await run(remote, `start the job ${id}`, script, { stdin });
}

export async function jobStatus(remote: Remote, id: string, waitMs: number = 0): Promise<JobStatus> {
  const script = sh`${BASICS}
${SECTIONS}
${JOB_STATE}
job=$jobs/${checked(id)} seconds=${(Math.max(0, waitMs) / 1000).toFixed(3)}
look() { if [ -d "$jobs" ]; then (flock -s 9; job_state "$job") 9<"$jobs"; else echo absent; fi; }
found=$(look)
if [ "$found" = running ] && [ "$seconds" != 0.000 ]; then
  tries=0
  while [ ! -e "$job/started" ] && [ $((tries += 1)) -le 50 ]; do sleep 0.02; done
  flock -s -w "$seconds" 7 7<"$job"
  found=$(look)
fi
section state; echo "$found"
for name in format kind code stdout stderr; do
  if [ -f "$job/$name" ]; then section $name; tail -c ${OUTPUT_BYTES} "$job/$name" | tr -d '\000'; fi
done`;
  const timeoutMs = waitMs + DEFAULT_TIMEOUT_MS;
  const record = new Sections(await run(remote, `look at the job ${id}`, script, { timeoutMs }));
  if (Number(record.text("format")) > RECORD_FORMAT) {
    throw new KuberollError(`${remote.name}: the job ${id} was started by a newer kuberoll`, {
      fix: "Go on with that version.",
    });
  }
  const state = record.text("state") as JobStatus["state"];
  // Package managers repeat a mirror's address, password and all. A user's own output is data, and stays as it is.
  const output = (name: string): string =>
    record.text("kind") === "shell" ? record.raw(name) : withoutCredentials(record.raw(name));
  return {
    state,
    ...(state === "exited" && { code: Number(record.text("code")) }),
    stdout: output("stdout"),
    stderr: output("stderr"),
  };
}

export async function removeJob(remote: Remote, id: string): Promise<void> {
  const script = sh`set -e
${BASICS}
${JOB_STATE}
${FORGET}
job=$jobs/${checked(id)}
case $(job_state "$job") in exited | lost) forget "$job" ;; esac`;
  await run(remote, `remove the job ${id}`, script);
}

export async function tidy(remote: Remote): Promise<void> {
  const script = sh`set -e
${BASICS}
${JOB_STATE}
${FORGET}
in_use=
for job in "$jobs"/*; do
  case $(job_state "$job") in
    exited | lost) forget "$job" ;;
    running) [ "$(cat "$job/kind")" = shell ] || in_use=yes ;;
  esac
done
[ -z "$in_use" ] || exit 0
rm -f "$state"/stage/*/ready "$state"/kept/*/files
rm -rf "$state/stage" "$state/kept" "$state/kubelet-client.key"`;
  await run(remote, "tidy up", script);
}
