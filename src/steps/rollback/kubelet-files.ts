import { KUBELET_CONFIG, KUBELET_FLAGS, KUBELET_INSTANCE_CONFIG } from "../../host/facts.js";
import {
  DEFAULT_CRI_SOCKET,
  FIRST_MINOR_WITH_INSTANCE_CONFIG,
  SOCKET_ANNOTATION,
  socketUrl,
} from "../../kube/cri-socket.js";
import { flagValue } from "../../kube/flags.js";
import { kubeadmAheadOn, markKubeadmAhead } from "../../kube/marks.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { Node } from "../../kube/types.js";
import { documentIn, parseDocument, rewritten, textAt, valueAt, withValue } from "../../kube/yaml.js";
import { clusterConfiguration, sharedKubeletConfiguration } from "../../survey/configuration.js";
import { hasManifestsShortOf, isKubeletShortOf } from "../../survey/direction.js";
import { newestEver } from "../../survey/rollback-target.js";
import { isPlainMap } from "../../util/collections.js";
import { listOf } from "../../util/text.js";
import { isNewer, isOlder, minorOf } from "../../util/version.js";
import { type HostOfPlay, requireMember, requireTarget, type StepContext } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { unknownFieldsIn } from "../reconfigure/fields.js";
import { defineStep } from "../step.js";
import { kubeletQuestion, planted } from "../upgrade/ask/kubelet.js";
import { nodeFacts } from "../upgrade/packages.js";
import { editFile } from "./edit-file.js";
import { moveEndpointBack } from "./kubelet-endpoint.js";

type Context = StepContext<NoArgs>;

const SOCKET_FIELD = "containerRuntimeEndpoint";
const SOCKET_FLAG = "--container-runtime-endpoint";

function isUnset(value: unknown): boolean {
  return isPlainMap(value) ? Object.values(value).every(isUnset) : [null, "", "0s", "0", 0].some((it) => it === value);
}

/**
 * Takes out the blanks that a later kubeadm writes for its new fields. A field that someone has set stays, for the next
 * upgrade: the earlier kubelet passes over it.
 */
export async function withoutNewerFields(context: Context, text: string, shownAs: string): Promise<string> {
  const target = requireTarget(context);
  const config = documentIn(text);
  const question = kubeletQuestion(target, await nodeFacts(context), {
    patches: [],
    releases: context.survey.releases,
  });
  const reply = config && (await context.host.askKubelet?.(target, { ...question, config: planted(config) }));
  if (!reply) return text;
  const unknown = unknownFieldsIn(reply.output).map((path) => path.map(String));
  const isBlank = (path: readonly string[]): boolean => isUnset(valueAt(config, ...path));
  const ignored = new Set(unknown.filter((path) => !isBlank(path)).map((path) => path.join(".")));
  if (ignored.size > 0)
    context.notice("warning", `The v${target} kubelet ignores ${listOf([...ignored])} in ${shownAs}.`);
  return rewritten(
    text,
    unknown.filter(isBlank).reduce((result, path) => withValue(result, path, undefined), config),
  );
}

/** Before 1.34 kubeadm finds the runtime's socket on the Node, and the kubelet finds it in kubeadm's flags. */
function needsSocketBack({ survey, target = "" }: HostOfPlay): boolean {
  const isLocal = valueAt(clusterConfiguration(survey), "featureGates", "NodeLocalCRISocket") === true;
  return minorOf(target) < FIRST_MINOR_WITH_INSTANCE_CONFIG && !isLocal;
}

/** In this order, the kubelet can start at any moment, and a second try finds what is left. */
async function moveSocketBack(context: Context): Promise<boolean> {
  const { api, host, survey } = context;
  const { nodeName, facts } = requireMember(context);
  const file = needsSocketBack(context) ? await host.readFile(KUBELET_INSTANCE_CONFIG) : undefined;
  if (!file) return false;
  const socket = textAt(documentIn(file.content), SOCKET_FIELD) || facts?.node.runtime.socket || DEFAULT_CRI_SOCKET;
  const url = socketUrl(socket);
  await editFile(context, KUBELET_FLAGS, (text) =>
    text.includes(SOCKET_FLAG)
      ? text
      : text.replace(
          /^KUBELET_KUBEADM_ARGS="(")?/m,
          (_, end) => `KUBELET_KUBEADM_ARGS="${SOCKET_FLAG}=${url}${end ?? " "}`,
        ),
  );
  const { kubelet } = await nodeFacts(context);
  const shared = sharedKubeletConfiguration(survey)?.[SOCKET_FIELD];
  if (flagValue(kubelet.nextArgs ?? [], SOCKET_FLAG.slice(2)))
    await editFile(context, KUBELET_CONFIG, (text) =>
      rewritten(text, withValue(parseDocument(text, KUBELET_CONFIG), [SOCKET_FIELD], shared)),
    );
  await api.update<Node>(objectPath(Collection.nodes, { name: nodeName }), () => ({
    metadata: { annotations: { [SOCKET_ANNOTATION]: url } },
  }));
  await host.removeFile(KUBELET_INSTANCE_CONFIG);
  return true;
}

/** Whether a kubeadm that is newer than the target has run on the host, as far as the survey can tell. */
export function hasNewerKubeletFiles(context: HostOfPlay): boolean {
  const { survey } = context;
  const [member, target] = [requireMember(context), requireTarget(context)];
  const hasMovedSocket =
    needsSocketBack(context) &&
    member.node !== undefined &&
    !member.node.metadata.annotations?.[SOCKET_ANNOTATION] &&
    Boolean(textAt(documentIn(member.facts?.node.kubelet.config?.content), SOCKET_FIELD)) &&
    minorOf(newestEver(survey) ?? target) >= FIRST_MINOR_WITH_INSTANCE_CONFIG;
  return (
    hasMovedSocket ||
    isKubeletShortOf(survey, member, target) ||
    hasManifestsShortOf(survey, member, target) ||
    isNewer(kubeadmAheadOn(member.node), target)
  );
}

export const rollBackKubeletFiles = defineStep<NoArgs>({
  name: "roll_back_kubelet_files",
  summary: "Roll back the kubelet's configuration",
  phase: "prepare",
  args: noArgs,
  role: "upgrade",
  goes: "back",
  effect: "prepares",
  typicalSeconds: () => 2,
  isNeeded: hasNewerKubeletFiles,
  async apply(context) {
    const [{ nodeName, node, kubeletVersion }, target] = [requireMember(context), requireTarget(context)];
    const changes = [
      await moveSocketBack(context),
      await moveEndpointBack(context),
      await editFile(context, KUBELET_CONFIG, (text) => withoutNewerFields(context, text, KUBELET_CONFIG)),
    ];
    if (isNewer(kubeadmAheadOn(node), target))
      await markKubeadmAhead(context.api, nodeName, isOlder(kubeletVersion, target) ? target : undefined);
    return { changed: changes.includes(true) };
  },
});
