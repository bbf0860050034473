import type { NodeFacts } from "../../host/facts.js";
import { KUBELET_CONFIG } from "../../host/facts.js";
import { isShortOf } from "../../survey/direction.js";
import { recordedOn } from "../../survey/journal.js";
import type { Entry } from "../../survey/journal-entries.js";
import { runEntry } from "../../survey/journal-entries.js";
import { digestOf } from "../../util/digest.js";
import type { StepContext } from "../context.js";
import { requireTarget } from "../context.js";
import { PREVIOUS_KUBELET } from "./kubelet-skew.js";
import { nodeFacts } from "./packages.js";

/**
 * The kept kubelet's configuration is from before kubeadm rewrote it, but must not be from before someone's edit:
 * going back would undo that. So what kubeadm leaves is recorded, and a later attempt keeps anything else afresh.
 */

const kubeletFilesEntry = (version: string, hostName: string): Entry<string> =>
  runEntry(`kubelet-files/${version}/${hostName}`);

async function digestOfFiles({ host }: StepContext, { kubelet }: NodeFacts): Promise<string> {
  const own = kubelet.unitFiles.filter(({ path }) => !path.endsWith("/kubeadm-flags.env"));
  return digestOf([await host.readFile(KUBELET_CONFIG), ...own].map((file) => file?.content));
}

export async function recordKubeadmsWork(context: StepContext, facts: NodeFacts): Promise<void> {
  await context.journal.set(
    kubeletFilesEntry(requireTarget(context), context.hostName),
    await digestOfFiles(context, facts),
  );
}

export async function keepKubelet(context: StepContext): Promise<void> {
  const { host, hostName, journal, survey, path } = context;
  const target = requireTarget(context);
  const facts = await nodeFacts(context);
  const version = [facts.versions.kubelet, recordedOn(survey.unfinished, hostName, PREVIOUS_KUBELET)].find(
    (it) => it !== undefined && isShortOf(survey, it, target),
  );
  if (!version) return;
  const recorded = path.slice(path.indexOf(target)).flatMap((it) => journal.get(kubeletFilesEntry(it, hostName)) ?? []);
  const afresh =
    recorded.length > 0
      ? !recorded.includes(await digestOfFiles(context, facts))
      : facts.kubelet.runningVersion === version;
  await host.saveKubelet(version, { afresh });
}
