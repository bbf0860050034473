import { componentsOn, mirrorKey } from "../gates/control-plane.js";
import { Collection, objectPath, SYSTEM_NAMESPACE } from "../kube/paths.js";
import type { Pod } from "../kube/types.js";
import { controlPlanesOf } from "../survey/members.js";
import type { Component, Member } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import type { StepContext } from "./step.js";

/**
 * A kubelet that finds a static pod's predecessor still stopping looks again only 10 to 15 s later, and the component is
 * down meanwhile. Any change to the mirror pod's annotations makes it look at once; it still decides for itself.
 */

type Context = StepContext<unknown>;

export const NUDGE = "kuberoll.io/nudge";
const POLL_MS = SECOND / 2;
/** By then the kubelet would have looked by itself, so something else is the matter. */
const USEFUL_MS = 15 * SECOND;

async function nudge({ run }: Context, { metadata }: Pod): Promise<void> {
  const path = objectPath(Collection.pods, metadata);
  for (const value of [run.id, null])
    await attempt(() =>
      run.directApi.send({ method: "PATCH", path, body: { metadata: { annotations: { [NUDGE]: value } } } }),
    );
}

/** With fewer than three control planes, the API may be away with these two, and a request would only hang. */
function reachableComponents({ survey }: Context, member: Member): Component[] {
  const isApiSpared = controlPlanesOf(survey).length >= 3;
  return componentsOn(member).filter((name) => isApiSpared || (name !== "etcd" && name !== "kube-apiserver"));
}

async function keepNudging(context: Context, member: Member, over: AbortSignal): Promise<void> {
  const { cluster, clock, run } = context;
  const host = run.directHost(member.name);
  const components = reachableComponents(context, member);
  const downSince = new Map<Component, number>();
  for (await sleep(clock, POLL_MS, over); !over.aborted; await sleep(clock, POLL_MS, over)) {
    if (cluster.problem !== undefined) continue;
    const { value: containers } = await attempt(() => host.staticContainers());
    if (!containers) continue;
    for (const component of components) {
      if (containers.some(({ namespace, pod }) => namespace === SYSTEM_NAMESPACE && pod === component)) {
        downSince.delete(component);
        continue;
      }
      const since = downSince.get(component) ?? clock.now();
      downSince.set(component, since);
      const mirror = cluster.pod(mirrorKey(component, member));
      if (mirror && clock.now() - since < USEFUL_MS) await nudge(context, mirror);
    }
  }
}

/** Hastens the components that `work` replaces. Nothing depends on it, so a nudge that fails is dropped. */
export async function withNudges<T>(context: Context, work: () => Promise<T>): Promise<T> {
  const { member, settings } = context;
  if (!member?.isControlPlane || !settings.nudge) return work();
  const over = new AbortController();
  const nudging = keepNudging(context, member, over.signal);
  try {
    return await work();
  } finally {
    over.abort();
    await nudging;
  }
}
