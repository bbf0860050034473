import { isDeepStrictEqual } from "node:util";
import { movesOnlyImage } from "../../../checks/drift/addons.js";
import { coreDnsForm } from "../../../checks/drift/coredns.js";
import { kubeProxyForm } from "../../../checks/drift/kube-proxy.js";
import { FIRST_MINOR_PATCHING_COREDNS, FIRST_MINOR_SKIPPING_ADDONS } from "../../../kube/addons.js";
import { applyStrategic } from "../../../kube/patches.js";
import { Collection, systemPath } from "../../../kube/paths.js";
import type { Pod } from "../../../kube/types.js";
import { type Doc, mapAt, mapsAt, textAt, withValue } from "../../../kube/yaml.js";
import { mainContainer } from "../../../survey/components.js";
import { runEntry } from "../../../survey/journal-entries.js";
import { type Environment, isProxyVariable, proxyVariables } from "../../../survey/proxy-variables.js";
import { imageVersion, isOlder, minorOf } from "../../../util/version.js";
import type { HostContext } from "../../context.js";
import { requireTarget } from "../../context.js";
import { addonOwners, hostRecord, ownKubeProxyPatch } from "./record.js";
import { COREDNS_PATH, converge, KUBE_PROXY_PATH, removeIfPresent, SAVED_ADDONS } from "./saved-addons.js";

export const KUBE_PROXY_VARIABLES = runEntry<Environment>("drift/kube-proxy-variables");
const RESTART_MARK = ["spec", "template", "metadata", "annotations", "kuberoll.io/restored-at-version"];

export function kubeProxyContainer(daemonSet: unknown): Doc | undefined {
  return mainContainer(mapAt(daemonSet, "spec", "template"), "kube-proxy");
}

function withContainer(daemonSet: Doc, change: (container: Doc) => Doc): Doc {
  const path = ["spec", "template", "spec", "containers"];
  const containers = mapsAt(daemonSet, ...path).map((one) => (one.name === "kube-proxy" ? change(one) : one));
  return withValue(daemonSet, path, containers);
}

/** Never goes back: a resumed run may pass through a version that kube-proxy has left behind. */
function atLeast(daemonSet: Doc, version: string | undefined): Doc {
  return withContainer(daemonSet, (container) => {
    const image = String(container.image);
    if (!version || !isOlder(imageVersion(image), version)) return container;
    return { ...container, image: image.replace(/(:[^:/@]+)?(@.*)?$/, `:v${version}`) };
  });
}

function withProxyVariables(daemonSet: Doc, variables: Environment): Doc {
  return withContainer(daemonSet, (container) => {
    if (isDeepStrictEqual(proxyVariables(container), variables)) return container;
    const others = mapsAt(container, "env").filter((variable) => !isProxyVariable(variable));
    return { ...container, env: [...others, ...Object.entries(variables).map(([name, value]) => ({ name, value }))] };
  });
}

/** kube-proxy must not be newer than any API server. */
async function everyApiServerIsAt({ api, survey }: HostContext, version: string): Promise<boolean> {
  const controlPlanes = survey.members.filter(({ isControlPlane }) => isControlPlane);
  const pods = await Promise.all(
    controlPlanes.map(({ nodeName }) => api.find<Pod>(systemPath(Collection.pods, `kube-apiserver-${nodeName}`))),
  );
  return pods.every((pod) => !isOlder(imageVersion(textAt(mainContainer(pod, "kube-apiserver"), "image")), version));
}

/**
 * Kubespray's kube-proxy keeps the version that kubeadm gave it. Pods that started with kubeadm's ConfigMap must
 * start again, and the mark sees to that even when nothing else in the DaemonSet differs.
 */
function restoredKubeProxy(saved: Doc, current: Doc): Doc {
  const versionOf = (daemonSet: Doc): string | undefined =>
    imageVersion(textAt(kubeProxyContainer(daemonSet), "image"));
  const version = versionOf(current);
  return version === versionOf(saved) ? saved : withValue(atLeast(saved, version), RESTART_MARK, version);
}

async function restoreSaved({ api, journal }: HostContext, movesKubeProxy: boolean): Promise<boolean> {
  let changed = false;
  for (const { path, content } of journal.get(SAVED_ADDONS) ?? []) {
    const wanted = (current: Doc): Doc =>
      content && movesKubeProxy && path === KUBE_PROXY_PATH
        ? restoredKubeProxy(content, current)
        : (content ?? current);
    if (await (content ? converge(api, path, wanted) : removeIfPresent(api, path))) changed = true;
  }
  return changed;
}

function patched(workload: Doc, patch: Doc | undefined, form: (workload: Doc) => Doc): Doc {
  const result = patch ? applyStrategic(workload, patch) : workload;
  return isDeepStrictEqual(form(result), form(workload)) ? workload : result;
}

/** Whether it falls to kuberoll, and not to kubeadm, to roll out the new kube-proxy. */
export async function upgradesKubeProxy(context: HostContext): Promise<boolean> {
  return movesOnlyImage((await addonOwners(context)).kubeProxy) || ownKubeProxyPatch(context) !== undefined;
}

/** Undoes what kubeadm did to add-ons that it should have left alone, and does what it was told to skip. */
export async function restoreAddons(context: HostContext): Promise<boolean> {
  const { api, journal } = context;
  const target = requireTarget(context);
  const { kubeProxy } = await addonOwners(context);
  const changes: boolean[] = [];
  if (minorOf(target) < FIRST_MINOR_SKIPPING_ADDONS)
    changes.push(await restoreSaved(context, movesOnlyImage(kubeProxy)));

  if (await upgradesKubeProxy(context)) {
    const version = (await everyApiServerIsAt(context, target)) ? target : undefined;
    const wanted = (current: Doc): Doc => atLeast(patched(current, ownKubeProxyPatch(context), kubeProxyForm), version);
    changes.push(await converge(api, KUBE_PROXY_PATH, wanted));
  }
  // kubeadm gives kube-proxy the proxy variables of whichever control plane upgrades it.
  const variables = journal.get(KUBE_PROXY_VARIABLES);
  if (variables)
    changes.push(await converge(api, KUBE_PROXY_PATH, (current) => withProxyVariables(current, variables)));

  const patch = hostRecord(context)?.coreDnsPatch;
  if (patch && minorOf(target) < FIRST_MINOR_PATCHING_COREDNS)
    changes.push(await converge(api, COREDNS_PATH, (current) => patched(current, patch, coreDnsForm)));
  return changes.includes(true);
}
