import { STATE_DIR } from "../../host/facts.js";
import { LOCK_EXPIRY_MS, type LockRecord, type LockState } from "../../host/types.js";
import { KuberollError } from "../../util/errors.js";
import { sh } from "../../util/shell.js";
import { type Remote, run, script } from "./remote.js";

type LinesFile = "journal" | "history";

/** Well within the lock's life, so that a renewal that hangs is noticed in time. */
const LOCK_TIMEOUT = { timeoutMs: LOCK_EXPIRY_MS / 2 };

export async function readLock(remote: Remote): Promise<LockState | undefined> {
  const output = await run(remote, "read the lock", script("read-lock"));
  return output === "" ? undefined : parseLock(remote, output);
}

export async function claimLock(remote: Remote, record: LockRecord): Promise<LockState> {
  const claim = script(
    "claim-lock",
    record.epoch,
    encodeURIComponent(record.token),
    JSON.stringify(record),
    LOCK_EXPIRY_MS,
  );
  return parseLock(remote, await run(remote, "write the lock", claim, LOCK_TIMEOUT));
}

export async function releaseLock(remote: Remote, token: string): Promise<void> {
  await run(remote, "release the lock", script("release-lock", encodeURIComponent(token)), LOCK_TIMEOUT);
}

export async function readLines(remote: Remote, file: LinesFile): Promise<string[]> {
  const path = `${STATE_DIR}/${file}`;
  const read = sh`[ ! -f ${path} ] || tr -d '\000' <${path}`;
  return (await run(remote, `read the ${file}`, read)).split("\n").filter(Boolean);
}

export async function writeLines(
  remote: Remote,
  file: LinesFile,
  epoch: number,
  lines: string[],
  mode: "append" | "replace",
): Promise<boolean> {
  const stdin = Buffer.from(lines.map((line) => `${line}\n`).join(""));
  return (
    (await run(remote, `write the ${file}`, script("write-lines", file, epoch, mode, stdin.length), { stdin })) !== ""
  );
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
