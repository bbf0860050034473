import type { ApiClient } from "../../kube/client.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import type { NodeBaseline } from "../../kube/node-health.js";
import { podTrouble, startTimes } from "../../kube/node-health.js";
import { isServing } from "../../kube/objects.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { complaintsAbout, createTestPod, deleteTestPod, hasStarted, pauseImageOn } from "../../kube/test-pod.js";
import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import type { HostContext } from "../context.js";
import { StepError, WaitTimeoutError } from "../step-error.js";

/** A pod that is not there by then has been deleted by someone else, or its creation has to be tried again. */
const RECREATE_MS = 5 * SECOND;
/** An admission webhook may be away for a moment, as after a restart of the API server. */
const MOST_SERVER_ERRORS = 3;

/** Returns why the cluster would not let a test pod be tried, or nothing once one has started. */
export async function tryTestPod(
  {
    cluster,
    clock,
    api,
    directApi,
    waitUntil,
  }: Pick<HostContext, "cluster" | "clock" | "api" | "waitUntil"> & { directApi: ApiClient },
  id: string,
  nodeName: string,
): Promise<string | undefined> {
  const name = `kuberoll-test-${id}`;
  const image = await pauseImageOn(api, nodeName);
  let createdAt = Number.NEGATIVE_INFINITY;
  let serverErrors = 0;
  let refusal: string | undefined;
  async function awaitedStart(): Promise<string | undefined> {
    const pod = cluster.pod(`${SYSTEM_NAMESPACE}/${name}`);
    if (pod?.status.phase === "Failed") refusal = `the kubelet turned it down (${pod.status.reason})`;
    if (!pod && clock.now() - createdAt >= RECREATE_MS) {
      const refused = await createTestPod(api, name, nodeName, image);
      createdAt = clock.now();
      if (refused && (refused.status < 500 || ++serverErrors === MOST_SERVER_ERRORS)) refusal = refused.message;
    }
    if (refusal !== undefined || (pod && hasStarted(pod))) return undefined;
    return `a test pod to start on it${pod?.status.containerStatuses ? ` (${podTrouble(pod)})` : ""}`;
  }

  try {
    await waitUntil(awaitedStart, {
      fix: "It reads Ready, but cannot start a pod. Fix its network plugin or runtime, then run the same command again.",
    });
    return refusal;
  } catch (error) {
    if (!(error instanceof WaitTimeoutError)) throw error;
    const details = [...error.details, ...(await complaintsAbout(directApi, name))];
    throw new StepError(error.message, { details, fix: error.fix });
  } finally {
    await attempt(() => deleteTestPod(directApi, name));
  }
}

/** A container that merely restarted keeps its pod's network, so only a new pod counts, or any after a reboot. */
export function hasStartedOtherPod(cluster: LiveCluster, nodeName: string, baseline: NodeBaseline): boolean {
  const { latestStart, bootId } = baseline;
  const hasRebooted = bootId !== cluster.node(nodeName)?.status.nodeInfo.bootID;
  return cluster.podsOn(nodeName).some((pod) => {
    const isNew = hasRebooted || pod.status.containerStatuses?.every(({ restartCount }) => !restartCount);
    const isYounger = latestStart !== undefined && startTimes(pod).every((time) => time > latestStart);
    return !pod.spec.hostNetwork && isServing(pod) && isNew && isYounger;
  });
}
