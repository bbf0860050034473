import { kubeletVersionOf } from "../../kube/objects.js";
import { componentImage } from "../../survey/components.js";
import { controlPlanesOf } from "../../survey/members.js";
import { imageVersion, isOlder, minorOf } from "../../util/version.js";
import { mirrorKey } from "../gates/control-plane.js";
import { requireMember, requireTarget, type StepContext, StepError } from "../step.js";

/** The version that the kubelet had before its turn, for going back to it. */
export const PREVIOUS_KUBELET_NOTE = "previous-kubelet";

/** Whatever a playbook says, no kubelet becomes newer than an API server, or skips a minor. */
export async function requireLegalSkew(context: StepContext<unknown>): Promise<void> {
  const { cluster, survey, hostName, waitUntil } = context;
  const target = requireTarget(context);
  const fix = "Upgrade every control plane first, one minor at a time, as the built-in playbook does.";
  await waitUntil(() => {
    for (const member of controlPlanesOf(survey)) {
      const key = mirrorKey("kube-apiserver", member);
      const version = imageVersion(componentImage(cluster.pod(key), "kube-apiserver"));
      if (version === undefined) return `static pod ${key} to be listed`;
      if (isOlder(version, target))
        throw new StepError(
          `${hostName}: its kubelet would be newer than the API server on ${member.name} (v${version})`,
          { fix },
        );
    }
    return undefined;
  });
  const node = cluster.node(requireMember(context).nodeName);
  const running = node && kubeletVersionOf(node);
  if (running && minorOf(target) - minorOf(running) > 1)
    throw new StepError(`${hostName}: going from v${running} to v${target} would skip a minor`, { fix });
}
