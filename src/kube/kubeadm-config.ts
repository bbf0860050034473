import { minorOf, plainVersion } from "../util/version.js";
import type { ApiReader } from "./client.js";
import { Collection, systemPath } from "./paths.js";
import type { ConfigMap } from "./types.js";
import type { Doc } from "./yaml.js";
import { documentIn, mapAt, mapsAt, textAt, valueAt, withValue } from "./yaml.js";

export interface EtcdEndpoints {
  endpoints: string[];
  /** Empty unless etcd serves HTTP apart from gRPC. */
  httpEndpoints: string[];
}

export interface ClusterConfiguration {
  /** The document as it is stored. */
  text: string;
  version?: string;
  endpoint?: string;
  imageRepository: string;
  externalEtcd: EtcdEndpoints;
}

export function clusterConfigurationOf(configMap: ConfigMap | undefined): ClusterConfiguration | undefined {
  const text = configMap?.data?.ClusterConfiguration;
  if (text === undefined) return undefined;
  const fields = documentIn(text);
  const urls = (field: string): string[] => [valueAt(fields, "etcd", "external", field) ?? []].flat().map(String);
  return {
    text,
    version: plainVersion(textAt(fields, "kubernetesVersion")),
    endpoint: textAt(fields, "controlPlaneEndpoint") || undefined,
    imageRepository: textAt(fields, "imageRepository") || "registry.k8s.io",
    externalEtcd: { endpoints: urls("endpoints"), httpEndpoints: urls("httpEndpoints") },
  };
}

export async function readClusterConfiguration(api: ApiReader): Promise<ClusterConfiguration | undefined> {
  return clusterConfigurationOf(await api.find<ConfigMap>(systemPath(Collection.configMaps, "kubeadm-config")));
}

export const SECTIONS = {
  "kube-apiserver": ["apiServer"],
  "kube-controller-manager": ["controllerManager"],
  "kube-scheduler": ["scheduler"],
  etcd: ["etcd", "local"],
} as const;

/** They are a map in v1beta3, and in v1beta4 a list, which may repeat a name. */
export function extraArgList(configuration: unknown, section: readonly string[]): [string, unknown][] {
  const listed = mapsAt(configuration, ...section, "extraArgs").map(({ name, value }): [string, unknown] => [
    String(name),
    value,
  ]);
  return [...listed, ...Object.entries(mapAt(configuration, ...section, "extraArgs"))];
}

export function extraArgs(configuration: Doc, section: readonly string[]): Doc {
  return Object.fromEntries(extraArgList(configuration, section));
}

/** A kubeadm before 1.31 cannot read the form that a later one stores. */
export function readableBy(kubeadm: string, configuration: Doc): Doc {
  if (minorOf(kubeadm) >= 31) return configuration;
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
