import { SETTING_REFUSED } from "../../../checks/accept.js";
import { readClusterConfiguration } from "../../../kube/kubeadm-config.js";
import { Collection, systemPath } from "../../../kube/paths.js";
import type { Program } from "../../../kube/releases/schema.js";
import type { ConfigMap } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { groupBy } from "../../../util/collections.js";
import { listOf } from "../../../util/text.js";
import { requireMember, requireTarget, type StepContext } from "../../context.js";
import { StepError } from "../../step-error.js";
import { nodeFacts } from "../packages.js";
import { type Answer, answerOf } from "./answer.js";
import { askControlPlane } from "./control-plane.js";
import { KUBELET_PLANTED, kubeletQuestion } from "./kubelet.js";
import { askerFor, hostsWith, type NodeSettings, needsManifests, settingsOf } from "./settings.js";

const PLACES: Partial<Record<Program, string>> = {
  kubelet:
    "the kubelet's unit (then `systemctl daemon-reload`) or environment files, ConfigMap kube-system/kubelet-config or a patch",
  "kube-proxy": "ConfigMap or DaemonSet kube-system/kube-proxy",
};

export function isWaived({ run, survey }: StepContext, host: string, program: Program): boolean {
  const concernsIt = (subject: string): boolean =>
    subject === host || !survey.members.some(({ name }) => name === subject);
  return (
    run.acceptance.covers({ id: SETTING_REFUSED, subject: host }) ||
    run.findings.some(({ accepted, stops, subject }) => accepted && stops === program && concernsIt(subject))
  );
}

function report(context: StepContext, settings: NodeSettings, version: string, answers: readonly Answer[]): void {
  const { notice } = context;
  for (const [why, alike] of groupBy(answers, ({ unasked }) => unasked)) {
    const programs = listOf([...new Set(alike.map(({ program }) => program))]);
    if (why) notice("warning", `Could not put the settings to the v${version} ${programs}: ${why}`);
  }
  const refusing = answers.filter(({ refusal }) => refusal);
  const hosts = refusing.length > 0 ? hostsWith(context, settings) : [];
  const unwaived = ({ program }: Answer): string[] => hosts.filter((host) => !isWaived(context, host, program));
  const stopping = refusing.filter((answer) => unwaived(answer).length > 0);
  for (const { program, refusal } of refusing.filter((answer) => !stopping.includes(answer)))
    notice("warning", `The v${version} ${program} refuses its settings, as accepted: ${refusal?.join(" ")}`);
  if (stopping.length === 0) return;
  const places = new Set(
    stopping.map(({ program }) => PLACES[program] ?? "ConfigMap kube-system/kubeadm-config or a patch"),
  );
  const programs = listOf([...new Set(stopping.map(({ program }) => program))]);
  const where = listOf([...new Set(stopping.flatMap(unwaived))]);
  throw new StepError(`The v${version} ${programs} would not start with the settings of ${where}`, {
    logs: stopping.map(({ program, refusal = [] }) => ({ title: `${program} says`, lines: refusal })),
    fix: `Correct that in ${[...places].join(", and in ")}, then run the same command again. If a hook will have corrected it in time, add --accept ${SETTING_REFUSED}.`,
  });
}

/**
 * Puts the host's settings to the programs of every version ahead of it, so that the last one's refusal comes before the
 * first one's change. `stage` fetches a version that the play has not.
 */
export async function askNewPrograms(context: StepContext, stage: (version: string) => Promise<void>): Promise<void> {
  const { host, hostName, api, survey } = context;
  if (!host.askKubelet) return;
  const settings = settingsOf(context, requireMember(context));
  const { versions, patches } = settings;
  const asker = askerFor(context, settings);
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
      shared: survey.goesBack ? undefined : kubeletConfig?.data?.kubelet,
      patches,
      releases: survey.releases,
    });
    const [kubelet, controlPlane] = await Promise.all([
      host.askKubelet(version, question),
      needsManifests(context, version)
        ? askControlPlane(context, version, { node, configuration, patches })
        : undefined,
    ]);
    report(context, settings, version, [
      answerOf("kubelet", kubelet, KUBELET_PLANTED),
      ...(controlPlane?.answers ?? []),
    ]);
    configuration = controlPlane?.configuration ?? configuration;
  }
  asker.isDone = true;
}
