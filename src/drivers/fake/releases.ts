import { builtInReleases } from "../../kube/releases/load.js";
import { bundledWith } from "../../kube/releases/lookup.js";
import { minorOf } from "../../util/version.js";

export const DEFAULT_VERSION = "1.32.3";

/** By minor: the patches on offer. */
const MINORS: Record<number, number[]> = {
  24: [0, 10, 17],
  25: [0, 9, 16],
  26: [0, 8, 15],
  27: [0, 9, 16],
  28: [0, 2, 8, 15],
  29: [0, 7, 15],
  30: [0, 1, 2, 3],
  31: [0, 1, 2, 3, 4],
  32: [0, 1, 2, 3],
  33: [0, 1, 2, 3, 4],
  34: [0, 1, 2, 3],
  35: [0, 1, 2],
  36: [0, 1, 2],
  37: [0, 1, 2, 3],
};

export const RELEASES: readonly string[] = Object.entries(MINORS).flatMap(([minor, patches]) =>
  patches.map((patch) => `1.${minor}.${patch}`),
);

/** The tags of the etcd and CoreDNS that a release's kubeadm installs. */
export function companionsOf(version: string): { etcd: string; coreDns: string } {
  const { etcd, coreDns } = bundledWith(builtInReleases(), minorOf(version) < 24 ? "1.24.0" : version) ?? {};
  return { etcd: `${etcd}-0`, coreDns: `v${coreDns}` };
}
