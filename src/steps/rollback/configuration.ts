import { readableBy } from "../../kube/kubeadm-config.js";
import type { ConfigMap } from "../../kube/types.js";
import { parseDocument, rewritten } from "../../kube/yaml.js";
import { hasManifestsShortOf } from "../../survey/direction.js";
import { controlPlanesOf } from "../../survey/members.js";
import { isNewer } from "../../util/version.js";
import { type HostOfPlay, requireTarget } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { configMapPath, editConfigMap } from "../reconfigure/store.js";
import { defineStep } from "../step.js";
import { actsForCluster } from "./addons.js";
import { withoutNewerFields } from "./kubelet-files.js";

/** A control plane that this run leaves ahead still needs what the ConfigMaps say now. */
function isDue(context: HostOfPlay): boolean {
  const { survey } = context;
  const target = requireTarget(context);
  return (
    actsForCluster(context) &&
    isNewer(survey.cluster.value?.configuredVersion, target) &&
    controlPlanesOf(survey).every((member) => member.selected || !hasManifestsShortOf(survey, member, target))
  );
}

/** Settings that were changed since the upgrade stay. */
export const rollBackConfiguration = defineStep<NoArgs>({
  name: "roll_back_configuration",
  summary: "Roll back kubeadm-config and kubelet-config",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  goes: "back",
  typicalSeconds: () => 2,
  appliesTo: actsForCluster,
  isNeeded: isDue,
  async apply(context) {
    if (!isDue(context)) return { changed: false };
    const target = requireTarget(context);
    const shared = (await context.api.find<ConfigMap>(configMapPath("KubeletConfiguration")))?.data?.kubelet;
    if (shared !== undefined) {
      const earlier = await withoutNewerFields(context, shared, "ConfigMap kube-system/kubelet-config");
      await editConfigMap(context, "KubeletConfiguration", (text) => (text === shared ? earlier : text));
    }
    await editConfigMap(context, "ClusterConfiguration", (text) =>
      rewritten(text, {
        ...readableBy(target, parseDocument(text, "kubeadm-config")),
        kubernetesVersion: `v${target}`,
      }),
    );
    return { changed: true };
  },
});
