import { isOlder, minorOf } from "../../util/version.js";

export interface Bundled {
  etcd: string;
  coreDns: string;
}

/**
 * The releases at which `kubeadm config images list` changes, as minikube's constants_kubeadm_images.go records it
 * for every release.
 */
const CHANGES: readonly [kubernetes: string, etcd: string, coreDns: string][] = [
  ["1.23.0", "3.5.1", "1.8.6"],
  ["1.23.14", "3.5.5", "1.8.6"],
  ["1.23.15", "3.5.6", "1.8.6"],
  ["1.24.0", "3.5.3", "1.8.6"],
  ["1.24.8", "3.5.5", "1.8.6"],
  ["1.24.9", "3.5.6", "1.8.6"],
  ["1.25.0", "3.5.4", "1.9.3"],
  ["1.25.4", "3.5.5", "1.9.3"],
  ["1.25.5", "3.5.6", "1.9.3"],
  ["1.25.15", "3.5.9", "1.9.3"],
  ["1.26.0", "3.5.6", "1.9.3"],
  ["1.26.10", "3.5.9", "1.9.3"],
  ["1.26.13", "3.5.10", "1.9.3"],
  ["1.27.0", "3.5.7", "1.10.1"],
  ["1.27.7", "3.5.9", "1.10.1"],
  ["1.27.10", "3.5.10", "1.10.1"],
  ["1.27.12", "3.5.12", "1.10.1"],
  ["1.28.0", "3.5.9", "1.10.1"],
  ["1.28.6", "3.5.10", "1.10.1"],
  ["1.28.8", "3.5.12", "1.10.1"],
  ["1.28.14", "3.5.15", "1.10.1"],
  ["1.29.0", "3.5.10", "1.11.1"],
  ["1.29.3", "3.5.12", "1.11.1"],
  ["1.29.9", "3.5.15", "1.11.1"],
  ["1.29.11", "3.5.16", "1.11.1"],
  ["1.30.0", "3.5.12", "1.11.1"],
  ["1.30.5", "3.5.15", "1.11.3"],
  ["1.31.0", "3.5.15", "1.11.1"],
  ["1.31.1", "3.5.15", "1.11.3"],
  ["1.31.14", "3.5.24", "1.11.3"],
  ["1.32.0", "3.5.16", "1.11.3"],
  ["1.32.10", "3.5.24", "1.11.3"],
  ["1.33.0", "3.5.21", "1.12.0"],
  ["1.33.6", "3.5.24", "1.12.0"],
  ["1.34.0", "3.6.4", "1.12.1"],
  ["1.34.2", "3.6.5", "1.12.1"],
  ["1.35.0", "3.6.6", "1.13.1"],
  ["1.36.0", "3.6.8", "1.14.2"],
];

/** The newest patch of each minor that was looked up. A later one may have moved on. */
const KNOWN_UP_TO: readonly string[] = `1.23.17 1.24.17 1.25.16 1.26.15 1.27.16 1.28.15 1.29.15 1.30.14 1.31.14
  1.32.13 1.33.13 1.34.10 1.35.7 1.36.3`.split(/\s+/);

/** What a release's kubeadm deploys. Where that is not on record, `asOf` is the earlier release that this holds for. */
export function bundledWith(kubernetes: string): (Bundled & { asOf?: string }) | undefined {
  const [, etcd, coreDns] = CHANGES.findLast(([first]) => !isOlder(kubernetes, first)) ?? [];
  const known = KNOWN_UP_TO.findLast((last) => minorOf(last) <= minorOf(kubernetes));
  if (!etcd || !coreDns || !known) return undefined;
  return { etcd, coreDns, asOf: isOlder(known, kubernetes) ? known : undefined };
}
