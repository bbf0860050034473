import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { changesBetween } from "../../checks/drift/changes.js";
import { SECTIONS } from "../../kube/kubeadm-config.js";
import type { ClusterSnapshot } from "../../kube/snapshot.js";
import { type Doc, documentIn, mapAt, rewritten, valueAt, withValue } from "../../kube/yaml.js";
import { COMPONENTS } from "../../survey/components.js";
import type { Component, Survey } from "../../survey/types.js";
import { getOrSet, isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { decodeText } from "../../util/read-text.js";
import type { PlanContext } from "../context.js";
import { wantedDiff } from "../static-pod/diff.js";
import { FIXED_FLAGS, type Kind, SCHEMAS } from "./fields.js";
import { readSettingsFile, type Written } from "./file.js";
import { refuseIfAllLeftOut } from "./limit.js";
import { asStored, byName, isV1beta3, LISTS, type List } from "./named-lists.js";

const NO_FILE = { error: "must name the file with the settings, as in -e src=settings.yaml" };
export const srcArgs = z.strictObject({
  src: z.string(NO_FILE).min(1, NO_FILE).describe("Partial configuration documents, on the admin host."),
});
export type SrcArgs = z.infer<typeof srcArgs>;

/** A document of the file, held against the cluster's ConfigMap. kubeadm's lists are maps by name here. */
export interface Wish extends Written {
  current: Doc;
  merged: Doc;
}

export function leavesOf(value: unknown, path: readonly string[] = []): (readonly string[])[] {
  return isPlainMap(value) ? Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key])) : [path];
}

/** As a merge patch, but that a removal makes no empty map on its way. */
function merge(doc: Doc, patch: Doc): Doc {
  return leavesOf(patch).reduce((result, path) => withValue(result, path, valueAt(patch, ...path) ?? undefined), doc);
}

/** The items of a list that the file sets or removes, even if the ConfigMap has them so already. */
export function namesIn({ patch, current, merged }: Wish, component: Component, list: List): string[] {
  const namesOf = (doc: Doc): string[] => Object.keys(mapAt(doc, ...SECTIONS[component], list));
  return [...new Set([...namesOf(patch), ...namesOf(current).filter((name) => !namesOf(merged).includes(name))])];
}

function checkLists(wish: Wish, component: Component): void {
  const { current, merged } = wish;
  for (const list of LISTS) {
    for (const name of namesIn(wish, component, list)) {
      const path = [...SECTIONS[component], list, name];
      const refusal = (problem: string, fix: string): InputError =>
        new InputError(`${wish.place(path)} ${problem}`, { fix });
      const item = valueAt(merged, ...path);
      if (component === "etcd" && valueAt(current, "etcd", "external"))
        throw refusal("would have no effect, as this cluster's etcd is external", "Set it on etcd's own hosts.");
      if (isV1beta3(current) && (list === "extraEnvs" || (Array.isArray(item) && item.length > 1))) {
        const problem = list === "extraEnvs" ? "needs" : "is repeated, which needs";
        throw refusal(`${problem} kubeadm's v1beta4, and this cluster has v1beta3`, "Upgrade to 1.31 or later first.");
      }
      const isAbsolute = (field: string): boolean => String(valueAt(item, field)).startsWith("/");
      if (
        list === "extraVolumes" &&
        valueAt(wish.patch, ...path) &&
        !(isAbsolute("hostPath") && isAbsolute("mountPath"))
      )
        throw refusal("needs a hostPath and a mountPath", "Give both, each beginning with /.");
      if (list !== "extraArgs") continue;
      // Kubernetes' programs take an underscore for a dash.
      const why = valueAt(FIXED_FLAGS[component], name.replaceAll("_", "-"));
      if (why && !isDeepStrictEqual(item, valueAt(current, ...path)))
        throw refusal(`cannot be changed this way: ${why}`, "Take it out of the file.");
      if (why) wish.patch = withValue(wish.patch, path, undefined);
      if (name === "encryption-provider-config" && !item) {
        const fix = "Decrypt what is stored, as Kubernetes' documentation describes, then remove the flag by hand.";
        throw refusal("cannot be removed this way: what it has encrypted could no longer be read", fix);
      }
    }
  }
}

function wishFrom(written: Written, cluster: ClusterSnapshot): Wish {
  const { kind, place } = written;
  const { configMap, key, fixed } = SCHEMAS[kind];
  const stored = documentIn(cluster.configMaps[configMap]?.data?.[key]);
  if (!stored) {
    throw new InputError(
      `${place([])} has nothing to change: there is no ${key} in ConfigMap kube-system/${configMap}`,
      {
        fix: "Take the document out of the file.",
      },
    );
  }
  const current = byName(stored);
  const wish = { ...written, current, merged: merge(current, written.patch) };
  for (const [field, [why, fix]] of Object.entries(fixed)) {
    const path = field.split(".");
    const [change] = changesBetween(valueAt(current, ...path), valueAt(wish.merged, ...path), path);
    if (change) throw new InputError(`${place(change.path)} cannot be changed this way: ${why}`, { fix });
    // A whole document, copied from the cluster, has them all.
    wish.patch = withValue(wish.patch, path, undefined);
  }
  if (kind === "ClusterConfiguration") for (const component of COMPONENTS) checkLists(wish, component);
  if (kind === "KubeletConfiguration" && wish.patch.clusterDNS === null) {
    throw new InputError(`${place(["clusterDNS"])} cannot be removed: new pods could not find any Service`, {
      fix: "Give the address that it is to have.",
    });
  }
  return wish;
}

/** A run keeps to the file as its plan read it, whatever is saved over it meanwhile. */
const known = new WeakMap<object, Map<string, Wish[]>>();

function wishesOf({ survey, args: { src }, localFile }: PlanContext<SrcArgs>): Wish[] {
  const bySource = known.get(survey.cluster) ?? new Map<string, Wish[]>();
  known.set(survey.cluster, bySource);
  return getOrSet(bySource, src, () => holdAgainst(survey, readSettingsFile(decodeText(localFile(), src), src)));
}

function holdAgainst(survey: Survey, documents: readonly Written[]): Wish[] {
  const cluster = survey.cluster.value;
  if (!cluster) return [];
  refuseIfAllLeftOut(survey, documents);
  return documents.map((written) => wishFrom(written, cluster));
}

/** Undefined if the file has no such document, or the API is away. Throws InputError for a fault anywhere in the file. */
export function wishOf(context: PlanContext<SrcArgs>, kind: Kind): Wish | undefined {
  return wishesOf(context).find((wish) => wish.kind === kind);
}

export function changesConfigMap(wish: Wish | undefined): wish is Wish {
  return wish !== undefined && changesBetween(asStored(wish.current), asStored(wish.merged)).length > 0;
}

export function pendingWishes(context: PlanContext<SrcArgs>): Wish[] {
  return wishesOf(context).filter(changesConfigMap);
}

export function labelOf(kind: Kind): string {
  return `ConfigMap kube-system/${SCHEMAS[kind].configMap}`;
}

export function configMapDiff({ kind, current, merged }: Wish): string | undefined {
  return wantedDiff(labelOf(kind), current, merged, asStored);
}

/** The ConfigMap's text with the wish merged in. */
export function mergedText({ patch }: Wish, text: string): string {
  return rewritten(text, asStored(merge(byName(documentIn(text) ?? {}), patch)));
}
