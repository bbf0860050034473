import { parse, stringify } from "yaml";
import { builtInReleases } from "../../src/kube/releases/load.js";

const KEYS = { "kubeadm-config": "ClusterConfiguration", "kubelet-config": "kubelet", "kube-proxy": "config.conf" };

/** Lays fields over the document in one of kubeadm's ConfigMaps. */
export function editConfig(s, name: keyof typeof KEYS, fields: object) {
  const path = `/api/v1/namespaces/kube-system/configmaps/${name}`;
  const document = parse(s.world.request({ method: "GET", path }).body.data[KEYS[name]]);
  s.patch(path, { data: { [KEYS[name]]: stringify({ ...document, ...fields }) } });
}

/** A file of release data that knows of no removed or locked setting. */
export function withoutKnowledge(s): string {
  const data = builtInReleases();
  const blank = { removedFlags: {}, removedGates: [], lockedGates: {}, removedKubeadmGates: [] };
  const minors = data.minors.map((minor) => ({ ...minor, ...blank }));
  const etcd = data.etcd.map((series) => ({ ...series, removedFlags: [] }));
  return s.write("releases.json", JSON.stringify({ ...data, minors, etcd }));
}
