import type { NodeFacts } from "../../host/facts.js";
import type { Job, JobStatus } from "../../host/types.js";
import { hasSucceeded } from "../../run/jobs.js";
import { minorOf } from "../../util/version.js";
import { awaitedLeader } from "../gates/leaders.js";
import { withNudges } from "../node/nudge.js";
import type { StepContext } from "../step.js";
import { awaitRelief, callOff, canStandDown, returnWithEtcd, standDown } from "./stop-api-server.js";

type Context = StepContext<unknown>;
export type KubeadmJob = Extract<Job, { kind: "kubeadm-upgrade" }>;

/** From this minor on, `upgrade apply` can run its phases one by one. */
const HAS_PHASES = 32;

export function lastComponentBegun(output: string): string | undefined {
  return [...output.matchAll(/Preparing for "([a-z-]+)" upgrade/g)].at(-1)?.[1];
}

export function followKubeadm(context: Context, job: KubeadmJob): Promise<JobStatus> {
  const { runJob, emit, hostName } = context;
  return withNudges(context, () =>
    runJob(job, (line) => {
      const component = lastComponentBegun(line);
      if (component) emit({ type: "waiting", host: hostName, reason: `kubeadm to upgrade ${component}` });
    }),
  );
}

async function preflight(
  context: Context,
  { version, ignorePreflightErrors, proxyEnvironment }: KubeadmJob,
): Promise<JobStatus> {
  context.emit({ type: "waiting", host: context.hostName, reason: "kubeadm's preflight checks" });
  for (;;) {
    const status = await context.runJob({
      kind: "kubeadm-preflight",
      version,
      ignorePreflightErrors,
      proxyEnvironment,
    });
    // What an earlier command found says nothing of the cluster as it is now.
    if (!context.run.lastJobWasStale()) return status;
  }
}

/** kubeadm replaces the API server straight after etcd, so one that has stood down is usually left for it to end. */
async function followStoodDown(
  context: Context,
  job: KubeadmJob,
  facts: NodeFacts,
  needsLeaders: boolean,
): Promise<JobStatus> {
  const { cluster, survey, clock, waitUntil } = context;
  await awaitRelief(context);
  const stoodDown = await standDown(context, facts);
  if (needsLeaders) {
    const since = clock.now();
    await waitUntil(() => awaitedLeader(cluster, survey, clock, since), {
      fix: "Look at that component's pods in kube-system.",
    });
  }
  if (!stoodDown) return followKubeadm(context, job);
  let isOver = false;
  const [status] = await Promise.all([
    followKubeadm(context, job).finally(() => {
      isOver = true;
    }),
    // kubeadm waits for the kubelet's word on the new etcd.
    stoodDown.strandsKubelet && returnWithEtcd(context, stoodDown, () => isOver),
  ]);
  if (!hasSucceeded(status)) await callOff(context, stoodDown);
  return status;
}

/**
 * Runs a kubeadm that will replace etcd. The preflight of `apply` runs a Job, and leaders on this host lose their Leases
 * with its API server: so the preflight goes first where it can, and else waits for other leaders.
 */
export async function followKubeadmPastEtcd(context: Context, job: KubeadmJob, facts: NodeFacts): Promise<JobStatus> {
  if (!canStandDown(context, facts)) return followKubeadm(context, job);
  const isApply = job.action === "apply";
  if (!isApply || minorOf(job.version) < HAS_PHASES) return followStoodDown(context, job, facts, isApply);
  const checked = await preflight(context, job);
  if (!hasSucceeded(checked)) return checked;
  return followStoodDown(context, { ...job, skipPhases: ["preflight", ...job.skipPhases] }, facts, false);
}
