import { type HostFile, MANIFESTS_DIR } from "../../../host/facts.js";
import { SECOND } from "../../../util/duration.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";

export { KUBELET_CONFIG, KUBELET_FLAGS } from "../../../host/facts.js";

export const KUBELET_DEFAULTS = "/etc/default/kubelet";
export const KUBELET_UNIT = "/usr/lib/systemd/system/kubelet.service";
export const KUBELET_DROP_IN = `${KUBELET_UNIT}.d/10-kubeadm.conf`;
export const CPU_STATE = "/var/lib/kubelet/cpu_manager_state";
export const MEMORY_STATE = "/var/lib/kubelet/memory_manager_state";
export const FSTAB = "/etc/fstab";
export const PATCHES_DIR = "/etc/kubernetes/patches";
export const ETCD_COPY_PREFIX = "/etc/kubernetes/tmp/kubeadm-backup-etcd-";
export const BACKUP_PREFIX = "/etc/kubernetes/tmp/kubeadm-backup-manifests-";

export function fileAt({ files }: Machine, path: string): HostFile | undefined {
  const file = Object.hasOwn(files, path) ? files[path] : undefined;
  return file && { path, ...file };
}

/** At any depth, in order. */
export function pathsUnder({ files }: Machine, prefix: string): string[] {
  return Object.keys(files)
    .filter((path) => path.startsWith(prefix))
    .sort();
}

export function filesIn(machine: Machine, folder: string): HostFile[] {
  const prefix = `${folder.replace(/\/+$/, "")}/`;
  return pathsUnder(machine, prefix).flatMap((path) =>
    path.includes("/", prefix.length) ? [] : (fileAt(machine, path) ?? []),
  );
}

export function manifestsOf(machine: Machine): HostFile[] {
  return filesIn(machine, MANIFESTS_DIR).filter(({ path }) => !path.startsWith(`${MANIFESTS_DIR}/.`));
}

export function manifestPath(component: string): string {
  return `${MANIFESTS_DIR}/${component}.yaml`;
}

/** Removes the file when `content` is undefined. */
export function setFile(
  model: Model,
  machine: Machine,
  path: string,
  content: string | undefined,
  mode?: string,
): void {
  if (content === undefined) delete machine.files[path];
  else machine.files[path] = { content, mode: mode ?? machine.files[path]?.mode ?? "644" };
  if (path.startsWith(`${MANIFESTS_DIR}/`)) model.once(SECOND, "sync-static-pods", machine.name);
}
