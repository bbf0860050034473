import { configHash, isMirror, isReady, keyOf } from "../../../kube/objects.js";
import type { Pod } from "../../../kube/types.js";
import { SECOND } from "../../../util/duration.js";
import { reportsLocally } from "../cluster/connections.js";
import { servesApi } from "../cluster/control-plane.js";
import { hasBrokenImage, statusAt } from "../cluster/pods.js";
import type { Model } from "../model.js";
import type { Machine, StaticPod } from "../state.js";
import { parseManifest } from "./static-pods.js";

const UNPROBED_MS = { from: 3 * SECOND, until: 9 * SECOND };

/** Any change to a mirror pod makes its kubelet sync the static pod again. */
export function mirrorChanged(model: Model, { metadata, spec }: Pod): void {
  const machine = model.machineOf(spec.nodeName);
  const pod = machine?.staticPods[keyOf({ metadata }).slice(0, -`-${spec.nodeName}`.length)];
  if (!machine || !pod || (reportsLocally(machine) && !servesApi(model, machine))) return;
  if (machine.putOff?.name === pod.name) machine.putOff = undefined;
  pod.unreportedUntil = undefined;
  model.once(SECOND / 2, "sync-static-pods", machine.name);
}

export function isUnreported(model: Model, pod: StaticPod | undefined): boolean {
  return model.now < (pod?.unreportedUntil ?? 0);
}

/** A restarted kubelet leaves its pods reading ready at first, then takes that back until it has probed them. */
export function probeAfresh(model: Model, machine: Machine): void {
  machine.unprobed = { from: model.now + UNPROBED_MS.from, until: model.now + UNPROBED_MS.until };
  for (const ms of Object.values(UNPROBED_MS)) model.later(ms, { type: "publish-mirrors", subject: machine.name });
}

export function publishMirrors(model: Model, machine: Machine): void {
  if (machine.kubelet.running && machine.kubelet.stoppedAt === undefined) writeMirrors(model, machine);
}

export function writeMirrors(model: Model, machine: Machine): void {
  const { pods } = model.tables;
  const mirrors = Object.values(machine.staticPods)
    .filter(({ unmirroredUntil = 0 }) => model.now >= unmirroredUntil)
    .map((pod) => mirrorOf(model, machine, pod));
  for (const old of model.index.podsOn(machine.nodeName).filter(isMirror)) {
    const isLate =
      old.metadata.name === `${machine.lateMirror}-${machine.nodeName}` &&
      !mirrors.some((it) => keyOf(it) === keyOf(old));
    if (isLate && machine.keepsOldMirror) continue;
    if (!mirrors.some((mirror) => configHash(mirror) === configHash(old))) pods.remove(keyOf(old));
  }
  const stateOf = (pod: Pod): string =>
    `${pod.status.phase} ${isReady(pod)} ${pod.status.containerStatuses?.[0]?.restartCount}`;
  for (const mirror of mirrors) {
    const old = pods.get(keyOf(mirror));
    if (!old || stateOf(old) !== stateOf(mirror)) pods.put(mirror);
  }
}

function mirrorOf(model: Model, { nodeName, unprobed }: Machine, pod: StaticPod): Pod {
  const { name, namespace, hash, content, ready, restarts } = pod;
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
    status: statusAt(isUnreported(model, pod) ? "creating" : stage, spec.containers, model.timestamp(), restarts),
  };
}
