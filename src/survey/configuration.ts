import { type Doc, documentIn } from "../kube/yaml.js";
import type { Survey } from "./types.js";

/** Each is undefined when the API did not answer, or its ConfigMap is gone or is not YAML. */

export function clusterConfiguration({ cluster }: Survey): Doc | undefined {
  return documentIn(cluster.value?.configMaps["kubeadm-config"]?.data?.ClusterConfiguration);
}

export function sharedKubeletConfiguration({ cluster }: Survey): Doc | undefined {
  return documentIn(cluster.value?.configMaps["kubelet-config"]?.data?.kubelet);
}
