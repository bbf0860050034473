import { parse } from "yaml";
import type { HostFile } from "../host/facts.js";
import type { Survey } from "../survey/types.js";
import { memoize } from "../util/memoize.js";
import { cached } from "./forecast/label-index.js";

export type Reader = (text: string | undefined) => unknown;

const readDocument = memoize((text): unknown => parse(text, { uniqueKeys: false, logLevel: "error" }));

/** Parses each distinct text once, as thousands of hosts hold the same files. What does not parse is undefined. */
export function yamlReader(): Reader {
  const documents = new Map<string | undefined, unknown>();
  return (text) =>
    cached(documents, text, () => {
      try {
        return readDocument(text ?? "");
      } catch {
        return undefined;
      }
    });
}

export function dig(value: unknown, ...keys: (string | number)[]): unknown {
  return keys.reduce<unknown>(
    (parent, key) => (typeof parent === "object" && parent !== null ? Reflect.get(parent, key) : undefined),
    value,
  );
}

export function baseName({ path }: HostFile): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function clusterConfiguration({ cluster }: Survey, read: Reader = yamlReader()): unknown {
  return read(cluster.value?.configMaps["kubeadm-config"]?.data?.ClusterConfiguration);
}

export function sharedKubeletConfiguration({ cluster }: Survey, read: Reader): unknown {
  return read(cluster.value?.configMaps["kubelet-config"]?.data?.kubelet);
}
