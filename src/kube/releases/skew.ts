import { minorOf } from "../../util/version.js";

/** How many minors a kubelet of this version may be behind the API server. */
export function supportedLag(kubeletVersion: string): number {
  return minorOf(kubeletVersion) < 25 ? 2 : 3;
}

/** How many minors behind its target `kubeadm upgrade apply` lets any kubelet be. */
export function kubeadmLag(target: string): number {
  return minorOf(target) <= 28 ? 1 : 3;
}
