import { posix } from "node:path";
import type { HostFile } from "../../host/facts.js";
import { type Doc, mapAt, mapsAt, parseDocument, textAt } from "../../kube/yaml.js";
import type { Member } from "../../survey/types.js";
import { InputError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import type { Finding } from "../types.js";
import { extraArgs, SECTIONS } from "./cluster-config.js";
import type { Comparison } from "./compare.js";
import { mainContainer, manifestOf } from "./proxy.js";

/** Flags that name something to read. A log is written, and made if it is missing. */
const READS = /^(?!log-file$).*(file|config|kubeconfig)$/;
const DOES_NOT_START = "Unless a hook sees to it, the new pod does not start, and kubeadm gives up after five minutes.";

interface Mount {
  mountPath: string;
  hostPath: string;
}

/** Those that the pod has now, by a patch or by hand. */
function mountsOf(manifest: HostFile | undefined, component: string): Mount[] {
  try {
    const pod = manifest && parseDocument(manifest.content, manifest.path);
    return mapsAt(mainContainer(pod, component), "volumeMounts").flatMap(({ name, mountPath }) => {
      const volume = mapsAt(pod, "spec", "volumes").find((one) => one.name === name);
      const hostPath = textAt(volume, "hostPath", "path");
      return hostPath ? [{ mountPath: String(mountPath), hostPath }] : [];
    });
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

function isWithin(folder: string, path: string): boolean {
  return !posix.relative(folder, path).startsWith("..");
}

/** As the container sees them. */
function filesRead(configuration: Doc, section: readonly string[]): string[] {
  return Object.entries(extraArgs(configuration, section)).flatMap(([flag, value]) =>
    READS.test(flag) && String(value).startsWith("/") ? [String(value)] : [],
  );
}

function onHost(path: string, mounts: readonly Mount[]): string {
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

export function missingPathsFinding({ name }: Member, paths: readonly string[]): Finding {
  return {
    id: "path-missing",
    severity: "blocker",
    subject: name,
    message: `ConfigMap kubeadm-config names ${listOf(paths)}, which ${name} lacks.`,
    fix: "Copy it from another control plane, or take it out of kubeadm-config.",
    ifAccepted: DOES_NOT_START,
  };
}

/** A mount that was added by hand is a finding of its own, so it counts here. */
export function unmountedFindings({ name }: Member, { subject, next }: Comparison, configuration: Doc): Finding[] {
  const section = Object.entries(SECTIONS).find(([component]) => component === subject.target)?.[1];
  const files = section ? filesRead(configuration, section) : [];
  if (files.length === 0) return [];
  const mounts = [next, subject.form(subject.live)].flatMap((pod) =>
    Object.keys(mapAt(pod, "spec", "containers", subject.target, "volumeMounts")),
  );
  const unmounted = files.filter((path) => !mounts.some((mount) => isWithin(mount, path)));
  if (unmounted.length === 0) return [];
  return [
    {
      id: "path-missing",
      severity: "blocker",
      subject: name,
      message: `ConfigMap kubeadm-config has ${subject.target} read ${listOf(unmounted)}, which no volume brings into its pod.`,
      fix: "Add it to that component's extraVolumes in kubeadm-config.",
      ifAccepted: DOES_NOT_START,
    },
  ];
}
