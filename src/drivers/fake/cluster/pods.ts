import { cachedNames } from "../../../kube/images.js";
import {
  controllerOf,
  hasFinished,
  isDaemon,
  isReady,
  isServing,
  isTerminating,
  isTestPod,
  keyOf,
  runsToCompletion,
} from "../../../kube/objects.js";
import type { Container, ContainerStatus, Pod } from "../../../kube/types.js";
import { type Doc, documentIn, mapAt } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { endOf, refusesProxySettings } from "../machine/programs.js";
import { type Model, timestampOf } from "../model.js";
import type { Behaviour, WorldEvent } from "../state.js";
import { ownerKey } from "./indexes.js";

const START_MS = 5 * SECOND;
const PAUSE_START_MS = SECOND;
const STOP_MS = 5 * SECOND;
const JOB_ENDS_MS = 60 * SECOND;
const DETACH_MS = 6 * SECOND;
const DEFAULT_GRACE_SECONDS = 30;

export function hasBrokenImage(containers: Container[]): boolean {
  return containers.some(({ image }) => image?.includes("broken"));
}

/** It runs nothing, so it starts at once and loses nothing when it is deleted. */
export function isPause({ spec }: Pod): boolean {
  return spec.containers.every(({ image }) => /\/pause[:@]/.test(image ?? ""));
}

export function gracePeriodOf(pod: Pod): number {
  return pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
}

function behaviourOf({ state: { behaviours } }: Model, pod: Pod): Behaviour {
  return behaviours[pod.metadata.uid ?? ""] ?? behaviours[ownerKey(pod)] ?? {};
}

const WAITING_REASONS = { creating: "ContainerCreating", "no-image": "ImagePullBackOff", crashing: "CrashLoopBackOff" };
export type Stage = "ready" | "unready" | keyof typeof WAITING_REASONS;

export function statusAt(stage: Stage, containers: Container[], time: string, restartCount = 0): Pod["status"] {
  const ready = stage === "ready";
  const state: ContainerStatus["state"] =
    ready || stage === "unready" ? { running: { startedAt: time } } : { waiting: { reason: WAITING_REASONS[stage] } };
  return {
    phase: stage === "creating" || stage === "no-image" ? "Pending" : "Running",
    conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: time }],
    containerStatuses: containers.map(({ name, image }) => ({ name, image, ready, restartCount, state })),
  };
}

export function setStage(model: Model, pod: Pod, stage: Stage, restarts = 0): Pod {
  const restartCount = (pod.status.containerStatuses?.[0]?.restartCount ?? 0) + restarts;
  return model.tables.pods.put({
    ...pod,
    status: statusAt(stage, pod.spec.containers, model.timestamp(), restartCount),
  });
}

function lacksImage({ tables }: Model, pod: Pod): boolean {
  const unpulled = pod.spec.containers.filter(({ imagePullPolicy }) => imagePullPolicy === "Never");
  const node = unpulled.length > 0 && !isPause(pod) ? tables.nodes.get(pod.spec.nodeName ?? "") : undefined;
  return node !== undefined && unpulled.some(({ image = "" }) => !cachedNames(node, image));
}

function proxySettings({ tables }: Model): Doc | undefined {
  return documentIn(tables.configMaps.get("kube-system/kube-proxy")?.data?.["config.conf"]);
}

/** Where a pod ends up once its kubelet has done what it can. */
export function finalStage(model: Model, pod: Pod): Stage {
  const hasNetwork = !model.state.noNetworkPlugin && !model.machineOf(pod.spec.nodeName)?.sickness;
  if (!hasNetwork && !pod.spec.hostNetwork) return "creating";
  if (hasBrokenImage(pod.spec.containers) || lacksImage(model, pod)) return "no-image";
  const proxy = isDaemon(pod) && pod.spec.containers.find(({ image }) => image?.includes("/kube-proxy:"));
  if (proxy && refusesProxySettings(proxy, proxySettings(model))) return "crashing";
  return behaviourOf(model, pod).neverReady ? "crashing" : "ready";
}

