import { MANIFESTS_DIR } from "../../host/facts.js";
import type { HostReader } from "../../host/types.js";
import type { LiveCluster } from "../../kube/live-cluster.js";
import { podTrouble } from "../../kube/node-health.js";
import { isServing } from "../../kube/objects.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { documentIn, mapsAt, textAt } from "../../kube/yaml.js";
import { answers } from "../../survey/answering.js";
import { COMPONENTS } from "../../survey/components.js";
import type { Member } from "../../survey/types.js";
import { attempt } from "../../util/reading.js";

/**
 * A kubelet deletes a static pod's mirror pod before it makes the new one. If its API server restarts just then, it tries
 * again only after a minute or more, though the pod runs. So where there is no mirror pod, the host is asked.
 */

interface Place {
  cluster: LiveCluster;
  member: Member;
  host: HostReader;
}

/** Of a pod with a readiness probe only the kubelet can tell, unless it is one of the control plane's. */
async function isUpOnHost({ member, host }: Place, key: string, staleHash: string | undefined): Promise<boolean> {
  const isIt = (namespace: string, name: string): boolean => `${namespace}/${name}-${member.nodeName}` === key;
  const [containers, files] = await Promise.all([host.staticContainers(), host.readFolder(MANIFESTS_DIR)]);
  const running = containers.filter(({ namespace, pod }) => isIt(namespace, pod));
  const manifest = files
    .map(({ content }) => documentIn(content))
    .find((pod) => isIt(textAt(pod, "metadata", "namespace") ?? "default", textAt(pod, "metadata", "name") ?? ""));
  const declared = mapsAt(manifest, "spec", "containers");
  if (running.some(({ podHash }) => podHash === staleHash)) return false;
  if (declared.length === 0 || !declared.every(({ name }) => running.some((it) => it.name === name))) return false;
  const component = COMPONENTS.find((name) => isIt(SYSTEM_NAMESPACE, name));
  if (!component) return declared.every(({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe);
  return answers(host, member, component, component === "etcd" ? await host.etcdHealth() : undefined);
}

/** `keys` name mirror pods. A pod that still has the hash which `replaced` gives for it is not the one awaited. */
export async function awaitedStaticPods(
  place: Place,
  keys: readonly string[],
  replaced: Readonly<Record<string, string>> = {},
): Promise<string | undefined> {
  for (const key of keys) {
    const pod = place.cluster.pod(key);
    const isUp = pod ? isServing(pod) : (await attempt(() => isUpOnHost(place, key, replaced[key]))).value;
    if (!isUp) return `static pod ${key} (${podTrouble(pod)})`;
  }
  return undefined;
}
