import type { NodeFacts } from "../../host/facts.js";
import { KUBELET_CONFIG } from "../../host/facts.js";
import type { Entry } from "../../survey/journal-entries.js";
import { runEntry } from "../../survey/journal-entries.js";
import { digestOf } from "../../util/digest.js";
import type { StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";

/**
 * The kept kubelet's configuration is from before kubeadm rewrote it, but must not be from before someone's edit:
 * going back would undo that. So what kubeadm leaves is recorded, and a later attempt keeps anything else afresh.
 */

function kubeletFilesEntry(context: StepContext): Entry<string> {
  return runEntry(`kubelet-files/${requireTarget(context)}/${context.hostName}`);
}

async function digestOfFiles({ host }: StepContext, { kubelet }: NodeFacts): Promise<string> {
  const own = kubelet.unitFiles.filter(({ path }) => !path.endsWith("/kubeadm-flags.env"));
  return digestOf([await host.readFile(KUBELET_CONFIG), ...own].map((file) => file?.content));
}

export async function recordKubeadmsWork(context: StepContext, facts: NodeFacts): Promise<void> {
  await context.journal.set(kubeletFilesEntry(context), await digestOfFiles(context, facts));
}

export async function keepKubelet(context: StepContext, version: string): Promise<void> {
  const facts = requireMember(context).facts?.node;
  const recorded = context.journal.get(kubeletFilesEntry(context));
  const isStillRunning = facts?.kubelet.runningVersion === version;
  const afresh = recorded && facts ? recorded !== (await digestOfFiles(context, facts)) : isStillRunning;
  await context.host.saveKubelet(version, { afresh });
}