/** Stores a new pod. One that names its node starts there; the others wait for the scheduler. */
export function createPod(model: Model, pod: Omit<Pod, "status">): void {
  if (pod.spec.nodeName) bind(model, { ...pod, status: {} }, pod.spec.nodeName);
  else model.tables.pods.put({ ...pod, status: { phase: "Pending" } });
}

function bind(model: Model, pod: Pod, nodeName: string): void {
  const bound = setStage(model, { ...pod, spec: { ...pod.spec, nodeName } }, "creating");
  attachVolumes(model, bound);
  startSoon(model, bound);
}

export function schedulePending(model: Model): void {
  for (const pod of model.index.pods(model.placement.pending)) {
    if ((pod.spec.schedulerName ?? "default-scheduler") !== "default-scheduler") continue;
    const nodeName = model.placement.choose(pod);
    if (nodeName) bind(model, pod, nodeName);
    else if (!pod.status.conditions?.length) model.tables.pods.put({ ...pod, status: unschedulableStatus(model) });
  }
}

export function unschedulableStatus(model: Model): Pod["status"] {
  const message = `0/${model.tables.nodes.items.size} nodes are available.`;
  return {
    phase: "Pending",
    conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }],
  };
}

export function startSoon(model: Model, pod: Pod): void {
  const ms = behaviourOf(model, pod).startMs ?? (isPause(pod) || isTestPod(pod) ? PAUSE_START_MS : START_MS);
  model.later(ms, { type: "pod-starts", subject: keyOf(pod), token: pod.metadata.uid });
}

export function stopSoon(model: Model, pod: Pod): void {
  const grace = (pod.metadata.deletionGracePeriodSeconds ?? gracePeriodOf(pod)) * SECOND;
  const ms = Math.min(behaviourOf(model, pod).stopMs ?? STOP_MS, grace);
  model.later(ms, { type: "pod-stops", subject: keyOf(pod), token: pod.metadata.uid });
}

/** The event's pod, if it is still that pod and has a kubelet to act for it. A kubelet that returns catches up. */
function tendedPod(model: Model, { subject, token }: WorldEvent): Pod | undefined {
  const pod = model.tables.pods.get(subject);
  if (!pod || pod.metadata.uid !== token) return undefined;
  return model.machineOf(pod.spec.nodeName)?.kubelet.running ? pod : undefined;
}

/** For a pod whose programs all end as soon as they have read their settings. */
function statusAtEnd(model: Model, { spec }: Pod): Pod["status"] | undefined {
  const proxy = proxySettings(model);
  const containerStatuses: ContainerStatus[] = [];
  for (const container of spec.containers) {
    const { name, image = "" } = container;
    const end = endOf(container, image.includes("/kube-proxy:") ? mapAt(proxy, "featureGates") : {});
    if (!end) return undefined;
    const terminated = { reason: end.code === 0 ? "Completed" : "Error", exitCode: end.code, message: end.output };
    const isMissing = model.state.missingImages.some((part) => image.includes(part));
    const state = isMissing ? { waiting: { reason: "ImagePullBackOff" } } : { terminated };
    containerStatuses.push({ name, image, ready: false, state });
  }
  return { phase: containerStatuses.some(({ state }) => state?.waiting) ? "Pending" : "Failed", containerStatuses };
}

export function podStarts(model: Model, event: WorldEvent): void {
  const pod = tendedPod(model, event);
  if (!pod || isTerminating(pod) || isReady(pod) || hasFinished(pod)) return;
  const status = isTestPod(pod) && statusAtEnd(model, pod);
  if (status) return void model.tables.pods.put({ ...pod, status });
  const started = setStage(model, pod, finalStage(model, pod));
  if (isReady(started)) finishSoon(model, started);
}

