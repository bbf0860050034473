import type { HostFile } from "../../host/facts.js";
import { DEFAULT_CRI_SOCKET, socketPath } from "../../kube/cri-socket.js";
import { applyMerge } from "../../kube/patches.js";
import { type Doc, parseDocument } from "../../kube/yaml.js";
import { isPlainMap } from "../../util/collections.js";
import { minorOf } from "../../util/version.js";
import { holds, mergePatchOf } from "./changes.js";
import type { Subject } from "./compare.js";

const FIRST_MINOR_WITH_PATCHES = 25;
/** kubeadm sets this on each host where systemd-resolved is active. */
const RESOLVED_CONF = "/run/systemd/resolve/resolv.conf";

/** What kubeadm fills in where the ConfigMap is silent. */
const KUBEADM_DEFAULTS: Doc = {
  authentication: { x509: { clientCAFile: "/etc/kubernetes/pki/ca.crt" } },
  cgroupDriver: "systemd",
  rotateCertificates: true,
  staticPodPath: "/etc/kubernetes/manifests",
};
/** kubeadm fills these in too, but they are what the kubelet takes anyway. */
const KUBELET_DEFAULTS: Doc = {
  authentication: { anonymous: { enabled: false }, webhook: { enabled: true } },
  authorization: { mode: "Webhook" },
  healthzBindAddress: "127.0.0.1",
  healthzPort: 10248,
};

const UNIT_SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 0.001 };

/** kubeadm rewrites `5m` as `5m0s`. */
function duration(text: string): string | undefined {
  if (!/^(\d+(\.\d+)?(h|ms|m|s))+$/.test(text)) return text;
  const parts = [...text.matchAll(/([\d.]+)(h|ms|m|s)/g)];
  const seconds = parts.reduce((sum, [, amount, unit = "s"]) => sum + Number(amount) * (UNIT_SECONDS[unit] ?? 1), 0);
  return seconds === 0 ? undefined : `${seconds}s`;
}

/** Each kubeadm writes the unset fields that its version has, as `0s`, `""` or `{}`. */
function withoutUnset(value: unknown, path: readonly string[]): unknown {
  if (isPlainMap(value)) {
    const entries = Object.entries(value)
      .map(([key, item]) => [key, withoutUnset(item, [...path, key])])
      .filter(([, item]) => item !== undefined);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  if (value === null || value === "" || (Array.isArray(value) && value.length === 0)) return undefined;
  if (path[0] === "logging" && (value === 0 || value === "0")) return undefined;
  // In these maps `100m` is an amount of CPU, and kubeadm leaves the text as it is.
  const isFreeMap = path.length > 1 && /^(eviction|kubeReserved|systemReserved|.*Options$)/.test(path[0] ?? "");
  return typeof value === "string" && !isFreeMap ? duration(value) : value;
}

/** Thousands of nodes have the same few files. */
function once(make: (doc: Doc) => Doc): (doc: Doc) => Doc {
  const known = new WeakMap<Doc, Doc>();
  return (doc) => {
    const made = known.get(doc) ?? make(doc);
    known.set(doc, made);
    return made;
  };
}

/** One spelling for each meaning. */
export const kubeletForm = once((doc) => applyMerge(KUBELET_DEFAULTS, (withoutUnset(doc, []) ?? {}) as Doc));
const withDefaults = once((doc) => applyMerge(KUBEADM_DEFAULTS, doc));

/** `peers` gives the files of the nodes that kubeadm last wrote at the same version. */
export function kubeletSubject(
  file: HostFile,
  shared: string,
  path: readonly string[],
  keepsSocket: boolean,
  peers: () => readonly Doc[],
): Subject {
  const patchable = path.every((version) => minorOf(version) >= FIRST_MINOR_WITH_PATCHES);
  const socketIn = (value: unknown): string => socketPath(String(value ?? DEFAULT_CRI_SOCKET));
  return {
    target: "kubeletconfiguration",
    label: file.path,
    plain: withDefaults(parseDocument(shared, "ConfigMap kube-system/kubelet-config")),
    live: parseDocument(file.content, file.path),
    patchable,
    form: kubeletForm,
    readable: (doc) => doc,
    isNoise({ path: [field], from, to }) {
      if (field === "resolvConf") return (from === undefined || to === undefined) && (from ?? to) === RESOLVED_CONF;
      if (field === "containerRuntimeEndpoint") return keepsSocket || socketIn(from) === socketIn(to);
      // kubeadm leaves out most zeros.
      return to === undefined && (from === false || from === 0);
    },
    // A setting that has reached the others may as well have been deleted here by hand.
    isPending: ({ path, from, to }) =>
      to === undefined && !peers().some((peer) => holds(kubeletForm(peer), { path, from, to: from })),
    obstacle: () => (patchable ? undefined : "kubeadm patches the kubelet's configuration only from 1.25"),
    patches: (changes) => ({ merge: mergePatchOf(changes) }),
  };
}
