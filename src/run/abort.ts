import type { Site } from "../host/backend.js";
import { STATE_DIR } from "../host/facts.js";
import { isOurCordon, isSteered, isTakenOut } from "../kube/marks.js";
import { deleteTestPods } from "../kube/test-pod.js";
import { nodesWithoutNetwork } from "../survey/health.js";
import { runOriginIn } from "../survey/run-origin.js";
import { surveyWithJournal } from "../survey/survey.js";
import type { Member, Survey } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { cleanUpHosts, removeMarks } from "./clean-up.js";
import type { Control } from "./context.js";
import { takeControl } from "./control.js";
import { recordFailure } from "./ending.js";
import type { NodeOutcome, RunIo } from "./events.js";
import { findUnfit } from "./left-cordoned.js";
import { abortSteps, owedHooks } from "./leftovers.js";
import { NodeWatch } from "./node-watch.js";
import { recover } from "./recover.js";
import { describeMix, nodeOutcomes, skewProblem } from "./summary.js";

export interface AbortResult {
  format: 1;
  /** The command that was given up, if a run was unfinished. */
  aborted?: string;
  uncordoned: string[];
  /** The Nodes that keep kuberoll's cordon, since they are not healthy. */
  stillCordoned: string[];
  /** Whether Kubernetes supports the mix of versions that is left. */
  supported: boolean;
  nodes: NodeOutcome[];
  /** A sentence each. */
  notes: string[];
}

export function hasAnythingToAbort({ unfinished, members }: Survey): boolean {
  return unfinished !== undefined || members.some(({ node }) => node && (isTakenOut(node) || isSteered(node)));
}

export function nothingToAbort({ members }: Survey): AbortResult {
  const nodes = nodeOutcomes(members);
  return {
    format: 1,
    uncordoned: [],
    stillCordoned: [],
    supported: skewProblem(nodes) === undefined,
    nodes,
    notes: ["No run is unfinished.", describeMix(nodes)],
  };
}

/** What a dry run shows. */
export function wouldAbort(survey: Survey): AbortResult {
  const standing = nothingToAbort(survey);
  const uncordoned = survey.members.flatMap(({ node, nodeName }) => (node && isOurCordon(node) ? nodeName : []));
  const notes = [
    ...(uncordoned.length > 0 ? [`Giving it up would uncordon ${listOf(uncordoned, 20)}, if healthy.`] : []),
    describeMix(standing.nodes),
  ];
  return { ...standing, aborted: survey.unfinished?.command, uncordoned, notes };
}

function hasNoKubelet({ facts }: Member): boolean {
  return facts?.node.kubelet.active === false;
}

function leftovers({ members, unfinished }: Survey): string[] {
  const unrestarted = members
    .filter(({ facts, kubeletVersion }) => facts?.node.kubelet.active && facts.node.versions.kubelet !== kubeletVersion)
    .map(({ name }) => name);
  const stopped = members.filter(hasNoKubelet).map(({ name }) => name);
  const unreached = members
    .filter(({ name, facts }) => !facts && unfinished?.hosts.includes(name))
    .map(({ name }) => name);
  return [
    ...(unrestarted.length > 0
      ? [`${listOf(unrestarted)}: the installed kubelet is not the one that runs, and takes over at its next restart.`]
      : []),
    ...(stopped.length > 0
      ? [
          `${listOf(stopped)}: the kubelet is not running. See \`journalctl -u kubelet\` there. Any copy of the earlier one stays in ${STATE_DIR}.`,
        ]
      : []),
    ...(unreached.length > 0 ? [`${listOf(unreached)} could not be reached, so nothing was cleaned up there.`] : []),
    ...owedHooks(unfinished, members),
  ];
}

/** With no run unfinished, taking kuberoll's marks off is a run of its own. */
function recordAbort(control: Control, { unfinished, clusterId }: Survey): Promise<void> {
  const { playbook = "abort", path = [], hosts = [] } = unfinished ?? {};
  const { run } = control.openJournal(unfinished);
  const standalone = !unfinished || undefined;
  return control.history.begin(
    { run, playbook, path, ...runOriginIn(unfinished), clusterId, standalone, hosts, accepted: [] },
    unfinished,
  );
}

async function giveUp(control: Control, before: Survey, io: RunIo): Promise<AbortResult> {
  const { site, cluster, settings } = control;
  await recordAbort(control, before);
  await recover(control, before, true, io.stop);
  const survey = await surveyWithJournal(site, { depth: "system" });
  await recordAbort(control, survey);
  const { unfinished } = survey;
  const mustStop = (): boolean => io.stop?.aborted === true;
  const tools = control.tools({ settings, mustStop });
  const journal = control.openJournal(unfinished);
  const involved = survey.members.filter(({ name, facts }) => facts && unfinished?.hosts.includes(name));
  await abortSteps(control, journal, survey, mustStop);
  await tools.waitUntil(() => undefined);
  await deleteTestPods(tools.api, cluster);
  cluster.withoutNetwork = nodesWithoutNetwork(survey);
  const watch = new NodeWatch(control, journal, survey.members);
  const unfit = await findUnfit(control, watch, survey, survey.members, mustStop);
  const uncordoned = await removeMarks(tools.api, cluster, ({ metadata }) => !unfit.has(metadata.name));
  await cleanUpHosts(
    control,
    involved.filter((member) => !hasNoKubelet(member) && !unfit.has(member.nodeName)).map(({ name }) => name),
  );
  await control.history.end(unfinished ? "given-up" : "done");
  if (unfinished) await journal.end();

  const nodes = nodeOutcomes(survey.members, cluster);
  return {
    format: 1,
    aborted: unfinished?.command,
    uncordoned,
    stillCordoned: [...unfit.keys()],
    supported: skewProblem(nodes) === undefined,
    nodes,
    notes: [
      ...unfit.values(),
      ...(unfit.size > 0 ? ["Fix what is wrong, then run `kuberoll abort` again to uncordon."] : []),
      ...leftovers(survey),
      describeMix(nodes),
    ],
  };
}

/** Gives up the unfinished run and cleans up after it. Nothing is downgraded. */
export async function abortRun(site: Site, survey: Survey, io: RunIo, reason?: string): Promise<AbortResult> {
  const control = await takeControl(site, survey, "kuberoll abort", io, reason);
  try {
    return await giveUp(control, survey, io);
  } catch (error) {
    await recordFailure(control, error);
    throw error;
  } finally {
    await control.release();
  }
}
