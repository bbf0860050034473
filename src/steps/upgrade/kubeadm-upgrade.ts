import { basename } from "node:path/posix";
import { hasOldContainerd, refusesCgroups } from "../../checks/host-requirements.js";
import type { Finding } from "../../checks/types.js";
import type { NodeFacts } from "../../host/facts.js";
import { hasSucceeded, isUnended } from "../../host/job-status.js";
import type { Job, JobStatus, KubeadmChoices } from "../../host/types.js";
import { FIRST_MINOR_SKIPPING_ADDONS } from "../../kube/addons.js";
import { readClusterConfiguration } from "../../kube/kubeadm-config.js";
import { kubeadmAheadOn, markKubeadmAhead } from "../../kube/marks.js";
import { releaseOf } from "../../kube/releases/lookup.js";
import { componentVersions, manifestImage, manifestOf } from "../../survey/components.js";
import { playEntry } from "../../survey/journal-entries.js";
import { controlPlanesOf } from "../../survey/members.js";
import { justMovedAway, MANIFESTS, movedAwayByRun } from "../../survey/moved-manifests.js";
import type { Member } from "../../survey/types.js";
import { digestOf } from "../../util/digest.js";
import { HOUR, SECOND } from "../../util/duration.js";
import { isOlder, minorOf } from "../../util/version.js";
import type { HostContext, HostOfPlay, JobsContext, StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";
import { explained, jobOutput, kubeletJournal, staticPodLog } from "../evidence.js";
import { awaitedControlPlane } from "../gates/control-plane.js";
import { awaitedLeader } from "../gates/leaders.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { foreseenChoices, kubeadmChoices } from "./edits/choices.js";
import { keepingObjects, putBackObjects } from "./edits/kept-objects.js";
import { restoreAddons } from "./edits/restore-addons.js";
import { pruneEtcdCopies } from "./etcd-copies.js";
import { recordKubeadmsWork } from "./kept-kubelet.js";
import {
  followKubeadm,
  followKubeadmPastEtcd,
  type KubeadmJob,
  lastComponentBegun,
  withPreflightApart,
} from "./kubeadm-job.js";
import { needsKubeadm } from "./kubeadm-need.js";
import { hasNewManifests, verifyControlPlane } from "./kubeadm-verify.js";
import { nodeFacts } from "./packages.js";
import { keepingConfigReadable } from "./readable-config.js";
import { reviveControlPlane, SPARE_API_MANIFEST } from "./revive.js";
import { keepingRuntimeSocket } from "./runtime-socket.js";
import { FEWEST_CONTROL_PLANES, hasOtherApiServers } from "./stop-api-server.js";

type Context = StepContext<NoArgs>;

const ACTION = playEntry<"apply" | "node">("action");
const MOST_TRIES = 3;
const PASSING_TROUBLE =
  /connection refused|connection reset|: EOF|leader changed|i\/o timeout|TLS handshake|no route to host|network is unreachable|Client\.Timeout|\[ERROR CreateJob\]/i;
const ROLLED_BACK = /rolled back|recovered everything/i;

/** `upgrade node` follows kubeadm-config, so until `apply` has finished on this host it would render the old version. */
async function chooseAction(context: Context, member: Member, target: string): Promise<"apply" | "node"> {
  const { api, journal, hostName } = context;
  const isConfigured = !isOlder((await readClusterConfiguration(api))?.version, target);
  if (member.isControlPlane) return journal.remember(ACTION, () => (isConfigured ? "node" : "apply"));
  if (isConfigured) return "node";
  throw new StepError(`${hostName}: the control plane is not at v${target} yet`, {
    fix: "Upgrade the control planes first, as the built-in playbook does.",
  });
}

function jobFor(
  context: HostOfPlay,
  action: "apply" | "node",
  choices: KubeadmChoices,
  findings: readonly Finding[],
): KubeadmJob {
  const waived = findings.flatMap((finding) => (finding.accepted && finding.preflightIgnores) || []);
  // The plan has made sure that the kubelet may run there. kubeadm does not look at that setting.
  if (refusesCgroups(context.survey.releases, requireMember(context), requireTarget(context)))
    waived.push("SystemVerification");
  // Likewise the plan has made sure that the runtime is upgraded ahead of the kubelet, if not of kubeadm.
  const release = releaseOf(context.survey.releases, requireTarget(context));
  if (release && hasOldContainerd(release, requireMember(context))) waived.push("ContainerRuntimeVersion");
  const ignorePreflightErrors = [
    ...new Set([...choices.ignorePreflightErrors, ...context.settings.ignorePreflightErrors, ...waived]),
  ];
  return { kind: "kubeadm-upgrade", action, version: requireTarget(context), ...choices, ignorePreflightErrors };
}

function foreseeJobs(context: JobsContext): Job[] {
  const { survey, playKey, jobsSoFar } = context;
  const [member, target] = [requireMember(context), requireTarget(context)];
  const hasRunOn = ({ name }: Member): boolean =>
    jobsSoFar(name).some((job) => job.kind === "kubeadm-upgrade" && job.version === target);
  const isConfigured =
    !member.isControlPlane ||
    !isOlder(survey.cluster.value?.configuredVersion, target) ||
    controlPlanesOf(survey).some(hasRunOn);
  const action = ACTION.of(playKey).in(survey.unfinished) ?? (isConfigured ? "node" : "apply");
  const job = jobFor(context, action, foreseenChoices(context), context.findings);
  const node = member.facts?.node;
  const replacesEtcd = job.upgradeEtcd && isOlder(member.components["kube-apiserver"], target);
  const endpoint = survey.members.find((other) => !other.isControlPlane && other.facts)?.facts?.node.apiServer;
  return (node && replacesEtcd && hasOtherApiServers(context, node, endpoint) && withPreflightApart(job)) || [job];
}

async function awaitNoKubeadm(context: HostContext): Promise<NodeFacts> {
  const readFacts = (): Promise<NodeFacts> => nodeFacts(context, { glance: !context.member?.isControlPlane });
  let facts = await readFacts();
  async function awaited(): Promise<string | undefined> {
    facts = await readFacts();
    return facts.kubeadmRunning ? "a kubeadm that is running to end" : undefined;
  }
  if (facts.kubeadmRunning) await context.waitUntil(awaited, { pollMs: 2 * SECOND, timeoutMs: HOUR });
  return facts;
}

/** kubeadm's preflight runs a Job and reads every control plane's Node, so it needs the cluster at work. */
async function awaitFitness(context: Context, member: Member): Promise<NodeFacts> {
  const { cluster, survey, clock, host, waitUntil } = context;
  const facts = await awaitNoKubeadm(context);
  if (member.isControlPlane) {
    await waitUntil(
      async () => (await awaitedControlPlane(cluster, member, host)) ?? awaitedLeader(cluster, survey, clock),
      { pollMs: SECOND / 4 },
    );
  }
  return facts;
}

async function failure({ host, hostName }: Context, action: string, status: JobStatus): Promise<StepError> {
  const command = `kubeadm upgrade ${action}`;
  const component = lastComponentBegun(status.stdout);
  const context = component ? [...(await staticPodLog(host, component)), ...(await kubeletJournal(host))] : [];
  return new StepError(
    `${hostName}: ${command} ${status.state === "exited" ? `failed with code ${status.code}` : "was cut short again and again"}`,
    {
      logs: [...jobOutput(command, status), ...context],
      fix: "Fix what kubeadm reports, then run the same command again.",
    },
  );
}

async function runKubeadm(context: Context, member: Member, target: string): Promise<void> {
  const { host, notice, journal } = context;
  const action = await chooseAction(context, member, target);
  for (let tries = 1; ; tries++) {
    const before = await awaitFitness(context, member);
    const job = jobFor(context, action, await kubeadmChoices(context), context.run.findings);
    const apiManifest = manifestOf(before.manifests, "kube-apiserver");
    const isApiOld =
      apiManifest !== undefined &&
      isOlder(componentVersions((name) => manifestImage(before.manifests, name))["kube-apiserver"], target);
    if (isApiOld) await host.writeFile(SPARE_API_MANIFEST, apiManifest.content, { mode: "600" });
    const manifests = Object.fromEntries(
      before.manifests.map(({ path, content }) => [basename(path), digestOf(content)]),
    );
    if (member.isControlPlane) await journal.set(MANIFESTS, manifests);
    const replacesEtcd = isApiOld && job.upgradeEtcd && manifestOf(before.manifests, "etcd") !== undefined;
    const status = await (replacesEtcd ? followKubeadmPastEtcd(context, job, before) : followKubeadm(context, job));
    if (hasSucceeded(status)) return recordKubeadmsWork(context, before);

    const wasCutShort = isUnended(status) || status.isStale;
    const gotThere = member.isControlPlane && hasNewManifests(await nodeFacts(context), target);
    const wasPassing = PASSING_TROUBLE.test(status.stderr) && !ROLLED_BACK.test(status.stderr);
    // Its later phases may not have run, and running it again is kubeadm's documented way to finish.
    if (tries === MOST_TRIES || !(wasCutShort || gotThere || wasPassing)) throw await failure(context, action, status);
    notice(
      "warning",
      `kubeadm ${status.state === "exited" ? `ended with code ${status.code}` : "was cut short"}; running it again.`,
    );
    if (member.isControlPlane)
      await reviveControlPlane(context, ({ kubeadmBackups }) => justMovedAway(host, kubeadmBackups, manifests));
  }
}

function upgradeNode(context: Context): Promise<void> {
  return keepingRuntimeSocket(context, () => runKubeadm(context, requireMember(context), requireTarget(context)));
}

const step = defineStep<NoArgs>({
  name: "kubeadm_upgrade",
  summary: "Run kubeadm upgrade",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  goes: "forward",
  upgrades: "manifests",
  effect: "restarts-static-pods",
  typicalSeconds({ member, survey }) {
    if (!member?.isControlPlane) return 2;
    const controlPlanes = controlPlanesOf(survey);
    const rollsKubeProxy = survey.cluster.value?.addons.kubeProxy && controlPlanes.at(-1) === member;
    // With fewer, no API server is stopped first, and the kubelet hangs on one whose etcd is being replaced.
    return (
      (controlPlanes.length >= FEWEST_CONTROL_PLANES ? 60 : 140) + (rollsKubeProxy ? 2.5 * survey.members.length : 0)
    );
  },
  isNeeded: needsKubeadm,
  describe: ({ member }) => ({ detail: member?.components.etcd && "then keeps only its newest copy of etcd's data" }),
  jobs: foreseeJobs,
  async apply(context) {
    if (requireMember(context).isControlPlane) {
      await keepingConfigReadable(context, () => keepingObjects(context, () => upgradeNode(context)));
      // An add-on that an old kubeadm has just rewritten must not roll out first.
      if (minorOf(requireTarget(context)) < FIRST_MINOR_SKIPPING_ADDONS) await restoreAddons(context);
    } else await upgradeNode(context);
    return { changed: true };
  },
  async verify(context) {
    const member = requireMember(context);
    if (!member.isControlPlane) return;
    await verifyControlPlane(context, member, requireTarget(context)).catch(async (error: unknown) => {
      throw await explained(error, context.host, member.nodeName);
    });
    await pruneEtcdCopies(context);
  },
  async recover(context) {
    const { host, member, survey } = context;
    if (!member?.isControlPlane) return;
    await awaitNoKubeadm(context);
    const jobs = member.facts?.jobs ?? [];
    await reviveControlPlane(context, (node) => movedAwayByRun(host, { node, jobs }, survey.unfinished));
  },
  abort: putBackObjects,
});

/** On a worker kubeadm only rewrites files, which the kubelet reads at its next start. */
const inService = defineStep<NoArgs>({
  ...step,
  effect: "prepares",
  isNeeded: (context) =>
    needsKubeadm(context) && isOlder(kubeadmAheadOn(requireMember(context).node), requireTarget(context)),
  async apply(context) {
    await keepingConfigReadable(context, () => upgradeNode(context));
    const node = await markKubeadmAhead(context.api, requireMember(context).nodeName, requireTarget(context));
    if (node) context.cluster.observeNode(node);
    return { changed: true };
  },
});

export const kubeadmUpgrade = defineStep<NoArgs>({ ...step, inService });
