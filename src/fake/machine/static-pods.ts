import { configHash, isMirror, isReady, keyOf } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { SECOND } from "../../util/duration.js";
import { memoize } from "../../util/memoize.js";
import { imageVersion, seriesOf } from "../../util/version.js";
import { refreshControlPlane } from "../cluster/control-plane.js";
import { hasBrokenImage, statusAt } from "../cluster/pods.js";
import { digest, readYaml } from "../memo.js";
import type { Model } from "../model.js";
import type { Machine, StaticPod } from "../state.js";
import { manifestsOf } from "./files.js";
import { CERTIFICATES_OF } from "./manifests.js";
import { stallClients } from "./stall.js";

const ETCD = "kube-system/etcd";
const API_SERVER = "kube-system/kube-apiserver";
/** An API server waits this long for the watches that are open. */
const LINGER_MS = 60 * SECOND;
const PUT_OFF_MS = 10 * SECOND;
const UNPROBED_MS = { from: 3 * SECOND, until: 9 * SECOND };

const START_SECONDS = new Map([
  ["etcd", 12],
  ["kube-apiserver", 18],
  ["kube-controller-manager", 10],
  ["kube-scheduler", 10],
]);

/** Undefined for a file that a kubelet would refuse. */
export function parseManifest(content: string): Pod | undefined {
  const pod = readYaml(content) as Partial<Pod> | undefined;
  const containers = pod?.spec?.containers;
  const hasContainers =
    Array.isArray(containers) && containers.length > 0 && containers.every((it) => typeof it?.image === "string");
  return pod?.kind === "Pod" && typeof pod.metadata?.name === "string" && hasContainers ? (pod as Pod) : undefined;
}

export const versionIn = memoize((content) => imageVersion(parseManifest(content)?.spec.containers[0]?.image));

/** The hash covers the kubelet's minor, which is why a new minor restarts pods whose manifests have not changed. */
export function wantedStaticPods(machine: Machine): Map<string, StaticPod> {
  const wanted = new Map<string, StaticPod>();
  // Of two files with one pod, the later wins: that is how `x.yaml.bak` shadows `x.yaml`.
  for (const { path, content } of manifestsOf(machine)) {
    const pod = parseManifest(content);
    if (!pod) continue;
    const { name, namespace = "default" } = pod.metadata;
    const hash = digest(JSON.stringify([pod, path, machine.nodeName, seriesOf(machine.kubelet.running ?? "")]));
    wanted.set(`${namespace}/${name}`, { name, namespace, hash, content, containerId: "", ready: false, restarts: 0 });
  }
  return wanted;
}

export function syncStaticPods(model: Model, machine: Machine): void {
  if (!machine.kubelet.running) return;
  const wanted = wantedStaticPods(machine);
  for (const key of Object.keys(machine.staticPods)) if (!wanted.has(key)) delete machine.staticPods[key];
  for (const [key, pod] of wanted) {
    const old = machine.staticPods[key];
    if (old?.hash === pod.hash && old.containerId) {
      old.content = pod.content;
      continue;
    }
    machine.staticPods[key] = pod;
    if (machine.putOff?.name === pod.name && model.now < machine.putOff.until) {
      pod.isWaiting = true;
      continue;
    }
    const isRestart = old?.hash === pod.hash && !old.isWaiting;
    if (isRestart) pod.restarts = old.restarts + 1;
    if (!startContainer(model, machine, pod)) continue;
    let ms = (START_SECONDS.get(pod.name) ?? 5) * SECOND;
    const isApiStaying = machine.staticPods[API_SERVER]?.hash === wanted.get(API_SERVER)?.hash;
    if (key === ETCD && !isRestart && isApiStaying) ms += stallClients(model, machine, ms);
    model.later(ms, { type: "static-pod-ready", subject: machine.name, token: pod.containerId });
  }
  staticPodsChanged(model, machine);
}

export function putOffStart(model: Model, machine: Machine, name: string): void {
  machine.putOff = { name, until: model.now + PUT_OFF_MS };
  model.later(PUT_OFF_MS, { type: "sync-static-pods", subject: machine.name });
}

/** Any change to a mirror pod makes its kubelet look at the static pod again. */
export function mirrorChanged(model: Model, { metadata, spec }: Pod): void {
  const machine = model.machineOf(spec.nodeName);
  if (!machine || metadata.name !== `${machine.putOff?.name}-${machine.nodeName}`) return;
  machine.putOff = undefined;
  model.once(SECOND / 2, "sync-static-pods", machine.name);
}

