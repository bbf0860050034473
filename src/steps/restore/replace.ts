import { restoreFolder, STOPPED_MANIFESTS_DIR } from "../../host/etcd.js";
import type { Host } from "../../host/types.js";
import { Collection, SYSTEM_NAMESPACE, systemPath } from "../../kube/paths.js";
import { COMPONENTS, manifestPath } from "../../survey/components.js";
import { groupBy } from "../../util/collections.js";
import { SECOND } from "../../util/duration.js";
import { listOf } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { explained } from "../evidence.js";
import { awaitedApiServer, awaitedEtcd } from "../gates/control-plane.js";
import { awaitedLeader } from "../gates/leaders.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { note } from "../notes.js";
import { defineStep } from "../step.js";
import { asStepError, StepError } from "../step-error.js";
import { steadily } from "../waiting.js";
import { type EtcdMember, etcdMembersOf, isFirstControlPlane } from "./members.js";
import { hasReached, markerIn, REPLACED, type Restore, requireRestore, STARTED, snapshotIn } from "./progress.js";
import { describeTime } from "./snapshot-checks.js";
import { hasRestoredData } from "./stage.js";

const STOPPED_FOR_MS = 2 * SECOND;
const AGAIN = "Fix that, then run the same command again.";

/** A failure waits for the other members, so that nothing is still at work when it is reported. */
async function onEveryMember<T>(
  context: StepContext,
  work: (host: Host, member: EtcdMember) => Promise<T>,
): Promise<T[]> {
  const all = etcdMembersOf(context.survey).map((member) => work(context.hostNamed(member.host), member));
  await Promise.allSettled(all);
  return Promise.all(all);
}

function stoppedPath(component: string): string {
  return `${STOPPED_MANIFESTS_DIR}/${component}.yaml`;
}

/** With its manifests away, a host stays stopped through a reboot too. */
async function stop({ waitUntil, clock }: StepContext, host: Host): Promise<void> {
  for (const component of COMPONENTS.toReversed()) {
    const manifest = await host.readFile(manifestPath(component));
    if (!manifest) continue;
    await host.writeFile(stoppedPath(component), manifest.content, { mode: manifest.mode });
    await host.removeFile(manifest.path);
  }
  const awaited = "the control plane to stop";
  async function awaitedStop(): Promise<string | undefined> {
    const running = (await host.staticContainers()).filter(
      ({ namespace, pod }) => namespace === SYSTEM_NAMESPACE && COMPONENTS.some((component) => component === pod),
    );
    // Left to the kubelet, an API server would linger for its clients.
    await Promise.all(running.map(({ id }) => host.stopContainer(id)));
    return running.length > 0 ? awaited : undefined;
  }
  await waitUntil(steadily(clock, STOPPED_FOR_MS, awaited, awaitedStop), {
    pollMs: SECOND / 2,
    fix: `Look for a copy of a manifest in the kubelet's folder on ${host.name}. ${AGAIN}`,
  });
}

async function start(host: Host): Promise<void> {
  // It forgets its cache and its back-off. Restarted later, it could leave a half made sandbox in a pod's way for a minute.
  await host.restartKubelet();
  for (const component of COMPONENTS) {
    if (!(await host.exists(stoppedPath(component)))) continue;
    await host.restoreManifest(stoppedPath(component));
    await host.removeFile(stoppedPath(component));
  }
}

/** Returns where the member's earlier data is, if it had any. */
async function swap(host: Host, { dataDir }: EtcdMember, { id }: Restore): Promise<string | undefined> {
  const aside = `${dataDir}/kuberoll-replaced-${id}`;
  await host.replaceEtcdData?.(dataDir, aside).catch(asStepError);
  if ((await host.readFile(markerIn(dataDir)))?.content !== id)
    throw new StepError(`${host.name}: the restored data is not in ${dataDir}`, { fix: "Run the same command again." });
  return (await host.exists(aside)) ? aside : undefined;
}

async function replaceData(context: StepContext, restore: Restore): Promise<void> {
  const { journal, survey } = context;
  await onEveryMember(context, async (host, member) => {
    if (await hasRestoredData(host, member, restore)) return;
    throw new StepError(`${host.name}: ${restoreFolder(member.dataDir)} lacks the restored data`, {
      fix: "Run the same command again, which restores the snapshot there.",
    });
  });
  await note(context, "stopped", "The control plane is stopped, and stays so until the same command has finished.");
  await onEveryMember(context, (host) => stop(context, host));
  const places = await onEveryMember(context, async (host, member) => ({
    name: host.name,
    aside: await swap(host, member, restore),
  }));

  const kept = [...groupBy(places, ({ aside }) => aside)].flatMap(([aside, hosts]) =>
    aside ? `${aside} on ${listOf(hosts.map(({ name }) => name))}` : [],
  );
  await note(context, "restored", `etcd is back at the snapshot from ${describeTime(snapshotIn(survey) ?? {})}.`);
  if (kept.length > 0) {
    const text = `The data that it replaced is in ${kept.join("; ")}. It holds secrets: delete it once you are content.`;
    await note(context, `replaced/${restore.id}`, text);
  }
  await note(context, "next", restore.notes.join(" ") || undefined);
  await journal.set(REPLACED, restore.id);
}

async function awaitControlPlane(context: StepContext): Promise<void> {
  const { waitUntil, cluster, survey, clock, run } = context;
  const began = clock.now();
  for (const awaited of [awaitedEtcd, awaitedApiServer]) {
    for (const { host: name } of etcdMembersOf(survey)) {
      const host = run.directHost(name);
      await waitUntil(() => awaited(host), { pollMs: SECOND, fix: AGAIN }).catch(async (error: unknown) => {
        throw await explained(error, host, name);
      });
    }
  }
  await waitUntil(() => awaitedLeader(cluster, survey, clock, began), {
    fix: `Look at that component's log. ${AGAIN}`,
  });
}

/** As `kubectl rollout restart` does. */
async function restartAddons({ api, clock }: StepContext): Promise<void> {
  const annotations = { "kubectl.kubernetes.io/restartedAt": new Date(clock.now()).toISOString() };
  for (const path of [systemPath(Collection.daemonSets, "kube-proxy"), systemPath(Collection.deployments, "coredns")])
    await api.update(path, () => ({ spec: { template: { metadata: { annotations } } } }));
}

export const replaceEtcdData = defineStep<NoArgs>({
  name: "replace_etcd_data",
  summary: "Stop the control plane, replace etcd's data, and start it again.",
  args: noArgs,
  role: "task",
  isObserved: true,
  effect: "replaces-etcd",
  worksOffline: true,
  goesAlone: true,
  typicalSeconds: () => 60,
  isNeeded: (context) => isFirstControlPlane(context) && !hasReached(STARTED, context.survey),
  describe({ survey }) {
    const hosts = listOf(etcdMembersOf(survey).map(({ host }) => host));
    if (hasReached(REPLACED, survey)) return { detail: `only the start is left, on ${hosts}` };
    return { detail: `on ${hosts}; the present data is set aside` };
  },
  async apply(context) {
    const { journal } = context;
    const restore = requireRestore(context);
    // From here on the cluster may have served, so its data is never touched again.
    if (journal.get(REPLACED) !== restore.id) await replaceData(context, restore);
    await onEveryMember(context, start);
    await note(context, "stopped", undefined);
    await awaitControlPlane(context);
    if (!restore.revisionBump) await restartAddons(context);
    await journal.set(STARTED, restore.id);
    return { changed: true };
  },
});
