import { minorOf, seriesOf } from "../../util/version.js";

/** Told by the image of a DaemonSet. */
export const NETWORK_PLUGINS: readonly { name: string; image: RegExp }[] = [
  { name: "Calico", image: /calico[/-]node[:@]/ },
  { name: "Cilium", image: /\/cilium[:@]/ },
  { name: "Flannel", image: /[/-]flannel[:@]/ },
  { name: "Weave Net", image: /\/weave-kube[:@]/ },
  { name: "Antrea", image: /\/antrea-(agent-)?ubuntu[:@]/ },
  { name: "kube-router", image: /\/kube-router[:@]/ },
  { name: "Kube-OVN", image: /\/kube-ovn[:@]/ },
  { name: "kindnet", image: /\/kindnetd[:@]/ },
];

/** By release series, the newest Kubernetes minor that its makers list. A series that is absent has no known limit. */
const NEWEST_SUPPORTED: Record<string, Record<string, number>> = {
  Calico: { "3.22": 23, "3.23": 24, "3.24": 25, "3.25": 28, "3.26": 28, "3.27": 29, "3.28": 30, "3.29": 32 },
  Cilium: { "1.11": 23, "1.12": 24, "1.13": 26, "1.14": 27, "1.15": 29, "1.16": 30, "1.17": 32, "1.18": 33 },
  containerd: { "1.4": 25, "1.5": 25, "1.6": 37, "1.7": 37 },
};

export function firstUnsupportedMinor(name: string, version: string): number | undefined {
  // Each minor of CRI-O is made for the Kubernetes minor of the same number.
  const newest = name === "cri-o" ? minorOf(version) : NEWEST_SUPPORTED[name]?.[seriesOf(version)];
  return newest === undefined ? undefined : newest + 1;
}