/** A restarted kubelet leaves its pods reading ready at first, then takes that back until it has probed them. */
export function probeAfresh(model: Model, machine: Machine): void {
  machine.unprobed = { from: model.now + UNPROBED_MS.from, until: model.now + UNPROBED_MS.until };
  for (const ms of Object.values(UNPROBED_MS)) model.later(ms, { type: "publish-mirrors", subject: machine.name });
}

export function startContainer(model: Model, machine: Machine, pod: StaticPod): boolean {
  if (hasBrokenImage(parseManifest(pod.content)?.spec.containers ?? [])) return false;
  pod.containerId = digest(model.uniqueId(), 56);
  pod.certificateExpires = machine.certificates[CERTIFICATES_OF.get(pod.name)?.[0] ?? ""];
  return true;
}

export function staticPodReady(model: Model, machine: Machine, containerId: string | undefined): void {
  const pod = Object.values(machine.staticPods).find((it) => it.containerId === containerId);
  if (!pod || pod.lingering === containerId) return;
  pod.ready = true;
  staticPodsChanged(model, machine);
}

export function stopStaticPods(model: Model, machine: Machine, pods: StaticPod[]): void {
  for (const pod of pods) Object.assign(pod, { ready: false, containerId: "" });
  model.once(2 * SECOND, "sync-static-pods", machine.name);
  staticPodsChanged(model, machine);
}

export function podsWith(machine: Machine, id: string): StaticPod[] {
  return Object.values(machine.staticPods).filter(({ containerId }) => containerId && id.startsWith(containerId));
}

/** SIGTERM ends a container at once, but for an API server's first. */
export function signalStaticPod(model: Model, machine: Machine, pod: StaticPod): void {
  if (pod.name !== "kube-apiserver" || pod.lingering === pod.containerId) {
    stopStaticPods(model, machine, [pod]);
    return;
  }
  Object.assign(pod, { ready: false, lingering: pod.containerId });
  model.later(LINGER_MS, { type: "container-ends", subject: machine.name, token: pod.containerId });
  staticPodsChanged(model, machine);
}

export function containerEnds(model: Model, machine: Machine, containerId: string | undefined): void {
  const pod = Object.values(machine.staticPods).find((it) => it.containerId === containerId);
  if (pod) stopStaticPods(model, machine, [pod]);
}

function staticPodsChanged(model: Model, machine: Machine): void {
  if (machine.role === "control-plane") refreshControlPlane(model);
  model.once(SECOND / 2, "publish-mirrors", machine.name);
}

export function publishMirrors(model: Model, machine: Machine): void {
  if (machine.kubelet.running && machine.kubelet.stoppedAt === undefined) writeMirrors(model, machine);
}

export function writeMirrors(model: Model, machine: Machine): void {
  const { pods } = model.tables;
  const mirrors = Object.values(machine.staticPods).map((pod) => mirrorOf(model, machine, pod));
  for (const old of model.index.podsOn(machine.nodeName).filter(isMirror)) {
    if (!mirrors.some((mirror) => configHash(mirror) === configHash(old))) pods.remove(keyOf(old));
  }
  const restartsOf = (pod: Pod): number | undefined => pod.status.containerStatuses?.[0]?.restartCount;
  for (const mirror of mirrors) {
    const old = pods.get(keyOf(mirror));
    if (!old || isReady(old) !== isReady(mirror) || restartsOf(old) !== restartsOf(mirror)) pods.put(mirror);
  }
}

function mirrorOf(
  model: Model,
  { nodeName, unprobed }: Machine,
  { name, namespace, hash, content, ready, restarts }: StaticPod,
): Pod {
  const { metadata, spec } = parseManifest(content) as Pod;
  const annotations = {
    ...metadata.annotations,
    "kubernetes.io/config.hash": hash,
    "kubernetes.io/config.mirror": hash,
  };
  const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: nodeName, controller: true }];
  const isProbed = !unprobed || model.now < unprobed.from || model.now >= unprobed.until;
  const stage = ready && isProbed ? "ready" : hasBrokenImage(spec.containers) ? "no-image" : "unready";
  return {
    kind: "Pod",
    metadata: { name: `${name}-${nodeName}`, namespace, labels: metadata.labels, annotations, ownerReferences },
    spec: { ...spec, nodeName },
    status: statusAt(stage, spec.containers, model.timestamp(), restarts),
  };
}
