import type { Host, JobStatus } from "../host/types.js";
import { SECOND } from "../util/duration.js";

const LONG_POLL_MS = 3 * SECOND;

/** What a terminal would be left showing of a line that redraws itself. */
function asShown(line: string): string {
  return line.trimEnd().split("\r").at(-1) ?? "";
}

/** Hands on each line once, as a job's output grows. */
function lineFollower(onLine: (line: string) => void): (text: string, isLast: boolean) => void {
  let seen = "";
  return (text, isLast) => {
    const whole = isLast ? text : text.slice(0, text.lastIndexOf("\n") + 1);
    // Only the tail of a long output comes back, so what was seen is found by its end.
    const tail = seen.slice(-200);
    const from = whole.startsWith(seen) ? seen.length : whole.lastIndexOf(tail) + tail.length;
    for (const line of whole
      .slice(whole.includes(tail) ? from : 0)
      .split("\n")
      .map(asShown))
      if (line.trim() !== "") onLine(line);
    seen = whole;
  };
}

/** Follows a job to its end, passing on its output. `afterPoll` may throw, to leave the job to itself. */
export async function followJob(
  host: Host,
  id: string,
  onLine: (line: string) => void,
  afterPoll?: () => void,
): Promise<JobStatus> {
  const [followOut, followErr] = [lineFollower(onLine), lineFollower(onLine)];
  for (;;) {
    const status = await host.jobStatus(id, LONG_POLL_MS);
    const hasEnded = status.state !== "running";
    followOut(status.stdout, hasEnded);
    followErr(status.stderr, hasEnded);
    if (hasEnded) return status;
    afterPoll?.();
  }
}
