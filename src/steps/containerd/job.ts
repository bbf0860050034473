import type { ContainerdJob } from "../../host/containerd.js";
import type { HostContext } from "../context.js";
import { completeJob } from "../upgrade/packages.js";

/** An earlier command's success says nothing, since the host may have gone back or forward since. Each is safe to repeat. */
export function completeAfresh(context: HostContext, job: ContainerdJob, what: string, fix: string): Promise<void> {
  const runJob: HostContext["runJob"] = async (...call) => {
    const result = await context.runJob(...call);
    return result.isStale ? runJob(...call) : result;
  };
  return completeJob({ ...context, runJob }, job, what, fix);
}
