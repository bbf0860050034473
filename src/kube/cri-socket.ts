export const DEFAULT_CRI_SOCKET = "/run/containerd/containerd.sock";
/** From this minor kubeadm keeps each node's socket in instance-config.yaml, and copies it to the kubelet's configuration. */
export const FIRST_MINOR_WITH_INSTANCE_CONFIG = 34;
/** Where an earlier kubeadm finds it. */
export const SOCKET_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket";

/** One spelling for each socket. */
export function socketPath(endpoint: string): string {
  return endpoint.replace(/^(unix:\/\/)?(\/var(?=\/run\/))?/, "");
}

export function socketUrl(endpoint: string): string {
  return endpoint.replace(/^\//, "unix:///");
}
