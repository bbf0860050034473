import { kubeadmAheadOn } from "../../kube/marks.js";
import { kubeletVersionOf } from "../../kube/objects.js";
import { textAt } from "../../kube/yaml.js";
import { componentImage } from "../../survey/components.js";
import { playEntry } from "../../survey/journal-entries.js";
import { controlPlanesOf } from "../../survey/members.js";
import type { Member } from "../../survey/types.js";
import { attempt } from "../../util/reading.js";
import { imageVersion, isOlder, minorOf, newest, plainVersion } from "../../util/version.js";
import type { StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";
import { mirrorKey } from "../gates/control-plane.js";
import { StepError } from "../step-error.js";

/** The version that the kubelet had before, for going back to it. */
export const PREVIOUS_KUBELET = playEntry<string | undefined>("previous-kubelet");

/** Its mirror pod can be missing for a minute after its kubelet has restarted. */
async function apiServerVersion({ cluster, run }: StepContext, member: Member): Promise<string | undefined> {
  const mirror = cluster.pod(mirrorKey("kube-apiserver", member));
  if (mirror) return imageVersion(componentImage(mirror, "kube-apiserver"));
  const reply = await attempt(() => run.directHost(member.name).apiGet("/version"));
  return plainVersion(textAt(reply.value?.body, "gitVersion"));
}

/** Whatever a playbook says, no kubelet becomes newer than an API server, or skips a minor whose kubeadm has not run. */
export async function requireLegalSkew(context: StepContext): Promise<void> {
  const { cluster, survey, hostName, waitUntil } = context;
  const target = requireTarget(context);
  const fix = "Upgrade every control plane first, one minor at a time, as the built-in playbook does.";
  await waitUntil(async () => {
    for (const member of controlPlanesOf(survey)) {
      const version = await apiServerVersion(context, member);
      if (version === undefined) return `the API server on ${member.name} to tell its version`;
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
