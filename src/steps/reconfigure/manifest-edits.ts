import { isDeepStrictEqual } from "node:util";
import { changesBetween } from "../../checks/drift/changes.js";
import { manifestSubject } from "../../checks/drift/manifests.js";
import type { Draft } from "../../checks/findings.js";
import type { HostFile } from "../../host/facts.js";
import type { HostReader } from "../../host/types.js";
import { commandLineOf, commandOf, flagValue } from "../../kube/flags.js";
import { SECTIONS } from "../../kube/kubeadm-config.js";
import { applyPatches, type PatchFile, patchesFor } from "../../kube/patches.js";
import { type Doc, mapAt, mapsAt, parseDocument, rewritten, valueAt, withValue } from "../../kube/yaml.js";
import { COMPONENTS, mainContainer, manifestOf } from "../../survey/components.js";
import { presentRendering, readPatches } from "../../survey/read-drift.js";
import type { Component, Member } from "../../survey/types.js";
import { InputError, KuberollError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { isFlagChange, withFormChanges } from "../static-pod/form-changes.js";
import { brokenPatch, overridden } from "./findings.js";
import { asStored, LISTS } from "./named-lists.js";
import { namesIn, type Wish } from "./wish.js";

/**
 * kubeadm writes the manifests twice, to a scratch folder: with the host's values for the flags that the file names,
 * and with the file's. What differs, such as a probe that follows a flag, is carried over to the live manifest.
 */

export interface ManifestEdit {
  component: Component;
  path: string;
  old: string;
  /** The same as `old` if there is nothing to change. */
  content: string;
  findings: Draft[];
}

type Path = readonly string[];

function componentsOf(wish: Wish): Component[] {
  return COMPONENTS.filter((component) => LISTS.some((list) => namesIn(wish, component, list).length > 0));
}

function asOnHost(wish: Wish, manifests: readonly HostFile[]): Doc {
  let result = wish.merged;
  for (const component of COMPONENTS) {
    const command = commandOf(manifestOf(manifests, component)?.content ?? "");
    for (const name of namesIn(wish, component, "extraArgs"))
      result = withValue(result, [...SECTIONS[component], "extraArgs", name], flagValue(command, name));
  }
  return result;
}

/** In pod form. A volume's mount is known by its path, which may be about to change. */
function namedPaths(wish: Wish, component: Component, pods: readonly Doc[]): Path[] {
  const main = ["spec", "containers", component];
  const volumes = namesIn(wish, component, "extraVolumes");
  const mounts = pods.flatMap((pod) => mapsAt(mainContainer(pod, component), "volumeMounts"));
  return [
    ...namesIn(wish, component, "extraArgs").map((name) => [...main, "command", `--${name}`]),
    ...namesIn(wish, component, "extraEnvs").map((name) => [...main, "env", name]),
    ...volumes.map((name) => ["spec", "volumes", name]),
    ...mounts.flatMap(({ name, mountPath }) =>
      volumes.includes(String(name)) ? [[...main, "volumeMounts", String(mountPath)]] : [],
    ),
  ];
}

function tryPatches(pod: Doc, component: Component, patches: readonly PatchFile[]): { pod: Doc; error?: string } {
  try {
    return { pod: applyPatches(pod, component, patches) };
  } catch (error) {
    if (error instanceof InputError) return { pod, error: error.message };
    throw error;
  }
}

function shortName(path: Path): string {
  return path[1] === "containers" ? (path[3] === "command" ? path.slice(4) : path.slice(3)).join(".") : path.join(".");
}

function editOf(
  wish: Wish,
  member: Member,
  component: Component,
  [file, earlier, rendered]: (HostFile | undefined)[],
  patches: readonly PatchFile[],
): ManifestEdit {
  if (!file || !earlier || !rendered) throw new KuberollError(`there is no ${component}.yaml`);
  const { live, plain, form } = manifestSubject({ member, component, file, rendered, configuration: {}, path: [] });
  const before = parseDocument(earlier.content, earlier.path);
  const [wasPatched, patched] = [tryPatches(before, component, patches), tryPatches(plain, component, patches)];
  const [now, unpatched, target] = [form(live), form(plain), form(patched.pod)];
  const paths = [
    ...namedPaths(wish, component, [live, plain]),
    ...changesBetween(form(before), unpatched).map(({ path }) => path),
  ];
  const differ = (a: Doc, b: Doc, path: Path): boolean => !isDeepStrictEqual(valueAt(a, ...path), valueAt(b, ...path));
  const changes = paths
    .filter((path) => differ(now, target, path))
    .map((path) => ({ path, from: valueAt(now, ...path), to: valueAt(target, ...path) }));
  const pod = withFormChanges(live, now, component, changes, patched.pod);

  const patchNames = listOf(patchesFor(component, patches).map(({ name }) => name));
  const byPatches = [...new Set(paths.filter((path) => differ(unpatched, target, path)).map(shortName))];
  const written = commandLineOf(mainContainer(plain, component));
  const byKubeadm = Object.entries(mapAt(wish.patch, ...SECTIONS[component], "extraArgs")).flatMap(([name, values]) =>
    Array.isArray(values) && values.some((value) => !written.includes(`--${name}=${value}`)) ? `--${name}` : [],
  );
  // A patch that finds a flag by its position may now find another.
  const shifted = changesBetween(form(wasPatched.pod), target).filter(
    (change) =>
      isFlagChange(change) && !wasPatched.error && !paths.some((path) => isDeepStrictEqual(path, change.path)),
  );
  const strays = shifted.filter(({ path }) => differ(now, target, path)).map(({ path }) => shortName(path));
  const broken = patched.error ?? (strays.length > 0 ? `${patchNames} would change ${listOf(strays)}` : undefined);
  return {
    component,
    path: file.path,
    old: file.content,
    content: rewritten(file.content, pod),
    findings: [
      ...(broken ? [brokenPatch(broken)] : []),
      ...(byPatches.length > 0 ? [overridden(member.name, byPatches, `the kubeadm patch ${patchNames}`)] : []),
      ...(byKubeadm.length > 0 ? [overridden(member.name, byKubeadm, "kubeadm, which does not take that value")] : []),
    ],
  };
}

/** For the components that the file names, etcd first. Changes nothing. */
export async function readManifestEdits(
  wish: Wish,
  member: Member,
  host: HostReader,
  manifests: readonly HostFile[],
): Promise<ManifestEdit[]> {
  const render = (configuration: Doc): Promise<HostFile[]> =>
    host.renderManifests(presentRendering(member, asStored(configuration)));
  const [before, after, { patches, otherFolder }] = await Promise.all([
    render(asOnHost(wish, manifests)),
    render(wish.merged),
    readPatches(member, () => host),
  ]);
  if (otherFolder?.error) throw new KuberollError(`${otherFolder.path} could not be read: ${otherFolder.error}`);
  return componentsOf(wish).map((component) => {
    const files = [manifests, before, after].map((all) => manifestOf(all, component));
    return editOf(wish, member, component, files, patches);
  });
}

export function isChange({ old, content }: ManifestEdit): boolean {
  return content !== old;
}
