import { SETTING_REFUSED } from "../../../checks/accept.js";
import { readClusterConfiguration } from "../../../kube/kubeadm-config.js";
import type { PatchFile } from "../../../kube/patches.js";
import { asPatches, overlay } from "../../../kube/patches.js";
import { Collection, systemPath } from "../../../kube/paths.js";
import type { Program } from "../../../kube/releases/schema.js";
import type { ConfigMap } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import type { Member, Survey } from "../../../survey/types.js";
import { getOrSet, groupBy } from "../../../util/collections.js";
import { listOf } from "../../../util/text.js";
import { requireMember, requireTarget, type StepContext } from "../../context.js";
import { StepError } from "../../step-error.js";
import { editsToKeep, KEEPS_EDITS } from "../keep-edits.js";
import { needsKubeadm } from "../kubeadm-need.js";
import { isKubeletBehind, nodeFacts } from "../packages.js";
import { type Answer, answerOf } from "./answer.js";
import { askControlPlane } from "./control-plane.js";
import { KUBELET_PLANTED, kubeletQuestion } from "./kubelet.js";

const PER_NODE_FLAG = /^(--(?:node-ip|hostname-override|provider-id|address)=).*/;

const PLACES: Partial<Record<Program, string>> = {
  kubelet:
    "the kubelet's unit (then `systemctl daemon-reload`) or environment files, ConfigMap kube-system/kubelet-config or a patch",
  "kube-proxy": "ConfigMap or DaemonSet kube-system/kube-proxy",
};

/** By run and set of settings, the host that speaks for all that have it, and whether it has. */
const askers = new WeakMap<Survey, Map<string, { host: string; isDone: boolean }>>();

function settingsKey(
  { name, isControlPlane, facts }: Member,
  patches: readonly PatchFile[],
  path: readonly string[],
): string {
  const { kubelet, builder } = facts?.node ?? {};
  const args = (kubelet?.nextArgs ?? kubelet?.args)?.map((word) => word.replace(PER_NODE_FLAG, "$1"));
  const own = builder === "kubeadm" ? undefined : kubelet?.config?.content;
  return JSON.stringify([
    isControlPlane && name,
    path.at(0),
    args,
    own,
    patches,
    facts?.cgroupVersion,
    facts?.architecture,
  ]);
}

function report({ hostName, run, notice }: StepContext, version: string, answers: readonly Answer[]): void {
  for (const [why, alike] of groupBy(answers, ({ unasked }) => unasked)) {
    const programs = listOf([...new Set(alike.map(({ program }) => program))]);
    if (why) notice("warning", `Could not put the settings to the v${version} ${programs}: ${why}`);
  }
  const isWaived = ({ program }: Answer): boolean =>
    run.acceptance.covers({ id: SETTING_REFUSED, subject: hostName }) ||
    run.findings.some(({ accepted, stops }) => accepted && stops === program);
  const refusing = answers.filter(({ refusal }) => refusal);
  for (const { program, refusal } of refusing.filter(isWaived))
    notice("warning", `The v${version} ${program} refuses its settings, as accepted: ${refusal?.join(" ")}`);
  const stopping = refusing.filter((answer) => !isWaived(answer));
  if (stopping.length === 0) return;
  const places = new Set(
    stopping.map(({ program }) => PLACES[program] ?? "ConfigMap kube-system/kubeadm-config or a patch"),
  );
  const programs = listOf([...new Set(stopping.map(({ program }) => program))]);
  throw new StepError(`${hostName}: the v${version} ${programs} would not start with the present settings`, {
    logs: stopping.map(({ program, refusal = [] }) => ({ title: `${program} says`, lines: refusal })),
    fix: `Correct that in ${[...places].join(", and in ")}, then run the same command again. If a hook will have corrected it in time, add --accept ${SETTING_REFUSED}.`,
  });
}

/**
 * Puts the host's settings to the programs of every version ahead of it, so that the last one's refusal comes before the
 * first one's change. `stage` fetches a version that the play has not.
 */
export async function askNewPrograms(context: StepContext, stage: (version: string) => Promise<void>): Promise<void> {
  const { host, hostName, api, survey, journal, run } = context;
  const member = requireMember(context);
  if (!host.askKubelet) return;
  const needsManifests = (target: string): boolean => member.isControlPlane && needsKubeadm({ ...context, target });
  const versions = context.path.filter((version) => isKubeletBehind(member, version) || needsManifests(version));
  const keeping = run.edits.keepEdits || journal.get(KEEPS_EDITS) === true;
  const patches = overlay(
    asPatches(member.facts?.node.patches ?? []),
    editsToKeep(context, keeping, run.edits.patches).files,
  );

  const known = askers.get(survey) ?? new Map<string, { host: string; isDone: boolean }>();
  askers.set(survey, known);
  const asker = getOrSet(known, settingsKey(member, patches, versions), () => ({ host: hostName, isDone: false }));
  if (asker.isDone || asker.host !== hostName || versions.length === 0) return;

  // A hook may have corrected them since the survey.
  const [node, cluster, kubeletConfig] = await Promise.all([
    nodeFacts(context),
    readClusterConfiguration(api),
    api.find<ConfigMap>(systemPath(Collection.configMaps, "kubelet-config")),
  ]);
  let configuration = documentIn(cluster?.text) ?? {};
  for (const version of versions) {
    if (version !== requireTarget(context)) await stage(version);
    const question = kubeletQuestion(version, node, {
      shared: kubeletConfig?.data?.kubelet,
      patches,
      releases: survey.releases,
    });
    const [kubelet, controlPlane] = await Promise.all([
      host.askKubelet(version, question),
      needsManifests(version) ? askControlPlane(context, version, { node, configuration, patches }) : undefined,
    ]);
    report(context, version, [answerOf("kubelet", kubelet, KUBELET_PLANTED), ...(controlPlane?.answers ?? [])]);
    configuration = controlPlane?.configuration ?? configuration;
  }
  asker.isDone = true;
}
