import {
  hasControlPlaneRole,
  hasFinished,
  isMirror,
  isReady,
  isTerminating,
  keyOf,
  kubeletVersionOf,
  lacksNetworkPlugin,
} from "../../../kube/objects.js";
import type { ClusterSnapshot } from "../../../kube/snapshot.js";
import type { Pod } from "../../../kube/types.js";
import { groupBy } from "../../../util/collections.js";
import { imageVersion } from "../../../util/version.js";
import { OPERATOR_KINDS } from "../api/routes.js";
import { ownerKey, revisionOf } from "../cluster/indexes.js";
import { attachVolumes, startSoon, stopSoon } from "../cluster/pods.js";
import { ownerKeyOf, tableFor, templateHash } from "../cluster/workloads.js";
import { manifestPath } from "../machine/files.js";
import { COMPONENTS } from "../machine/manifests.js";
import { writeYaml } from "../memo.js";
import type { Model } from "../model.js";
import type { HostSpec } from "../spec.js";

type Objects = Partial<ClusterSnapshot>;

function staticName({ metadata, spec }: Pod): string {
  return metadata.name.slice(0, -`-${spec.nodeName}`.length);
}

/** A host for every copied Node, after those given. What is given wins over what the Node shows. */
export function hostsFor({ nodes = [], pods = [] }: Objects, given: HostSpec[]): HostSpec[] {
  const mirrors = groupBy(pods.filter(isMirror), (pod) => pod.spec.nodeName);
  const hosts = new Map(given.map((host) => [host.nodeName ?? host.name, host]));
  for (const node of nodes) {
    const nodeName = node.metadata.name;
    const own = mirrors.get(nodeName) ?? [];
    const apiServer = own.find((pod) => staticName(pod) === "kube-apiserver");
    const files = own
      .filter((pod) => !COMPONENTS.some((name) => name === staticName(pod)))
      .map((pod) => {
        const metadata = { name: staticName(pod), namespace: pod.metadata.namespace, labels: pod.metadata.labels };
        return [
          manifestPath(metadata.name),
          writeYaml({ apiVersion: "v1", kind: "Pod", metadata, spec: { ...pod.spec, nodeName: undefined } }),
        ];
      });
    const host = hosts.get(nodeName);
    hosts.set(nodeName, {
      name: nodeName,
      nodeName,
      role: apiServer || hasControlPlaneRole(node) ? "control-plane" : "worker",
      version: kubeletVersionOf(node),
      controlPlaneVersion: imageVersion(apiServer?.spec.containers[0]?.image),
      dead: !isReady(node) && !lacksNetworkPlugin(node),
      ...Object.fromEntries(Object.entries(host ?? {}).filter(([, value]) => value !== undefined)),
      files: { ...Object.fromEntries(files), ...host?.files },
    });
  }
  return [...hosts.values()];
}

export function copyObjects(model: Model, objects: Objects): void {
  const { tables, state } = model;
  for (const claim of objects.claims ?? []) tables.claims.put(claim);
  for (const volume of objects.volumes ?? []) tables.volumes.put(volume);
  for (const job of objects.jobs ?? []) tables.jobs.put(job);
  for (const service of objects.services ?? []) tables.services.put(service);
  for (const budget of objects.budgets ?? []) tables.budgets.put(budget);
  for (const hook of objects.webhooks ?? [])
    tables[hook.kind?.startsWith("Mutating") ? "mutatingWebhooks" : "validatingWebhooks"].put(hook);
  const operators = objects.operators && "value" in objects.operators ? objects.operators.value : undefined;
  for (const kind of OPERATOR_KINDS) {
    for (const resource of operators?.[kind] ?? []) tables[kind].put(resource);
    if (operators?.[kind].length || (kind === "longhornVolumes" && operators?.longhornSettings.length))
      state.installed.push(kind);
  }

  const families = groupBy(
    (objects.pods ?? []).filter((pod) => !isMirror(pod)),
    ownerKey,
  );
  for (const [owner, pods] of families) copyPods(model, owner, pods);
  const { coreDns, kubeProxy } = objects.addons ?? {};
  const addons = [coreDns && { ...coreDns, kind: "Deployment" }, kubeProxy && { ...kubeProxy, kind: "DaemonSet" }];
  for (const workload of [...(objects.workloads ?? []), ...addons.filter((addon) => addon !== undefined)]) {
    const owner = ownerKeyOf(workload);
    const pod = families.get(owner)?.find((it) => !hasFinished(it) && !isTerminating(it));
    tableFor(model, workload.kind)?.put(workload);
    state.revisions[owner] = pod ? revisionOf(pod) : templateHash(workload);
    if (workload.kind !== "StatefulSet" || !pod) continue;
    const isOwn = (name: string, claim: string | undefined): boolean => claim === `${name}-${pod.metadata.name}`;
    state.claimTemplates[owner] = (pod.spec.volumes ?? []).flatMap((it) =>
      isOwn(it.name, it.persistentVolumeClaim?.claimName) ? it.name : [],
    );
  }
}

/** What was unhealthy stays so: a lone pod until it is replaced, and a wholly unhealthy workload for good. */
function copyPods(model: Model, owner: string, pods: Pod[]): void {
  const isOnLiveNode = (pod: Pod): boolean => model.machineOf(pod.spec.nodeName)?.power === "on";
  const isSick = (pod: Pod): boolean => isOnLiveNode(pod) && !isReady(pod) && !hasFinished(pod) && !isTerminating(pod);
  const isStarting = (pod: Pod): boolean =>
    pod.status.containerStatuses?.some(({ state }) => state?.waiting?.reason === "ContainerCreating") === true;
  if (pods.every((pod) => isSick(pod) && !isStarting(pod))) model.state.behaviours[owner] = { neverReady: true };
  for (const original of pods) {
    const pod = model.tables.pods.put(original);
    attachVolumes(model, pod);
    if (isTerminating(pod)) stopSoon(model, pod);
    else if (isSick(pod) && isStarting(pod)) startSoon(model, pod);
    else if (isSick(pod)) model.state.behaviours[pod.metadata.uid ?? keyOf(pod)] = { neverReady: true };
  }
}
