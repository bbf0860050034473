import { extraArgList, SECTIONS } from "../../kube/kubeadm-config.js";
import { type Doc, mapAt, mapsAt, valueAt, withValue } from "../../kube/yaml.js";
import { groupBy, isPlainMap } from "../../util/collections.js";

/** kubeadm's lists merge by name, so they are worked on as maps. A flag has a list of values, as it may be repeated. */

export const LISTS = ["extraArgs", "extraEnvs", "extraVolumes"] as const;
export type List = (typeof LISTS)[number];

export function isV1beta3({ apiVersion }: Doc): boolean {
  return apiVersion === "kubeadm.k8s.io/v1beta3";
}

function mapLists(doc: Doc, convert: (section: readonly string[], list: List) => object): Doc {
  let result = doc;
  for (const section of Object.values(SECTIONS)) {
    for (const list of LISTS.filter((name) => valueAt(doc, ...section, name) !== undefined)) {
      const converted = convert(section, list);
      result = withValue(result, [...section, list], Object.keys(converted).length > 0 ? converted : undefined);
    }
  }
  return result;
}

export function byName(doc: Doc): Doc {
  return mapLists(doc, (section, list) => {
    if (list !== "extraArgs")
      return Object.fromEntries(mapsAt(doc, ...section, list).map(({ name, ...rest }) => [name, rest]));
    const flags = [...groupBy(extraArgList(doc, section), ([name]) => name)];
    return Object.fromEntries(flags.map(([name, given]) => [name, given.map(([, value]) => value)]));
  });
}

/** In the form that its own apiVersion calls for. */
export function asStored(doc: Doc): Doc {
  return mapLists(doc, (section, list) => {
    const items = Object.entries(mapAt(doc, ...section, list));
    if (list !== "extraArgs") return items.map(([name, rest]) => ({ name, ...(isPlainMap(rest) && rest) }));
    const flags = items.flatMap(([name, values]) => [values].flat().map((value) => ({ name, value })));
    return isV1beta3(doc) ? Object.fromEntries(flags.map(({ name, value }) => [name, value])) : flags;
  });
}
