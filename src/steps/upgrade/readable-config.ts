import { SETTING_REFUSED } from "../../checks/accept.js";
import { kubeadmFlagsFile, type NodeFacts } from "../../host/facts.js";
import type { KubeletQuestion } from "../../host/types.js";
import { asPatches, PATCHES_DIR } from "../../kube/patches.js";
import { Collection, systemPath } from "../../kube/paths.js";
import type { ConfigMap } from "../../kube/types.js";
import { isOlder } from "../../util/version.js";
import { requireTarget, type StepContext } from "../context.js";
import { StepError } from "../step-error.js";
import { type Answer, answerOf } from "./ask/answer.js";
import { isWaived } from "./ask/index.js";
import { KUBELET_PLANTED, kubeletQuestion } from "./ask/kubelet.js";
import { nodeFacts } from "./packages.js";

/** For a kubeadm that rewrites the configuration of a kubelet which stays, and may restart at any moment. */

async function refusalOf(
  { host, notice }: StepContext,
  version: string,
  question: KubeletQuestion,
): Promise<string[] | undefined> {
  const reply = await host.askInstalledKubelet?.(question);
  const { refusal, unasked } = reply ? answerOf("kubelet", reply, KUBELET_PLANTED) : ({} as Partial<Answer>);
  if (unasked) notice("warning", `Could not put the new configuration to the v${version} kubelet: ${unasked}`);
  return refusal;
}

function unreadable(context: StepContext, version: string, refusal: string[], outcome: string): StepError {
  const message = `${context.hostName}: its v${version} kubelet would not start with the configuration of kubeadm v${requireTarget(context)}`;
  return new StepError(message, {
    details: [outcome],
    logs: [{ title: "kubelet says", lines: refusal }],
    fix: `Take that out of ConfigMap kube-system/kubelet-config or its patch until the kubelets are upgraded, then run the same command again. Or add --accept ${SETTING_REFUSED}.`,
  });
}

async function foreseenQuestion(context: StepContext, node: NodeFacts): Promise<KubeletQuestion> {
  const [shared, patches] = await Promise.all([
    context.api.find<ConfigMap>(systemPath(Collection.configMaps, "kubelet-config")),
    context.host.readFolder(PATCHES_DIR),
  ]);
  const sources = { shared: shared?.data?.kubelet, patches: asPatches(patches), releases: context.survey.releases };
  return kubeletQuestion(requireTarget(context), node, sources);
}

/** Asks the installed kubelet about what `runKubeadm` is to write, and then about what it wrote. */
export async function keepingConfigReadable(context: StepContext, runKubeadm: () => Promise<void>): Promise<void> {
  const { host, hostName, survey } = context;
  const before = await nodeFacts(context);
  const version = before.versions.kubelet;
  if (!version || !isOlder(version, requireTarget(context)) || isWaived(context, hostName, "kubelet"))
    return runKubeadm();
  const foreseen = await refusalOf(context, version, await foreseenQuestion(context, before));
  if (foreseen) throw unreadable(context, version, foreseen, "kubeadm was not run.");

  await runKubeadm();
  const after = await nodeFacts(context);
  const written = kubeletQuestion(version, after, { patches: [], releases: survey.releases });
  const refusal = await refusalOf(context, version, written);
  if (!refusal) return;
  for (const file of [before.kubelet.config, kubeadmFlagsFile(before.kubelet)])
    if (file) await host.writeFile(file.path, file.content, { mode: file.mode ?? "644" });
  throw unreadable(context, version, refusal, "Its earlier configuration is back.");
}
