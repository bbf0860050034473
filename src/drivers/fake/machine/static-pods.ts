import type { Pod } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { memoize } from "../../../util/memoize.js";
import { imageVersion, seriesOf } from "../../../util/version.js";
import { reportsLocally } from "../cluster/connections.js";
import { refreshControlPlane } from "../cluster/control-plane.js";
import { hasBrokenImage } from "../cluster/pods.js";
import { digest } from "../memo.js";
import type { Model } from "../model.js";
import type { Machine, StaticPod } from "../state.js";
import { manifestsOf } from "./files.js";
import { CERTIFICATES_OF } from "./manifests.js";
import { containerRefusal } from "./programs.js";
import { adoptRestoredData, isRestorePod, runRestoreTool } from "./restore.js";
import { stallClients } from "./stall.js";

const ETCD = "kube-system/etcd";
const API_SERVER = "kube-system/kube-apiserver";
/** An API server waits this long for the watches that are open. */
const LINGER_MS = 60 * SECOND;
const PUT_OFF_MS = 10 * SECOND;
const RESYNC_MS = 75 * SECOND;

const START_SECONDS = new Map([
  ["etcd", 12],
  ["kube-apiserver", 18],
  ["kube-controller-manager", 10],
  ["kube-scheduler", 10],
]);

/** Undefined for a file that a kubelet would refuse. */
export function parseManifest(content: string): Pod | undefined {
  const pod = documentIn(content) as Partial<Pod> | undefined;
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
    if (machine.lateMirror === pod.name && old?.content === pod.content && old.hash !== pod.hash) {
      pod.unmirroredUntil = model.now + RESYNC_MS;
      model.later(RESYNC_MS, { type: "publish-mirrors", subject: machine.name });
    }
    if (machine.putOff?.name === pod.name && model.now < machine.putOff.until) {
      pod.isWaiting = true;
      continue;
    }
    const isRestart = old?.hash === pod.hash && !old.isWaiting;
    if (isRestart) pod.restarts = old.restarts + 1;
    if (!startContainer(model, machine, pod)) continue;
    if (old?.isWaiting && reportsLocally(machine) && (key === ETCD || key === API_SERVER)) {
      pod.unreportedUntil = model.now + RESYNC_MS;
      model.later(RESYNC_MS, { type: "publish-mirrors", subject: machine.name });
    }
    let ms = (START_SECONDS.get(pod.name) ?? 5) * SECOND;
    const isApiStaying = machine.staticPods[API_SERVER]?.hash === wanted.get(API_SERVER)?.hash;
    if (key === ETCD && !isRestart && isApiStaying) ms += stallClients(model, machine, ms);
    model.later(ms, { type: "static-pod-ready", subject: machine.name, token: pod.containerId });
  }
  staticPodsChanged(model, machine);
}

export function putOffStart(model: Model, machine: Machine, name: string, ms = PUT_OFF_MS): void {
  machine.putOff = { name, until: model.now + ms };
  model.later(ms, { type: "sync-static-pods", subject: machine.name });
}

/** A kubelet that stops while it makes a pod's sandbox leaves that name taken, until its successor collects garbage. */
export function abandonSandbox(model: Model, machine: Machine): void {
  const [, starting] = [...wantedStaticPods(machine)].find(([key]) => !machine.staticPods[key]) ?? [];
  if (starting) putOffStart(model, machine, starting.name, 60 * SECOND);
}

export function startContainer(model: Model, machine: Machine, pod: StaticPod): boolean {
  const containers = parseManifest(pod.content)?.spec.containers ?? [];
  if (hasBrokenImage(containers) || containers.some((container) => containerRefusal(container))) return false;
  pod.containerId = digest(model.uniqueId(), 56);
  pod.certificateExpires = machine.certificates[CERTIFICATES_OF.get(pod.name)?.[0] ?? ""];
  return true;
}

export function staticPodReady(model: Model, machine: Machine, containerId: string | undefined): void {
  const pod = Object.values(machine.staticPods).find((it) => it.containerId === containerId);
  if (!pod || pod.lingering === containerId) return;
  // The kubelet's probes have no credentials.
  if (pod.name === "kube-apiserver" && pod.content.includes("--anonymous-auth=false")) return;
  pod.ready = true;
  if (pod.name === "etcd") adoptRestoredData(model, machine);
  if (isRestorePod(pod)) runRestoreTool(model, machine, pod);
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
