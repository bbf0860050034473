import { asPatches, PATCHES_DIR } from "../../kube/patches.js";
import type { Survey } from "../../survey/types.js";
import { listOf, plural } from "../../util/text.js";
import { type Draft, perHost } from "../findings.js";
import type { Finding } from "../types.js";
import { suppliedTo } from "./review.js";
import type { HostPatches } from "./types.js";

function unknownHosts({ members }: Survey, patches: HostPatches): Finding[] {
  const known = new Set(members.map(({ name }) => name));
  return Object.entries(patches.hosts)
    .filter(([name]) => !known.has(name))
    .map(([name, files]) => ({
      id: "patches-unused",
      severity: "blocker",
      subject: name,
      message: `--patches has ${plural(files.length, "file")} in a folder named ${name}, and no node has that name.`,
      fix: "Name each folder as the inventory names its host.",
      ifAccepted: "Those patches are applied nowhere.",
    }));
}

function passedOver({ members, drift }: Survey, patches: HostPatches): Finding[] {
  const done = members.filter(({ name, selected }) => selected && !drift?.hosts.has(name));
  return perHost(done, (node, member): Draft[] => {
    const installed = new Map(asPatches(node.patches).map(({ name, content }) => [name, content]));
    const absent = suppliedTo(member, patches).filter(({ name, content }) => installed.get(name) !== content);
    if (absent.length === 0) return [];
    return [
      {
        id: "patches-not-applied",
        severity: "blocker",
        message: `kubeadm has nothing to upgrade on ${member.name}, so it would not get ${listOf(absent.map(({ name }) => name))}.`,
        fix: `Give --patches with an upgrade to a later version. Or, one drained node at a time, copy them to ${PATCHES_DIR}, run \`kubeadm upgrade node --patches ${PATCHES_DIR}\` and restart the kubelet.`,
        ifAccepted: "Only the nodes that are upgraded get the patches.",
      },
    ];
  });
}

/** Whether `--patches` reaches every node that it is meant for. */
export function checkSuppliedPatches(survey: Survey, patches: HostPatches | undefined): Finding[] {
  return patches && survey.cluster.value ? [...unknownHosts(survey, patches), ...passedOver(survey, patches)] : [];
}
