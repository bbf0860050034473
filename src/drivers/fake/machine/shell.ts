import { type LocalCommand, TIMED_OUT } from "../../../host/backend.js";
import type { HttpResponse } from "../../../host/types.js";
import { SECOND } from "../../../util/duration.js";
import type { Model } from "../model.js";

/** Records a script, which is never run, and says how it will end. */
export function beginShell(
  model: Model,
  host: string,
  { script, environment, timeoutMs = Infinity }: LocalCommand,
): { code: number; stdout: string; stderr: string; ms: number } {
  model.state.shellRuns.push({ time: model.now, host, script, environment: { ...environment } });
  const rule = model.state.shellRules.find(
    (it) => script.includes(it.match) && (it.host ?? host) === host && it.times !== 0,
  );
  if (rule?.times) rule.times--;
  const { code = 0, stdout = "", stderr = "", seconds = 0.2 } = rule ?? {};
  const ms = Math.ceil(seconds * SECOND);
  return ms > timeoutMs ? { code: TIMED_OUT, stdout, stderr, ms: timeoutMs } : { code, stdout, stderr, ms };
}

export function scriptedReply(model: Model, url: string): HttpResponse | undefined {
  const rule = model.state.httpRules.findLast(({ match }) => url.includes(match));
  return rule && { status: rule.status, body: rule.body ?? "" };
}
