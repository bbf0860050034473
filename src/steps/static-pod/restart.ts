import { taskEntry } from "../../survey/journal-entries.js";
import { SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { requireSpareEtcd } from "../modules/spare-etcd.js";
import { StepError } from "../step-error.js";
import type { Condition } from "../waiting.js";
import { waitAtMost } from "../waiting.js";
import { type DeclaredPod, podKey } from "./manifest.js";
import { evidenceOf, type PodState, podIsUp, runningContainers, stateOf } from "./watch.js";

export async function requireRunningKubelet({ host }: StepContext): Promise<void> {
  if ((await host.serviceState("kubelet")).active) return;
  throw new StepError("The kubelet is not running, so nothing would start a static pod", {
    logs: [{ title: "The kubelet's log", lines: (await host.kubeletLog(10)).trimEnd().split("\n") }],
    fix: "Get it running, then run the same command again. If its certificate has expired: kuberoll run renew-certs",
  });
}

/** Stops the containers that the pod had when this task first got here. Deleting its mirror pod would not. */
export async function stopOnce(context: StepContext, pod: DeclaredPod): Promise<PodState> {
  const entry = taskEntry<PodState>(`before-restart/${podKey(pod)}`);
  const before = await context.journal.remember(entry, () => stateOf(context, pod));
  context.cluster.avoid(context.hostName);
  for (const { id } of await runningContainers(context, pod)) {
    if (before.containerIds.includes(id)) await context.host.stopContainer(id);
  }
  return before;
}

export function timeFor({ settings }: StepContext, pod: DeclaredPod): number {
  return settings.readyTimeoutMs + pod.graceSeconds * SECOND;
}

export async function awaitPod(context: StepContext, pod: DeclaredPod, condition: Condition): Promise<void> {
  const awaited = await waitAtMost(context, condition, timeFor(context, pod));
  if (awaited === undefined) return;
  throw new StepError(`${podKey(pod)} is not up: gave up waiting for ${awaited}`, {
    logs: await evidenceOf(context, pod),
    fix: "Fix what keeps it down, then run the same command again.",
  });
}

export async function restartPod(context: StepContext, pod: DeclaredPod): Promise<void> {
  await requireRunningKubelet(context);
  if (pod.name === "etcd") await requireSpareEtcd(context);
  const before = await stopOnce(context, pod);
  const needsApi = before.apiUp || pod.name === "kube-apiserver";
  await awaitPod(context, pod, podIsUp(context, pod, { restartedSince: before, needsApi }));
}
