import { z } from "zod";
import { Collection, systemPath } from "../../kube/paths.js";
import type { ConfigMap } from "../../kube/types.js";
import type { HostContext, PlanContext } from "../context.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { type Kind, SCHEMAS } from "./fields.js";
import { storesIt } from "./limit.js";
import { changesConfigMap, configMapDiff, labelOf, mergedText, srcArgs, type Wish, wishOf } from "./wish.js";

const args = srcArgs.extend({ kind: z.enum(["ClusterConfiguration", "KubeletConfiguration"]) });
type Args = z.infer<typeof args>;

export function configMapPath(kind: Kind): string {
  return systemPath(Collection.configMaps, SCHEMAS[kind].configMap);
}

export async function editConfigMap({ api }: HostContext, kind: Kind, edit: (text: string) => string): Promise<void> {
  const { key } = SCHEMAS[kind];
  const stored = await api.update<ConfigMap>(configMapPath(kind), ({ data }) => {
    const text = data?.[key];
    return text === undefined || edit(text) === text ? undefined : { data: { [key]: edit(text) } };
  });
  if (stored?.data?.[key] === undefined)
    throw new StepError(`${labelOf(kind)} has lost its ${key}`, {
      fix: "Restore it, then run the same command again.",
    });
}

function dueWish(context: PlanContext<Args>): Wish | undefined {
  const wish = wishOf(context, context.args.kind);
  return changesConfigMap(wish) && storesIt(context, wish.kind) ? wish : undefined;
}

/** It comes after the hosts, so a ConfigMap never holds what has not worked, and needs no API to be put back. */
export const storeConfiguration = defineStep<Args>({
  name: "store_configuration",
  summary: "Store new settings in kubeadm's ConfigMap.",
  title: ({ kind }) => `Update ConfigMap ${SCHEMAS[kind].configMap}`,
  args,
  role: "task",
  goesAlone: true,
  isObserved: true,
  localFile: ({ src }) => src,
  typicalSeconds: () => 1,
  isNeeded: (context) => dueWish(context) !== undefined,
  describe(context) {
    const wish = dueWish(context);
    return { diff: wish && configMapDiff(wish) };
  },
  async apply(context) {
    const wish = dueWish(context);
    if (wish) await editConfigMap(context, wish.kind, (text) => mergedText(wish, text));
    return { changed: wish !== undefined };
  },
});
