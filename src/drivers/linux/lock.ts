import { LOCK_EXPIRY_MS, type LockRecord, type LockState } from "../../host/types.js";
import { KuberollError } from "../../util/errors.js";
import { sh } from "../../util/shell.js";
import { checkLength } from "./files.js";
import { BASICS, CLOCK, type Remote, run } from "./remote.js";

/** The file is one line: epoch, token, `held` or `released`, the time of the last renewal, and the record as JSON. */
const LOCK = sh`${BASICS}
${CLOCK}
read_record() { epoch=; [ ! -s "$state/lock" ] || read -r epoch token status renewed record <"$state/lock"; }
read_lock() {
  now=$(now_ms)
  read_record
  [ -n "$epoch" ] || return 0
  # A clock that was set back must not make a dead run's lock last for ever.
  age=$((now > renewed ? now - renewed : renewed - now))
}
write_lock() {
  printf '%s %s %s %s %s\n' "$@" >"$state/.lock"
  put_in_place "$state/.lock" "$state/lock"
}
show_lock() { read_lock; [ -z "$epoch" ] || printf '%s %s %s\n' "$status" "$age" "$record"; }
take_turn() { make_state; umask 077; exec 9<"$state"; flock 9; }`;

/** Well within the lock's life, so that a renewal that hangs is noticed in time. */
const LOCK_TIMEOUT = { timeoutMs: LOCK_EXPIRY_MS / 2 };

export async function readLock(remote: Remote): Promise<LockState | undefined> {
  const script = sh`${LOCK}
show_lock`;
  const output = await run(remote, "read the lock", script);
  return output === "" ? undefined : parseLock(remote, output);
}

export async function claimLock(remote: Remote, record: LockRecord): Promise<LockState> {
  const script = sh`set -e
${LOCK}
our_epoch=${record.epoch} our_token=${encodeURIComponent(record.token)}
may_claim() {
  [ -n "$epoch" ] || return 0
  if [ "$token" = "$our_token" ] && [ "$epoch" -le "$our_epoch" ]; then return 0; fi
  [ "$epoch" -lt "$our_epoch" ] && { [ "$status" = released ] || [ "$age" -ge ${LOCK_EXPIRY_MS} ]; }
}
take_turn
read_lock
if may_claim; then write_lock "$our_epoch" "$our_token" held "$now" ${JSON.stringify(record)}; fi
show_lock`;
  return parseLock(remote, await run(remote, "write the lock", script, LOCK_TIMEOUT));
}

export async function releaseLock(remote: Remote, token: string): Promise<void> {
  const script = sh`set -e
${LOCK}
[ -s "$state/lock" ] || exit 0
take_turn
read_record
if [ "$token" = ${encodeURIComponent(token)} ]; then write_lock "$epoch" "$token" released "$renewed" "$record"; fi`;
  await run(remote, "release the lock", script, LOCK_TIMEOUT);
}

export async function readJournal(remote: Remote): Promise<string[]> {
  const script = sh`${BASICS}
[ ! -f "$state/journal" ] || tr -d '\000' <"$state/journal"`;
  return (await run(remote, "read the journal", script)).split("\n").filter(Boolean);
}

export async function writeJournal(
  remote: Remote,
  epoch: number,
  lines: string[],
  mode: "append" | "replace",
): Promise<boolean> {
  const stdin = Buffer.from(lines.map((line) => `${line}\n`).join(""));
  const append = sh`if [ -s "$state/journal" ] && [ "$(tail -c 1 "$state/journal" | wc -l)" -eq 0 ]; then echo >>"$state/journal"; fi
cat "$new" >>"$state/journal"
sync "$state/journal" "$state"`;
  // The lines are received before the turn is taken, so that a link that stalls holds nobody up.
  const script = sh`set -e
${LOCK}
make_state
new=$(mktemp "$state/.journal.XXXXXX")
trap 'rm -f "$new"' EXIT
trap 'exit 1' HUP INT PIPE TERM
cat >"$new"
${checkLength(sh`"$new"`, stdin.length)}
take_turn
read_record
[ "\${epoch:-0}" -le ${epoch} ] || exit 0
${mode === "append" ? append : sh`put_in_place "$new" "$state/journal"`}
echo written`;
  return (await run(remote, "write the journal", script, { stdin })) !== "";
}

function parseLock(remote: Remote, output: string): LockState {
  const [, status, age, json = ""] = output.match(/^(held|released) (\d+) (.*)/s) ?? [];
  try {
    return { record: JSON.parse(json) as LockRecord, ageMs: Number(age), released: status === "released" };
  } catch (cause) {
    throw new KuberollError(`${remote.name}: /var/lib/kuberoll/lock is not a lock that this kuberoll can read`, {
      fix: "If no other run is under way, remove that file.",
      cause,
    });
  }
}
