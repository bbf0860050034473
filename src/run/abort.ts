import { nodesWithoutNetwork } from "../checks/situation.js";
import type { Site } from "../host/backend.js";
import { type PackageName, STATE_DIR } from "../host/facts.js";
import { isOurCordon, isSteered, isTakenOut } from "../kube/marks.js";
import { deleteTestPods } from "../kube/test-pod.js";
import { HOOK_NAMES } from "../plan/playbook/types.js";
import { NoteKey } from "../plan/schedule-types.js";
import { undoScaleUps } from "../steps/node/scale-up.js";
import { holdsNote } from "../steps/upgrade/packages.js";
import { surveyWithJournal } from "../survey/survey.js";
import type { Member, Survey } from "../survey/types.js";
import { KuberollError } from "../util/errors.js";
import { lastLines, listOf } from "../util/text.js";
import { putBackEdits } from "./abort-edits.js";
import type { Control, Tools } from "./context.js";
import { takeControl } from "./control.js";
import type { NodeOutcome, RunIo } from "./events.js";
import { followJob, hasSucceeded } from "./jobs.js";
import { findUnfit } from "./left-cordoned.js";
import { NodeWatch } from "./node-watch.js";
import { recover } from "./recover.js";
import { openJournal } from "./runner.js";
import { describeMix, nodeOutcomes, skewProblem } from "./summary.js";
import { cleanUpHosts, removeMarks } from "./tidy.js";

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

/** Finishes a package transaction that was cut short, and puts back the holds that it lifted. */
async function mendPackages(
  tools: Tools,
  { name, facts }: Member,
  hold: PackageName[] | undefined,
  jobId: string,
): Promise<void> {
  const install = facts?.node.install;
  if (!install || !hold || (!install.interrupted && hold.every((held) => install.held.includes(held)))) return;
  const host = tools.host(name);
  await host.startJob(jobId, { kind: "repair-packages", hold });
  const status = await followJob(host, jobId, () => {});
  if (hasSucceeded(status)) return;
  throw new KuberollError(`${name}: its interrupted package transaction could not be finished`, {
    details: lastLines(`${status.stdout}\n${status.stderr}`, 10),
    fix: "Fix its packages by hand, then run `kuberoll abort` again.",
  });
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
  const underWay = new Set(unfinished?.inProgress.map(({ host }) => host));
  const midHooks = members
    .filter(({ name, host }) => underWay.has(name) && HOOK_NAMES.some((hook) => host?.vars.has(hook)))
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
    ...(unreached.length > 0 ? [`${listOf(unreached)} could not be reached, so nothing was tidied there.`] : []),
    ...(midHooks.length > 0
      ? [`No hook was run for ${listOf(midHooks)}: undo by hand whatever earlier hooks did for it.`]
      : []),
  ];
}

async function tidyUp(control: Control, before: Survey, io: RunIo): Promise<AbortResult> {
  const { site, cluster, settings } = control;
  await recover(control, before, true, io.stop);
  const survey = await surveyWithJournal(site, { depth: "system" });
  const { unfinished } = survey;
  const tools = control.tools({ settings, mustStop: () => io.stop?.aborted === true });
  const journal = openJournal(control, unfinished?.run ?? site.admin.uniqueId(), unfinished?.notes);
  const notes = journal.notes(NoteKey.runNotes);

  const involved = survey.members.filter(({ name, facts }) => facts && unfinished?.hosts.includes(name));
  for (const member of involved)
    await mendPackages(tools, member, notes.get(holdsNote(member.name)), `repair-packages-${site.admin.uniqueId()}`);
  await putBackEdits(tools, journal, survey);
  await undoScaleUps(tools.api, notes);
  await tools.waitUntil(() => undefined);
  await deleteTestPods(tools.api, cluster);
  cluster.withoutNetwork = nodesWithoutNetwork(survey);
  const watch = new NodeWatch(control, journal, survey.members);
  const unfit = await findUnfit(control, watch, survey, survey.members, tools.persistence.mustStop);
  const uncordoned = await removeMarks(tools.api, cluster, ({ metadata }) => !unfit.has(metadata.name));
  await cleanUpHosts(
    control,
    involved.filter((member) => !hasNoKubelet(member) && !unfit.has(member.nodeName)).map(({ name }) => name),
  );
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

/** Gives up the unfinished run and tidies up after it. Nothing is downgraded. */
export async function abortRun(site: Site, survey: Survey, io: RunIo): Promise<AbortResult> {
  const control = await takeControl(site, survey, "kuberoll abort", io);
  try {
    return await tidyUp(control, survey, io);
  } finally {
    await control.release();
  }
}
