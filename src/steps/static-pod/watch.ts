import type { StaticContainer } from "../../host/types.js";
import { configHash, isReady, isServing } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { lastLines, listOf } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";
import type { Evidence } from "../step-error.js";
import type { Condition } from "../waiting.js";
import { type DeclaredPod, podKey } from "./manifest.js";

/** A container without probes reads ready as soon as it starts, even if it is about to crash. */
const UP_FOR_MS = 10 * SECOND;

/** How a static pod stood before it was touched. It is kept in the journal. */
export interface PodState {
  hashes: string[];
  containerIds: string[];
  containerNames: string[];
  /** Tells a status from before a restart from one after it. */
  starts?: string;
  running: boolean;
  ready: boolean;
  apiUp: boolean;
}

export interface Expectation {
  /** The pod must have none of these hashes. */
  staleHashes?: readonly string[];
  /** It must have one of these. */
  onlyHashes?: readonly string[];
  /** Its containers must be others than those seen then. */
  restartedSince?: PodState;
  /** Without it, running is enough for as long as the API is away. */
  needsApi: boolean;
  /** Running is enough. */
  mayBeUnready?: boolean;
}

export async function runningContainers({ host }: StepContext, pod: DeclaredPod): Promise<StaticContainer[]> {
  const all = await host.staticContainers();
  return all.filter((container) => container.pod === pod.name && container.namespace === pod.namespace);
}

export function mirrorPodKey(pod: DeclaredPod, nodeName: string): string {
  return `${podKey(pod)}-${nodeName}`;
}

export function mirrorOf(context: StepContext, pod: DeclaredPod): Pod | undefined {
  return context.cluster.pod(mirrorPodKey(pod, requireMember(context).nodeName));
}

export async function stateOf(context: StepContext, pod: DeclaredPod): Promise<PodState> {
  const containers = await runningContainers(context, pod);
  const mirror = mirrorOf(context, pod);
  const hashes = containers.length > 0 ? containers.map(({ podHash }) => podHash) : [mirror && configHash(mirror)];
  return {
    hashes: [...new Set(hashes)].filter((hash) => hash !== undefined),
    containerIds: containers.map(({ id }) => id),
    containerNames: pod.containers,
    starts: mirror && startsOf(mirror),
    running: containers.length > 0 && missingFrom(containers, pod).length === 0,
    ready: mirror !== undefined && isReady(mirror),
    apiUp: context.survey.cluster.error === undefined || context.cluster.hasSynced,
  };
}

/** Holds once the same containers have run, and been ready, for STEADY_MS. */
export function podIsUp(context: StepContext, pod: DeclaredPod, expectation: Expectation): Condition {
  const { staleHashes = [], onlyHashes, restartedSince } = expectation;
  let steady: { ids: string; since: number } | undefined;
  return async () => {
    const containers = (await runningContainers(context, pod)).filter(
      ({ podHash, id }) =>
        !staleHashes.includes(podHash) &&
        (onlyHashes?.includes(podHash) ?? true) &&
        !restartedSince?.containerIds.includes(id),
    );
    const missing = missingFrom(containers, pod);
    const awaited =
      missing.length > 0
        ? `the kubelet to start ${listOf(missing)} in ${podKey(pod)}`
        : readinessOf(context, pod, containers, expectation);
    if (awaited) {
      steady = undefined;
      const trouble = troubleOf(context, pod, staleHashes);
      return trouble ? `${awaited} (${trouble})` : awaited;
    }
    const ids = String(containers.map(({ id }) => id).sort());
    if (steady?.ids !== ids) steady = { ids, since: context.clock.now() };
    return context.clock.now() - steady.since < UP_FOR_MS ? `${podKey(pod)} to stay up` : undefined;
  };
}

export function podIsGone(context: StepContext, pod: DeclaredPod, needsApi: boolean): Condition {
  return async () => {
    if ((await runningContainers(context, pod)).length > 0) return `the kubelet to stop ${podKey(pod)}`;
    if (context.cluster.problem) return needsApi ? "the API to answer" : undefined;
    return mirrorOf(context, pod) ? `the kubelet to remove the mirror pod of ${podKey(pod)}` : undefined;
  };
}

/** Why the kubelet cannot get the pod going, unless it is only busy. */
export function troubleOf(context: StepContext, pod: DeclaredPod, staleHashes: readonly string[]): string | undefined {
  const mirror = mirrorOf(context, pod);
  if (!mirror || context.cluster.problem || staleHashes.includes(configHash(mirror) ?? "")) return undefined;
  return mirror.status.containerStatuses
    ?.map(({ state }) => state?.waiting?.reason ?? state?.terminated?.reason)
    .find((reason) => reason !== undefined && reason !== "ContainerCreating" && reason !== "PodInitializing");
}

export async function evidenceOf(context: StepContext, pod: DeclaredPod): Promise<Evidence[]> {
  const { host } = context;
  const podLog = await attempt(() => host.staticPodLog(pod.name, 20));
  const kubeletLog = await attempt(() => host.kubeletLog(200));
  const states = mirrorOf(context, pod)?.status.containerStatuses?.map(({ name, ready, restartCount = 0, state }) => {
    const { waiting, terminated } = state ?? {};
    const ended = terminated && `ended with exit code ${terminated.exitCode}`;
    const doing = waiting ? [waiting.reason, waiting.message].filter(Boolean).join(": ") : (ended ?? "running");
    return `${name}: ${doing}; ${ready ? "ready" : "not ready"}; restarts: ${restartCount}`;
  });
  const mentions = lastLines(kubeletLog.value ?? "", 200).filter((line) => line.includes(pod.name));
  return [
    { title: `The state of ${podKey(pod)}, as the API last had it`, lines: states ?? [] },
    { title: `The log of ${podKey(pod)}`, lines: lastLines(podLog.value ?? "", 20) },
    { title: "What the kubelet says of it", lines: mentions.slice(-5) },
  ].filter(({ lines }) => lines.length > 0);
}

function readinessOf(
  context: StepContext,
  pod: DeclaredPod,
  containers: readonly StaticContainer[],
  { needsApi, mayBeUnready, restartedSince }: Expectation,
): string | undefined {
  if (mayBeUnready) return undefined;
  if (context.cluster.problem) return needsApi ? "the API to answer" : undefined;
  const mirror = mirrorOf(context, pod);
  const isCurrent =
    mirror &&
    containers.some(({ podHash }) => podHash === configHash(mirror)) &&
    startsOf(mirror) !== restartedSince?.starts;
  if (!isCurrent) return `the kubelet to report ${podKey(pod)} to the API`;
  const allReady = isServing(mirror) && mirror.status.containerStatuses?.every(({ ready }) => ready);
  return allReady ? undefined : `${podKey(pod)} to be ready`;
}

function missingFrom(containers: readonly StaticContainer[], pod: DeclaredPod): string[] {
  return pod.containers.filter((name) => !containers.some((container) => container.name === name));
}

function startsOf({ status }: Pod): string {
  return String(
    status.containerStatuses?.map(({ restartCount, state }) => `${restartCount}@${state?.running?.startedAt}`),
  );
}
