import { parse } from "yaml";
import { memoize } from "../util/memoize.js";
import { plainVersion } from "../util/version.js";
import type { ApiReader } from "./client.js";
import { Collection, systemPath } from "./paths.js";
import type { ConfigMap } from "./types.js";

export interface ClusterConfiguration {
  /** The document as it is stored. */
  text: string;
  version?: string;
  endpoint?: string;
  imageRepository: string;
}

const readFields = memoize(
  (text): Partial<Record<string, string>> => parse(text, { schema: "failsafe", logLevel: "silent" }) ?? {},
);

export function clusterConfigurationOf(configMap: ConfigMap | undefined): ClusterConfiguration | undefined {
  const text = configMap?.data?.ClusterConfiguration;
  if (text === undefined) return undefined;
  const fields = readFields(text);
  return {
    text,
    version: plainVersion(fields.kubernetesVersion),
    endpoint: fields.controlPlaneEndpoint || undefined,
    imageRepository: fields.imageRepository || "registry.k8s.io",
  };
}

export async function readClusterConfiguration(api: ApiReader): Promise<ClusterConfiguration | undefined> {
  return clusterConfigurationOf(await api.find<ConfigMap>(systemPath(Collection.configMaps, "kubeadm-config")));
}
