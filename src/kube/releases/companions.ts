import { isOlder, minorOf, newest, seriesOf } from "../../util/version.js";
import type { ReleaseData } from "./schema.js";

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

/** containerd lists a minor some time after its release. Until then, the minor before stands in. */
export function containerdRow({ minors }: ReleaseData, kubernetes: string): readonly string[] {
  const row = minors.findLast(({ minor, containerdListed }) => minor <= minorOf(kubernetes) && containerdListed.length);
  return row?.containerdListed ?? [];
}

/** Whether its makers have stopped listing that release of it by that release of Kubernetes. */
export function isUnlisted(releases: ReleaseData, name: string, version: string, kubernetes: string): boolean {
  if (name === "containerd") {
    const row = containerdRow(releases, kubernetes);
    return !row.map(seriesOf).includes(seriesOf(version)) && isOlder(version, newest(row) ?? version);
  }
  const plugin = releases.networkPlugins.find((each) => each.name === name);
  // Each minor of CRI-O is made for the Kubernetes minor of the same number.
  const last = name === "cri-o" ? minorOf(version) : plugin?.newestListed[seriesOf(version)];
  return last !== undefined && minorOf(kubernetes) > last;
}
