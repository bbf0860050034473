import { posix } from "node:path";
import type { HostFile } from "../host/facts.js";
import { extraArgs, SECTIONS } from "../kube/kubeadm-config.js";
import type { Doc } from "../kube/yaml.js";
import { documentIn, mapAt, mapsAt, textAt } from "../kube/yaml.js";
import { mainContainer, manifestOf } from "./components.js";
import type { Member } from "./types.js";

/** Flags that name something to read. A log is written, and made if it is missing. */
const READS = /^(?!log-file$).*(file|config|kubeconfig)$/;

interface Mount {
  mountPath: string;
  hostPath: string;
}

/** Those that the pod has now, by a patch or by hand. */
export function mountsOf(manifest: HostFile | undefined, component: string): Mount[] {
  const pod = documentIn(manifest?.content);
  return mapsAt(mainContainer(pod, component), "volumeMounts").flatMap(({ name, mountPath }) => {
    const volume = mapsAt(pod, "spec", "volumes").find((one) => one.name === name);
    const hostPath = textAt(volume, "hostPath", "path");
    return hostPath ? [{ mountPath: String(mountPath), hostPath }] : [];
  });
}

export function isWithin(folder: string, path: string): boolean {
  return !posix.relative(folder, path).startsWith("..");
}

/** As the container sees them. */
export function filesRead(configuration: Doc, section: readonly string[]): string[] {
  return Object.entries(extraArgs(configuration, section)).flatMap(([flag, value]) =>
    READS.test(flag) && String(value).startsWith("/") ? [String(value)] : [],
  );
}

export function onHost(path: string, mounts: readonly Mount[]): string {
  const [mount] = mounts
    .filter(({ mountPath }) => isWithin(mountPath, path))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  return mount ? posix.join(mount.hostPath, posix.relative(mount.mountPath, path)) : path;
}

/** The paths on this control plane without which the pods that kubeadm-config describes cannot start. */
export function namedPaths(configuration: Doc, { facts }: Member): string[] {
  const paths = Object.entries(SECTIONS).flatMap(([component, section]) => {
    const volumes = mapsAt(configuration, ...section, "extraVolumes").map(({ hostPath, mountPath, pathType }) => ({
      hostPath: String(hostPath),
      mountPath: String(mountPath),
      mustExist: Boolean(pathType) && !String(pathType).endsWith("OrCreate"),
    }));
    const mounts = [...volumes, ...mountsOf(manifestOf(facts?.node.manifests, component), component)];
    const files = filesRead(configuration, section).map((path) => onHost(path, mounts));
    return [...volumes.filter(({ mustExist }) => mustExist).map(({ hostPath }) => hostPath), ...files];
  });
  const external = mapAt(configuration, "etcd", "external");
  const etcdFiles = ["caFile", "certFile", "keyFile"].flatMap((field) => textAt(external, field) || []);
  return [...new Set([...paths, ...etcdFiles])];
}
