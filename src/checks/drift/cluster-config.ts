import { type Doc, mapsAt, parseDocument, valueAt, withValue } from "../../kube/yaml.js";
import type { Survey } from "../../survey/types.js";

/** Undefined when the API did not answer, or the ConfigMap is gone. */
export function clusterConfiguration(survey: Survey): Doc | undefined {
  const text = survey.cluster.value?.configMaps["kubeadm-config"]?.data?.ClusterConfiguration;
  return text === undefined ? undefined : parseDocument(text, "ConfigMap kube-system/kubeadm-config");
}

export const SECTIONS = {
  "kube-apiserver": ["apiServer"],
  "kube-controller-manager": ["controllerManager"],
  "kube-scheduler": ["scheduler"],
  etcd: ["etcd", "local"],
} as const;

/** They are a map in v1beta3, and a list in v1beta4. */
export function extraArgs(configuration: Doc, section: readonly string[]): Doc {
  const args = valueAt(configuration, ...section, "extraArgs") ?? {};
  return Array.isArray(args) ? Object.fromEntries(args.map(({ name, value }) => [name, value])) : (args as Doc);
}

/** For a kubeadm before 1.31, once another control plane's has uploaded the newer form. */
export function asV1beta3(configuration: Doc): Doc {
  let result: Doc = { ...configuration, apiVersion: "kubeadm.k8s.io/v1beta3" };
  for (const field of ["caCertificateValidityPeriod", "certificateValidityPeriod", "encryptionAlgorithm", "proxy"]) {
    result = withValue(result, [field], undefined);
  }
  for (const section of Object.values(SECTIONS)) {
    if (mapsAt(result, ...section, "extraArgs").length === 0) continue;
    result = withValue(result, [...section, "extraArgs"], extraArgs(configuration, section));
  }
  return result;
}
