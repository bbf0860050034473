import type { NodeFacts } from "../../host/facts.js";
import { hasSucceeded } from "../../host/job-status.js";
import type { Job } from "../../host/types.js";
import { minorOf } from "../../util/version.js";
import type { JobResult, StepContext } from "../context.js";
import { awaitedLeader } from "../gates/leaders.js";
import { withResyncs } from "../node/resync.js";
import {
  awaitOtherApiServer,
  canStopApiServer,
  restartApiServer,
  returnWithEtcd,
  stopApiServer,
} from "./stop-api-server.js";

export type KubeadmJob = Extract<Job, { kind: "kubeadm-upgrade" }>;

/** From this minor on, `upgrade apply` can run its phases one by one. */
const HAS_PHASES = 32;

export function lastComponentBegun(output: string): string | undefined {
  return [...output.matchAll(/Preparing for "([a-z-]+)" upgrade/g)].at(-1)?.[1];
}

export function followKubeadm(context: StepContext, job: KubeadmJob): Promise<JobResult> {
  const { runJob, emit } = context;
  return withResyncs(context, () =>
    runJob(job, (line) => {
      const component = lastComponentBegun(line);
      if (component) emit({ type: "waiting", reason: `kubeadm to upgrade ${component}` });
    }),
  );
}

/** The preflight and the rest as jobs of their own, where this kubeadm can do that. */
export function withPreflightApart(job: KubeadmJob): [Job, KubeadmJob] | undefined {
  const { action, version, ignorePreflightErrors, proxyEnvironment } = job;
  if (action !== "apply" || minorOf(version) < HAS_PHASES) return undefined;
  return [
    { kind: "kubeadm-preflight", version, ignorePreflightErrors, proxyEnvironment },
    { ...job, skipPhases: ["preflight", ...job.skipPhases] },
  ];
}

async function preflight(context: StepContext, job: Job): Promise<JobResult> {
  context.emit({ type: "waiting", reason: "kubeadm's preflight checks" });
  for (;;) {
    const status = await context.runJob(job);
    // What an earlier command found says nothing of the cluster as it is now.
    if (!status.isStale) return status;
  }
}

/** kubeadm replaces the API server straight after etcd, so one that has been told to stop is usually left for it to end. */
async function followWithApiServerStopped(
  context: StepContext,
  job: KubeadmJob,
  facts: NodeFacts,
  needsLeaders: boolean,
): Promise<JobResult> {
  const { cluster, survey, clock, waitUntil } = context;
  await awaitOtherApiServer(context);
  const stopped = await stopApiServer(context, facts);
  if (needsLeaders) {
    const since = clock.now();
    await waitUntil(() => awaitedLeader(cluster, survey, clock, since), {
      fix: "Look at that component's pods in kube-system.",
    });
  }
  if (!stopped) return followKubeadm(context, job);
  let isOver = false;
  const [status] = await Promise.all([
    followKubeadm(context, job).finally(() => {
      isOver = true;
    }),
    // kubeadm waits for the kubelet's word on the new etcd.
    stopped.strandsKubelet && returnWithEtcd(context, stopped, () => isOver),
  ]);
  if (!hasSucceeded(status)) await restartApiServer(context, stopped);
  return status;
}

/**
 * Runs a kubeadm that will replace etcd. The preflight of `apply` runs a Job, and leaders on this host lose their Leases
 * with its API server: so the preflight goes first where it can, and else waits for other leaders.
 */
export async function followKubeadmPastEtcd(
  context: StepContext,
  job: KubeadmJob,
  facts: NodeFacts,
): Promise<JobResult> {
  if (!canStopApiServer(context, facts)) return followKubeadm(context, job);
  const [checks, rest] = withPreflightApart(job) ?? [];
  if (!checks || !rest) return followWithApiServerStopped(context, job, facts, job.action === "apply");
  const checked = await preflight(context, checks);
  if (!hasSucceeded(checked)) return checked;
  return followWithApiServerStopped(context, rest, facts, false);
}
