import { isOlder } from "../../util/version.js";

/** The first release whose kubeadm deploys each CoreDNS. */
const DEPLOYED_FROM: readonly [kubernetes: string, coreDns: string][] = [
  ["1.23.0", "1.8.6"],
  ["1.25.0", "1.9.3"],
  ["1.27.0", "1.10.1"],
  ["1.29.0", "1.11.1"],
  ["1.31.1", "1.11.3"],
  ["1.33.0", "1.12.0"],
  ["1.34.0", "1.12.1"],
  ["1.35.0", "1.13.1"],
  ["1.36.0", "1.14.2"],
];

/** The CoreDNS that this release's kubeadm deploys, or an older one where a later patch has moved on. */
export function coreDnsOf(kubernetes: string): string | undefined {
  return DEPLOYED_FROM.findLast(([first]) => !isOlder(kubernetes, first))?.[1];
}
