import { expectedAddons } from "../../checks/drift/addons.js";
import { unreadableObjects } from "../../checks/rollback/newer-objects.js";
import { addonVersion } from "../../kube/addons.js";
import { kubeletVersionOf } from "../../kube/objects.js";
import { componentImage, manifestPath } from "../../survey/components.js";
import { playEntry, type ScopedEntry } from "../../survey/journal-entries.js";
import { controlPlanesOf } from "../../survey/members.js";
import { readAddons } from "../../survey/read-cluster.js";
import { type NewerObjects, readNewerObjects } from "../../survey/read-newer-objects.js";
import type { Component } from "../../survey/types.js";
import { SECOND } from "../../util/duration.js";
import { listOf } from "../../util/text.js";
import { imageVersion, isNewer } from "../../util/version.js";
import { type HostOfPlay, requireMember, requireTarget, type StepContext } from "../context.js";
import { awaitedControlPlane, awaitedEtcd, mirrorKey } from "../gates/control-plane.js";
import { awaitedLeader } from "../gates/leaders.js";
import { withResyncs } from "../node/resync.js";
import { awaitEndpoint } from "../node/settle.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import type { Change } from "../static-pod/change.js";
import { makeChange, pickUpChange } from "../static-pod/change.js";
import { declaredPod } from "../static-pod/manifest.js";
import { awaitOwnApiServer, restoreManifests, reviveApiServer } from "../static-pod/restore.js";
import { defineStep, type Step, type StepResult } from "../step.js";
import { StepError } from "../step-error.js";
import { nodeFacts } from "../upgrade/packages.js";
import { earlierManifests, goalOf } from "./manifest.js";

type Context = StepContext<NoArgs>;

const changeEntry = (component: Component): ScopedEntry<Change> => playEntry(`rollback/${component}`);

/** Whatever a playbook says, nothing is left newer than an API server. */
async function requireNothingNewer(
  { api, cluster, survey, hostName, waitUntil }: Context,
  target: string,
): Promise<void> {
  await waitUntil(() => undefined);
  const kubelets = [...cluster.nodes()].filter((node) => isNewer(kubeletVersionOf(node), target));
  const proxy = expectedAddons(survey).kubeProxy ? addonVersion((await readAddons(api)).kubeProxy) : undefined;
  const newer = [
    ...kubelets.map(({ metadata }) => `the kubelet on ${metadata.name}`),
    ...(isNewer(proxy, target) ? ["kube-proxy"] : []),
  ];
  if (newer.length === 0) return;
  throw new StepError(`${hostName}: ${listOf(newer)} would be newer than its API server`, {
    fix: "Roll those back first, as the built-in playbook does.",
  });
}

/** The drains may have taken hours since the plan looked. If that could not look, the operator has waived it. */
async function requireReadableObjects(context: Context, target: string): Promise<void> {
  const { survey, cluster, run, hostName, waitUntil } = context;
  if (survey.newerObjects?.error !== undefined) return;
  let found: NewerObjects[] = [];
  await waitUntil(async () => {
    const servers = controlPlanesOf(survey).map((member) => ({
      host: run.directHost(member.name),
      version: imageVersion(componentImage(cluster.pod(mirrorKey("kube-apiserver", member)), "kube-apiserver")),
    }));
    found = await readNewerObjects(survey, target, servers);
    return undefined;
  });
  const findings = found.map((it) => unreadableObjects(it, target)).filter((it) => !run.acceptance.covers(it));
  if (!findings[0]) return;
  throw new StepError(`${hostName}: the cluster now has objects that its earlier API server could not read`, {
    details: findings.map(({ message }) => message),
    fix: `${findings[0].fix} Then run the same command again.`,
  });
}

async function replace(context: Context, component: Component, content: string): Promise<void> {
  const entry = changeEntry(component);
  const wanted = { path: manifestPath(component), pod: declaredPod(content), content };
  await withResyncs(context, () => makeChange(context, wanted, entry));
  await awaitOwnApiServer(context);
  await context.journal.set(entry, undefined);
}

async function rollBack(context: Context, components: readonly Component[]): Promise<StepResult> {
  const { host, journal } = context;
  const target = requireTarget(context);
  const begun = components.filter((component) => journal.get(changeEntry(component)));
  for (const component of begun) {
    const { content } = (await host.readFile(manifestPath(component))) ?? {};
    if (content && (await pickUpChange(context, content, changeEntry(component))))
      await replace(context, component, content);
  }
  const manifests = await earlierManifests(context, await nodeFacts(context), components);
  for (const { component, content } of manifests) {
    if (component === "kube-apiserver") {
      await requireNothingNewer(context, target);
      await requireReadableObjects(context, target);
    }
    await replace(context, component, content);
  }
  return { changed: begun.length + manifests.length > 0 };
}

async function verify(context: Context): Promise<void> {
  const { cluster, survey, clock, host, waitUntil } = context;
  await waitUntil(
    async () =>
      (await awaitedControlPlane(cluster, requireMember(context), host)) ??
      (await awaitedEtcd(host)) ??
      awaitedLeader(cluster, survey, clock),
    { pollMs: SECOND / 2, fix: "Look at that component's log, then run the same command again." },
  );
  await awaitEndpoint(context);
}

function staticPodStep(components: readonly Component[], secondsEach: number): Omit<Step<NoArgs>, "name" | "summary"> {
  const entries = components.map(changeEntry);
  const dueOn = (context: HostOfPlay): Component[] =>
    components.filter((component) => goalOf(context, component, requireMember(context).components[component]));
  return {
    phase: "kubeadm",
    args: noArgs,
    role: "upgrade",
    goes: "back",
    effect: "restarts-static-pods",
    typicalSeconds: (context) => secondsEach * dueOn(context).length,
    isNeeded: (context) => dueOn(context).length > 0,
    describe: (context) => ({ detail: dueOn(context).length > 0 ? `restarts ${listOf(dueOn(context))}` : undefined }),
    apply: (context) => rollBack(context, components),
    verify,
    recover: (context) => reviveApiServer(context, entries),
    async abort(context) {
      if (await restoreManifests(context, entries)) await awaitOwnApiServer(context);
    },
  };
}

export const rollBackControllers = defineStep<NoArgs>({
  name: "roll_back_controllers",
  summary: "Roll back the scheduler and the controller manager",
  ...staticPodStep(["kube-scheduler", "kube-controller-manager"], 35),
});

export const rollBackApiServer = defineStep<NoArgs>({
  name: "roll_back_api_server",
  summary: "Roll back the API server and etcd",
  upgrades: "manifests",
  ...staticPodStep(["kube-apiserver", "etcd"], 40),
});
