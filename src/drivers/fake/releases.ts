import { minorOf } from "../../util/version.js";

export const DEFAULT_VERSION = "1.32.3";

/** By minor: the patches on offer, and the tags of etcd and CoreDNS that its kubeadm installs. */
const MINORS: Record<number, [patches: number[], etcd: string, coreDns: string]> = {
  24: [[0, 10, 17], "3.5.6-0", "v1.8.6"],
  25: [[0, 9, 16], "3.5.9-0", "v1.9.3"],
  26: [[0, 8, 15], "3.5.10-0", "v1.9.3"],
  27: [[0, 9, 16], "3.5.12-0", "v1.10.1"],
  28: [[0, 2, 8, 15], "3.5.12-0", "v1.10.1"],
  29: [[0, 7, 15], "3.5.12-0", "v1.11.1"],
  30: [[0, 1, 2, 3], "3.5.12-0", "v1.11.1"],
  31: [[0, 1, 2, 3, 4], "3.5.15-0", "v1.11.3"],
  32: [[0, 1, 2, 3], "3.5.16-0", "v1.11.3"],
  33: [[0, 1, 2, 3, 4], "3.5.21-0", "v1.12.0"],
  34: [[0, 1, 2, 3], "3.6.5-0", "v1.12.1"],
  35: [[0, 1, 2], "3.6.6-0", "v1.13.1"],
  36: [[0, 1, 2], "3.6.11-0", "v1.14.2"],
  37: [[0, 1], "3.7.0-0", "v1.14.2"],
};

export const RELEASES: readonly string[] = Object.entries(MINORS).flatMap(([minor, [patches]]) =>
  patches.map((patch) => `1.${minor}.${patch}`),
);

export function companionsOf(version: string): { etcd: string; coreDns: string } {
  const [, etcd = "", coreDns = ""] = MINORS[Math.min(Math.max(minorOf(version), 24), 37)] ?? [];
  return { etcd, coreDns };
}
