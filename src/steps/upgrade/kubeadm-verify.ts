import type { NodeFacts } from "../../host/facts.js";
import { readClusterConfiguration } from "../../kube/kubeadm-config.js";
import { componentImage, componentVersions, manifestImage } from "../../survey/components.js";
import type { Member } from "../../survey/types.js";
import { SECOND } from "../../util/duration.js";
import { isOlder } from "../../util/version.js";
import type { StepContext } from "../context.js";
import { kubeletJournal } from "../evidence.js";
import { awaitedControlPlane, awaitedEtcd, componentsOn, mirrorKey } from "../gates/control-plane.js";
import { awaitedStaticPods } from "../gates/static-pods.js";
import { awaitEndpoint, STEADY_MS } from "../node/settle.js";
import { StepError } from "../step-error.js";
import { steadily } from "../waiting.js";
import { awaitAddons } from "./addons.js";
import { hasOldManifests } from "./kubeadm-need.js";
import { nodeFacts } from "./packages.js";
import { SPARE_API_MANIFEST } from "./revive.js";

export function hasNewManifests({ manifests }: NodeFacts, target: string): boolean {
  return !hasOldManifests(
    { components: componentVersions((component) => manifestImage(manifests, component)) },
    target,
  );
}

export async function verifyControlPlane(context: StepContext, member: Member, target: string): Promise<void> {
  const { cluster, clock, api, host, hostName, waitUntil } = context;
  const facts = await nodeFacts(context);
  if (!hasNewManifests(facts, target) || isOlder((await readClusterConfiguration(api))?.version, target)) {
    throw new StepError(
      `${hostName}: kubeadm reported success, but ${hasNewManifests(facts, target) ? "kubeadm-config is" : "its manifests are"} not at v${target}`,
      {
        logs: await kubeletJournal(host),
        fix: "Read kubeadm's output in the log, and look for a patch that pins an image. Then run the same command again.",
      },
    );
  }
  const keys = componentsOn(member).map((name) => mirrorKey(name, member));
  async function awaitedMirrors(): Promise<string | undefined> {
    if (cluster.problem !== undefined) return "the API to answer";
    const stale = componentsOn(member).find(
      (name) => componentImage(cluster.pod(mirrorKey(name, member)), name) !== manifestImage(facts.manifests, name),
    );
    return stale
      ? `static pod ${mirrorKey(stale, member)} to run its new image`
      : awaitedStaticPods({ cluster, member, host }, keys);
  }
  const fix = "Fix what the log shows, then run the same command again.";
  // From 1.33 kubeadm ends by restarting the kubelet, which calls its pods ready until it has probed them.
  await waitUntil(steadily(clock, STEADY_MS, "its static pods to stay ready", awaitedMirrors), {
    pollMs: SECOND / 10,
    steadyMs: STEADY_MS,
    fix,
  });
  await waitUntil(async () => (await awaitedControlPlane(cluster, member, host)) ?? awaitedEtcd(host), {
    pollMs: SECOND / 2,
    fix,
  });
  await host.removeFile(SPARE_API_MANIFEST);
  await awaitEndpoint(context);
  await awaitAddons(context);
}
