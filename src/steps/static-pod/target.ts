import { posix } from "node:path";
import { type HostFile, MANIFESTS_DIR } from "../../host/facts.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { documentIn, textAt } from "../../kube/yaml.js";
import { COMPONENTS } from "../../survey/components.js";
import type { Member } from "../../survey/types.js";
import { InputError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { type DeclaredPod, declaredPod, podKey } from "./manifest.js";

const SUFFIX = /\.(ya?ml|json)$/;

export function isKubeadmPod(pod: DeclaredPod): boolean {
  return pod.namespace === SYSTEM_NAMESPACE && COMPONENTS.some((name) => name === pod.name);
}

export function manifestsFolder(member: Member): string {
  const folder = textAt(documentIn(member.facts?.node.kubelet.config?.content), "staticPodPath");
  return folder?.match(/^\/.*[^/]/)?.[0] ?? MANIFESTS_DIR;
}

/** The manifest that `name` stands for, as a file's name, that without its suffix, or a pod's name. */
export function findManifest(files: readonly HostFile[], name: string, hostName: string): HostFile | undefined {
  const found = files.filter((file) => hasFileName(file, name) || declaredPod(file.content)?.name === name);
  const exact = found.find((file) => posix.basename(file.path) === name);
  if (exact || found.length < 2) return exact ?? found[0];
  throw new InputError(`${hostName}: ${name} could mean ${listOf(found.map((file) => file.path))}`, {
    fix: "Give the file's whole name.",
  });
}

/** Where a pod's manifest goes: the file that `name` gives or else the one that has the pod now, or a new one. */
export function pathFor(
  pod: DeclaredPod,
  name: string | undefined,
  files: readonly HostFile[],
  member: Member,
): string {
  const declaring = files.filter((file) => isSamePod(declaredPod(file.content), pod));
  const stem = name ?? pod.name;
  const named = files.find((file) => hasFileName(file, stem));
  const existing = named ?? (stem === pod.name ? declaring[0] : undefined);
  const path = existing?.path ?? posix.join(manifestsFolder(member), SUFFIX.test(stem) ? stem : `${stem}.yaml`);

  const rival = declaring.find((file) => file.path !== path);
  if (rival) {
    throw new InputError(
      `${member.name}: ${rival.path} declares ${podKey(pod)} too, so the kubelet might ignore ${path}`,
      {
        fix: "Move that file out of the folder, or name it as the one to replace.",
      },
    );
  }
  const occupant = existing && declaredPod(existing.content);
  if (occupant && !isSamePod(occupant, pod)) {
    throw new InputError(`${member.name}: ${path} declares ${podKey(occupant)}, not ${podKey(pod)}`, {
      fix: "Remove that pod first with state=absent, or choose another file with name.",
    });
  }
  return path;
}

export function isSamePod(a: DeclaredPod | undefined, b: DeclaredPod): boolean {
  return a !== undefined && podKey(a) === podKey(b);
}

function hasFileName({ path }: HostFile, name: string): boolean {
  const fileName = posix.basename(path);
  return fileName === name || fileName.replace(SUFFIX, "") === name;
}
