import { SETTING_REFUSED } from "../../checks/accept.js";
import { maskCredentials } from "../../checks/drift/show.js";
import { type Draft, skipped } from "../../checks/findings.js";
import { KUBELET_CONFIG, type NodeFacts } from "../../host/facts.js";
import type { ProgramReply } from "../../host/types.js";
import { leavesInDrain } from "../../kube/objects.js";
import type { Pod } from "../../kube/types.js";
import { mapAt } from "../../kube/yaml.js";
import { getOrSet } from "../../util/collections.js";
import { listOf } from "../../util/text.js";
import { type CheckContext, requireMember } from "../context.js";
import { answerOf } from "../upgrade/ask/answer.js";
import { KUBELET_PLANTED, kubeletQuestion } from "../upgrade/ask/kubelet.js";
import { PER_NODE_FLAG } from "../upgrade/ask/settings.js";
import { podLimit, running } from "./drain-rule.js";
import { unknownFieldsIn } from "./fields.js";
import type { KubeletEdit } from "./kubelet-edit.js";
import type { Wish } from "./wish.js";

const DEFAULT_THRESHOLDS = ["memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available"];

export function configElsewhere(hostName: string, { kubelet, builder }: NodeFacts): Draft[] {
  const path = kubelet.config?.path;
  if (path === KUBELET_CONFIG && builder !== "kubespray") return [];
  const isKubesprays = builder === "kubespray";
  return [
    {
      id: "kubelet-config-elsewhere",
      severity: "blocker",
      message: `The kubelet on ${hostName} reads ${path ?? "no configuration file"}, which ${isKubesprays ? "is Kubespray's" : "is not kubeadm's"}, so ConfigMap kubelet-config has no say there.`,
      fix: isKubesprays
        ? "Set it in Kubespray's variables, or its next run takes the change back."
        : "Set it wherever that kubelet's settings come from.",
      ifAccepted: path && `${path} is changed in place.`,
    },
  ];
}

export function hazardsOf(context: CheckContext, edit: KubeletEdit, pods: readonly Pod[]): Draft[] {
  const { name, node } = requireMember(context);
  const drafts: Draft[] = [];
  const limit = podLimit(edit, node);
  const isDrained = context.settings.drain && context.survey.members.length > 1;
  const staying = running(pods).filter((pod) => !isDrained || !leavesInDrain(pod)).length;
  if (limit !== undefined && staying > limit) {
    drafts.push({
      id: "pods-over-limit",
      severity: "blocker",
      message: `${name} would take ${limit} pods, and has ${staying} that no drain moves.`,
      fix: "Raise maxPods or podsPerCore.",
      ifAccepted: "The kubelet ends the pods that do not fit.",
    });
  }
  const [had, has] = [edit.before, edit.after].map((doc) => Object.keys(mapAt(doc, "evictionHard")));
  const lost = DEFAULT_THRESHOLDS.filter((signal) => !has?.includes(signal));
  if (!had?.length && has?.length && lost.length > 0 && !edit.after.mergeDefaultEvictionSettings) {
    drafts.push({
      id: "eviction-defaults-lost",
      severity: "blocker",
      message: `Once evictionHard is set, the kubelet drops its default thresholds for ${listOf(lost)}.`,
      fix: "Name those too, or from 1.33 set mergeDefaultEvictionSettings: true.",
      ifAccepted: "It no longer evicts pods for those.",
    });
  }
  return drafts;
}

/** Thousands of nodes have the same few settings, and one answers for the others. */
const replies = new WeakMap<Wish, Map<string, Promise<ProgramReply | undefined>>>();

/** Puts the new settings to the host's own kubelet, in a second process that cannot start. */
export async function kubeletObjections(
  { host, survey }: CheckContext,
  node: NodeFacts,
  wish: Wish,
  { path, content, fields }: KubeletEdit,
): Promise<Draft[]> {
  const version = node.versions.kubelet ?? "";
  const edited = { ...node, kubelet: { ...node.kubelet, config: { path, content } } };
  const question = kubeletQuestion(version, edited, { patches: [], releases: survey.releases });
  const key = JSON.stringify([version, question.args.map((word) => word.replace(PER_NODE_FLAG, "$1")), content]);
  const known = replies.get(wish) ?? new Map<string, Promise<ProgramReply | undefined>>();
  replies.set(wish, known);
  const reply = await getOrSet(known, key, async () => host.askInstalledKubelet?.(question));
  if (!reply) return [];

  const unknown = unknownFieldsIn(reply.output)
    .filter(([field]) => fields.includes(String(field)))
    .map((field) => `${wish.place(field)} is unknown to it`);
  const { refusal = [], unasked } = answerOf("kubelet", reply, KUBELET_PLANTED);
  if (unasked) return [skipped("the new settings with the kubelet", unasked)];
  const objections = [...new Set([...unknown, ...refusal])];
  if (objections.length === 0) return [];
  return [
    {
      id: SETTING_REFUSED,
      severity: "blocker",
      message: `The v${version} kubelet does not take the new settings: ${maskCredentials(objections.join("; "))}`,
      fix: "Correct the file.",
      ifAccepted: "They are tried, and undone if the kubelet does not come up.",
    },
  ];
}