/** Nobody knows when a copied Job will end, so one that is given no time ends a minute into its node's drain. */
export function finishSoon(model: Model, pod: Pod): void {
  const ends =
    runsToCompletion(pod) || (!controllerOf(pod) && /^(Never|OnFailure)$/.test(pod.spec.restartPolicy ?? ""));
  const isCordoned = ends && model.tables.nodes.get(pod.spec.nodeName ?? "")?.spec.unschedulable;
  const ms = behaviourOf(model, pod).runMs ?? (isCordoned ? JOB_ENDS_MS : undefined);
  if (ms !== undefined) model.later(ms, { type: "pod-finishes", subject: keyOf(pod), token: pod.metadata.uid });
}

export function podFinishes(model: Model, event: WorldEvent): void {
  const pod = tendedPod(model, event);
  if (!pod || !isServing(pod)) return;
  const state = { terminated: { reason: "Completed", exitCode: 0 } };
  const { conditions, containerStatuses } = statusAt("unready", pod.spec.containers, model.timestamp());
  const status = {
    phase: "Succeeded",
    conditions,
    containerStatuses: containerStatuses?.map((it) => ({ ...it, state })),
  };
  model.tables.pods.put({ ...pod, status });
  for (const { name } of attachmentsOf(model, pod)) model.later(DETACH_MS, { type: "detach-volume", subject: name });
}

export function podStops(model: Model, event: WorldEvent): void {
  const pod = tendedPod(model, event);
  if (!pod) return;
  if (pod.metadata.finalizers?.length) setStage(model, pod, "unready");
  else removePod(model, pod);
}

/** Begins a graceful deletion. */
export function terminate(model: Model, pod: Pod, graceSeconds = gracePeriodOf(pod)): void {
  const isInstant = !pod.spec.nodeName || hasFinished(pod) || graceSeconds === 0;
  if (isInstant && !pod.metadata.finalizers?.length) {
    removePod(model, pod);
  } else if (!isTerminating(pod)) {
    const deletionTimestamp = timestampOf(model.now + graceSeconds * SECOND);
    const metadata = { ...pod.metadata, deletionTimestamp, deletionGracePeriodSeconds: graceSeconds };
    stopSoon(model, model.tables.pods.put({ ...pod, metadata }));
  }
}

function removePod(model: Model, pod: Pod): void {
  model.tables.pods.remove(keyOf(pod));
  for (const { name } of attachmentsOf(model, pod)) model.later(DETACH_MS, { type: "detach-volume", subject: name });
}

function attachmentsOf({ tables }: Model, pod: Pod): { name: string; volume: string; driver: string }[] {
  return (pod.spec.volumes ?? []).flatMap(({ persistentVolumeClaim: source }) => {
    const volume = source && tables.claims.get(`${pod.metadata.namespace}/${source.claimName}`)?.spec.volumeName;
    const driver = volume && tables.volumes.get(volume)?.spec.csi?.driver;
    return volume && driver && pod.spec.nodeName
      ? [{ name: `csi-${volume}-${pod.spec.nodeName}`, volume, driver }]
      : [];
  });
}

export function attachVolumes(model: Model, pod: Pod): void {
  for (const { name, volume, driver } of attachmentsOf(model, pod)) {
    const spec = { attacher: driver, nodeName: pod.spec.nodeName ?? "", source: { persistentVolumeName: volume } };
    model.tables.attachments.put({ kind: "VolumeAttachment", metadata: { name }, spec, status: { attached: true } });
  }
}

export function detachVolume(model: Model, { subject }: WorldEvent): void {
  const pods = model.index.podsOn(model.tables.attachments.get(subject)?.spec.nodeName ?? "");
  const isInUse = pods.some(
    (pod) => !hasFinished(pod) && attachmentsOf(model, pod).some(({ name }) => name === subject),
  );
  if (!isInUse) model.tables.attachments.remove(subject);
}
