import { MANIFESTS_DIR } from "../../host/facts.js";
import type { HostReader, StaticContainer } from "../../host/types.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { podTrouble } from "../../kube/node-health.js";
import { configHash, isServing } from "../../kube/objects.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { documentIn, mapsAt, textAt } from "../../kube/yaml.js";
import { answers } from "../../survey/answering.js";
import { COMPONENTS } from "../../survey/components.js";
import type { Member } from "../../survey/types.js";
import { attempt } from "../../util/reading.js";

/**
 * A kubelet deletes a static pod's mirror pod, and then makes the new one. If its API server restarts just then, either can
 * fail, and is tried again only after a minute or so, though the pod runs. So where the mirror pod is missing or is the
 * old pod's, the host is asked.
 */

interface Place {
  cluster: LiveCluster;
  member: Member;
  host: HostReader;
}

function isNamed(key: string, { nodeName }: Member, namespace: string, name: string): boolean {
  return `${namespace}/${name}-${nodeName}` === key;
}

/** The running containers of the pod whose mirror pod is `key`. */
export function containersOf(key: string, member: Member, all: readonly StaticContainer[]): StaticContainer[] {
  return all.filter(({ namespace, pod }) => isNamed(key, member, namespace, pod));
}

/**
 * Undefined while the old pod runs. Of a pod with a readiness probe only the kubelet can tell, unless it is one of the
 * control plane's.
 */
async function isUpOnHost(
  { member, host }: Place,
  key: string,
  oldHash: string | undefined,
): Promise<boolean | undefined> {
  const [containers, files] = await Promise.all([host.staticContainers(), host.readFolder(MANIFESTS_DIR)]);
  const running = containersOf(key, member, containers);
  if (running.some(({ podHash }) => podHash === oldHash)) return undefined;
  const manifest = files
    .map(({ content }) => documentIn(content))
    .find((pod) =>
      isNamed(key, member, textAt(pod, "metadata", "namespace") ?? "default", textAt(pod, "metadata", "name") ?? ""),
    );
  const declared = mapsAt(manifest, "spec", "containers");
  if (declared.length === 0 || !declared.every(({ name }) => running.some((it) => it.name === name))) return false;
  const component = COMPONENTS.find((name) => isNamed(key, member, SYSTEM_NAMESPACE, name));
  if (!component) return declared.every(({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe);
  return answers(host, member, component, component === "etcd" ? await host.etcdHealth() : undefined);
}

/** `keys` name mirror pods, and `replaced` has the hashes of the pods whose successors are awaited. */
export async function awaitedStaticPods(
  place: Place,
  keys: readonly string[],
  replaced: Readonly<Record<string, string>> = {},
): Promise<string | undefined> {
  for (const key of keys) {
    const pod = place.cluster.pod(key);
    const isBehind = !pod || (key in replaced && configHash(pod) === replaced[key]);
    const onHost = isBehind ? await attempt(() => isUpOnHost(place, key, replaced[key])) : undefined;
    const isUp = onHost?.error === undefined && (onHost?.value ?? (pod !== undefined && isServing(pod)));
    if (!isUp) return `static pod ${key} (${podTrouble(pod)})`;
  }
  return undefined;
}
