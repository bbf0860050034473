import { kubeadmAheadOn } from "../../kube/marks.js";
import { kubeletVersionOf } from "../../kube/objects.js";
import { componentImage } from "../../survey/components.js";
import { playEntry } from "../../survey/journal-entries.js";
import { controlPlanesOf } from "../../survey/members.js";
import { imageVersion, isOlder, minorOf, newest } from "../../util/version.js";
import type { StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";
import { mirrorKey } from "../gates/control-plane.js";
import { StepError } from "../step-error.js";

/** The version that the kubelet had before, for going back to it. */
export const PREVIOUS_KUBELET = playEntry<string | undefined>("previous-kubelet");

/** Whatever a playbook says, no kubelet becomes newer than an API server, or skips a minor whose kubeadm has not run. */
export async function requireLegalSkew(context: StepContext): Promise<void> {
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
  // A control plane's own API server is at the target, and has come by way of every kubeadm.
  const { nodeName, isControlPlane } = requireMember(context);
  const node = isControlPlane ? undefined : cluster.node(nodeName);
  const reached = node && newest([kubeletVersionOf(node), kubeadmAheadOn(node)]);
  if (reached && minorOf(target) - minorOf(reached) > 1)
    throw new StepError(`${hostName}: going from v${reached} to v${target} would skip a minor`, { fix });
}
