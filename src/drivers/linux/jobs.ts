import type { Job, JobStatus } from "../../host/types.js";
import { KuberollError } from "../../util/errors.js";
import { jobScript } from "./job-scripts.js";
import { ask, checked, DEFAULT_TIMEOUT_MS, type Remote, run, script, withoutCredentials } from "./remote.js";

const RECORD_FORMAT = 1;
const OUTPUT_BYTES = 256 * 1024;

export async function startJob(remote: Remote, id: string, job: Job): Promise<void> {
  const stdin = Buffer.from(jobScript(job));
  const start = script("start-job", checked("job", id), job.kind, RECORD_FORMAT, stdin.length, script("run-job"));
  await run(remote, `start the job ${id}`, start, { stdin });
}

export async function jobStatus(remote: Remote, id: string, waitMs: number = 0): Promise<JobStatus> {
  const read = script("job-status", checked("job", id), (Math.max(0, waitMs) / 1000).toFixed(3), OUTPUT_BYTES);
  const record = await ask(remote, `read the state of the job ${id}`, read, { timeoutMs: waitMs + DEFAULT_TIMEOUT_MS });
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
