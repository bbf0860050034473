import { ETCD_PATH } from "../../checks/etcd-version.js";
import { parseDocument } from "../../kube/yaml.js";
import { componentImage, manifestPath } from "../../survey/components.js";
import { etcdMoveAt } from "../../survey/etcd-path.js";
import { SECOND } from "../../util/duration.js";
import { imageVersion, isOlder } from "../../util/version.js";
import { type HostOfPlay, requireMember, requireTarget } from "../context.js";
import { awaitedEtcd } from "../gates/control-plane.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { makeChange, pickUpChange } from "../static-pod/change.js";
import { declaredPod } from "../static-pod/manifest.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";

function waypointOf(context: HostOfPlay): string | undefined {
  return etcdMoveAt(context.survey, requireMember(context), context.path, requireTarget(context))?.waypoint;
}

/** No kubeadm deploys the patch release from which etcd's next minor is safe, so it is put in the manifest here. */
export const updateEtcd = defineStep<NoArgs>({
  name: "update_etcd",
  summary: "Update etcd to the patch that its next minor needs",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  upgrades: "etcd",
  effect: "restarts-static-pods",
  typicalSeconds: () => 30,
  isNeeded: (context) => waypointOf(context) !== undefined,
  describe: (context) => ({ detail: waypointOf(context) }),
  async apply(context) {
    const { host, hostName, run } = context;
    const path = manifestPath("etcd");
    const { content: old = "" } = (await host.readFile(path)) ?? {};
    const running = componentImage(parseDocument(old, path), "etcd") ?? "";
    // A run that was cut short has written it already, so the survey no longer calls for it.
    const image = waypointOf(context) ?? running;
    const content = old.replaceAll(running, image);
    const begun = await pickUpChange(context, content);
    if (!begun) {
      const isWaived = run.findings.some(({ id, accepted }) => id === ETCD_PATH && accepted);
      if (isWaived || !isOlder(imageVersion(running), imageVersion(image) ?? "")) return { changed: false };
      // The kubelet stops the old member first, and only then looks for the image.
      if (!["present", "available"].includes((await host.findImages([image]))[image] ?? ""))
        throw new StepError(`${hostName} does not have ${image}, and its registry does not offer it`, {
          fix: "Pull it there, or push it to that registry, then run the same command again.",
        });
    }
    await makeChange(context, begun ?? { path, pod: declaredPod(content), content });
    return { changed: true };
  },
  verify: ({ host, waitUntil }) =>
    waitUntil(() => awaitedEtcd(host), { pollMs: SECOND, fix: "Fix etcd, then run the same command again." }),
});
