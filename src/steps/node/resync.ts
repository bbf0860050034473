import type { StaticContainer } from "../../host/types.js";
import { configHash } from "../../kube/objects.js";
import { Collection, objectPath, SYSTEM_NAMESPACE } from "../../kube/paths.js";
import type { Pod } from "../../kube/types.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Component, Member } from "../../survey/types.js";
import { sleep } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import type { StepContext } from "../context.js";
import { componentsOn, mirrorKey } from "../gates/control-plane.js";

/**
 * A kubelet that finds a static pod's predecessor still stopping looks again only 10 to 15 s later, and one that could
 * not replace the mirror pod tries again after 60 to 90 s. Any change to the mirror pod's annotations makes it look at
 * once. It still decides for itself.
 */

export const RESYNC_ANNOTATION = "kuberoll.io/nudge";
const POLL_MS = SECOND / 2;
const LONGEST_GAP_MS = 3 * SECOND;
const SERVING: readonly Component[] = ["etcd", "kube-apiserver"];

async function resync({ run }: StepContext, { metadata }: Pod): Promise<void> {
  const path = objectPath(Collection.pods, metadata);
  for (const value of [run.id, null]) {
    const body = { metadata: { annotations: { [RESYNC_ANNOTATION]: value } } };
    await attempt(() => run.directApi.send({ method: "PATCH", path, body }));
  }
}

function containersOf(containers: StaticContainer[], component: Component): StaticContainer[] {
  return containers.filter(({ namespace, pod }) => namespace === SYSTEM_NAMESPACE && pod === component);
}

function isBehind(mirror: Pod, running: StaticContainer[]): boolean {
  return mirror.status.phase === "Pending" || !running.some(({ podHash }) => podHash === configHash(mirror));
}

/** With fewer than three control planes a request could only hang while one of them is not serving. */
function mayHang({ survey }: StepContext, member: Member, containers: StaticContainer[]): boolean {
  const isDown = (name: Component): boolean => SERVING.includes(name) && containersOf(containers, name).length === 0;
  return controlPlanesOf(survey).length < 3 && componentsOn(member).some(isDown);
}

async function keepResyncing(context: StepContext, member: Member, over: AbortSignal): Promise<void> {
  const { cluster, clock, run } = context;
  const host = run.directHost(member.name);
  const behind = new Map<Component, { since: number; due: number }>();
  for (await sleep(clock, POLL_MS, over); !over.aborted; await sleep(clock, POLL_MS, over)) {
    if (cluster.problem !== undefined) continue;
    const { value: containers } = await attempt(() => host.staticContainers());
    if (!containers || mayHang(context, member, containers)) continue;
    for (const component of componentsOn(member)) {
      const mirror = cluster.pod(mirrorKey(component, member));
      if (!mirror || !isBehind(mirror, containersOf(containers, component))) {
        behind.delete(component);
        continue;
      }
      const now = clock.now();
      const { since, due } = behind.get(component) ?? { since: now, due: now };
      if (now < due || over.aborted) continue;
      behind.set(component, { since, due: now + Math.min((now - since) / 4, LONGEST_GAP_MS) });
      await resync(context, mirror);
    }
  }
}

/** Hastens the components that are replaced during `work`. Nothing depends on it, so a request that fails is dropped. */
export async function withResyncs<T>(context: StepContext, work: () => Promise<T>): Promise<T> {
  const { member, settings } = context;
  if (!member?.isControlPlane || !settings.resync) return work();
  const over = new AbortController();
  const resyncing = keepResyncing(context, member, over.signal);
  try {
    return await work();
  } finally {
    over.abort();
    await resyncing;
  }
}
