import { refusal } from "../../kube/client.js";
import { commandLineOf, flagValue } from "../../kube/flags.js";
import { awaitedNode } from "../../kube/node-health.js";
import { isServing, isTerminating, keyOf } from "../../kube/objects.js";
import { Collection, objectPath } from "../../kube/paths.js";
import type { ApiRequest, ConfigMap, Pod } from "../../kube/types.js";
import { mapsAt, valueAt } from "../../kube/yaml.js";
import { playEntry } from "../../survey/journal-entries.js";
import { digestOf } from "../../util/digest.js";
import { SECOND } from "../../util/duration.js";
import { InputError } from "../../util/errors.js";
import { attempt } from "../../util/reading.js";
import { lastLines } from "../../util/text.js";
import type { HostContext, PlanContext } from "../context.js";
import { defineStep } from "../step.js";
import { type Evidence, StepError } from "../step-error.js";
import { kubeProxyContainer } from "../upgrade/edits/restore-addons.js";
import { steadily } from "../waiting.js";
import { SCHEMAS, unknownFieldsIn } from "./fields.js";
import { storesIt } from "./limit.js";
import { configMapPath, editConfigMap } from "./store.js";
import {
  changesConfigMap,
  configMapDiff,
  labelOf,
  mergedText,
  type SrcArgs,
  srcArgs,
  type Wish,
  wishOf,
} from "./wish.js";

/**
 * kube-proxy has no readiness probe, so a DaemonSet's own rollout takes a pod that is about to crash for a good one and
 * goes on. Its pods are replaced here instead, one at a time, and the DaemonSet stays as it is.
 */

const KIND = "KubeProxyConfiguration";
const WORKLOAD = "DaemonSet kube-system/kube-proxy";
const UP_FOR_MS = 10 * SECOND;

interface Rollout {
  /** The ConfigMap's text before, and the digest of the new settings. Without that, it is being undone. */
  old: string;
  digest?: string;
  /** The UIDs of the pods that have the old text. */
  oldPods: string[];
  /** The Nodes on which kube-proxy worked, and so must again. The first is tried before the others. */
  working: string[];
}
const ROLLOUT = playEntry<Rollout>("reconfigure/kube-proxy");

function dueWish(context: PlanContext<SrcArgs>): Wish | undefined {
  const wish = wishOf(context, KIND);
  if (!changesConfigMap(wish)) return undefined;
  const daemonSet = context.survey.cluster.value?.addons.kubeProxy;
  const volumes = mapsAt(daemonSet, "spec", "template", "spec", "volumes");
  const readsIt =
    flagValue(commandLineOf(kubeProxyContainer(daemonSet)), "config")?.endsWith(`/${SCHEMAS[KIND].key}`) &&
    volumes.some((volume) => valueAt(volume, "configMap", "name") === SCHEMAS[KIND].configMap);
  if (readsIt) return storesIt(context, KIND) ? wish : undefined;
  throw new InputError(`${wish.place([])} would have no effect: no ${WORKLOAD} reads ${labelOf(KIND)}`, {
    fix: "Take the document out of the file.",
  });
}

/** A pod on a node that is down cannot be replaced, and reads the ConfigMap when it next starts. */
function reachablePods({ cluster }: HostContext): Pod[] {
  return cluster.podsOf(WORKLOAD).filter(({ spec }) => spec.nodeName && !awaitedNode(cluster, spec.nodeName));
}

function hasCrashed({ status }: Pod): boolean {
  return (status.containerStatuses ?? []).some(
    ({ restartCount, state }) => restartCount || state?.terminated || state?.waiting?.reason === "CrashLoopBackOff",
  );
}

async function logText({ api }: HostContext, pod: Pod, query: string): Promise<string | undefined> {
  const { value } = await attempt(() => api.find<unknown>(`${objectPath(Collection.pods, pod.metadata)}/log?${query}`));
  return typeof value === "string" ? value : undefined;
}

async function logOf(context: HostContext, pod: Pod): Promise<Evidence[]> {
  const text = await logText(context, pod, "tailLines=10");
  return text === undefined ? [] : [{ title: `The log of ${keyOf(pod)}`, lines: lastLines(text, 10) }];
}

/** A kube-proxy that is older than a field runs without it, and says so only as it starts. */
async function refuseIgnoredFields(context: HostContext, wish: Wish, node: string): Promise<void> {
  const pod = reachablePods(context).find((it) => it.spec.nodeName === node && isServing(it));
  const log = (pod && (await logText(context, pod, "limitBytes=65536"))) ?? "";
  const field = unknownFieldsIn(log).find((path) => valueAt(wish.patch, ...path.map(String)) !== undefined);
  if (field) throw new StepError(`${wish.place(field)} is unknown to this cluster's kube-proxy`);
}

async function evict({ api, waitUntil }: HostContext, pod: Pod): Promise<void> {
  const { name, namespace, uid } = pod.metadata;
  const deleteOptions = { preconditions: { uid } };
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace }, deleteOptions };
  const request: ApiRequest = { method: "POST", path: `${objectPath(Collection.pods, pod.metadata)}/eviction`, body };
  async function awaited(): Promise<string | undefined> {
    const response = await api.send(request);
    if (response.status === 429) return `a PodDisruptionBudget to let ${keyOf(pod)} go`;
    if (response.status < 300 || response.status === 404 || response.status === 409) return undefined;
    throw new StepError(refusal(request, response).message);
  }
  await waitUntil(awaited, { pollMs: SECOND });
}

/** Replaces the stale pods, and waits for the others on the `working` nodes. `inspect` and `onFirst` may throw. */
async function replacePods(
  context: HostContext,
  working: readonly string[],
  isStale: (pod: Pod) => boolean,
  inspect: () => Promise<void> = async () => {},
  onFirst?: (node: string) => Promise<void>,
): Promise<void> {
  const { cluster, clock, waitUntil } = context;
  const awaitedOn = (nodes: readonly string[]) => async (): Promise<string | undefined> => {
    await inspect();
    const served = new Set(
      cluster.podsOf(WORKLOAD).flatMap((it) => (isServing(it) && !isStale(it) ? it.spec.nodeName : [])),
    );
    const node = nodes.find((name) => !served.has(name) && cluster.node(name) && !awaitedNode(cluster, name));
    return node && `kube-proxy to run on ${node}`;
  };
  const awaitSteady = (nodes: readonly string[]): Promise<void> =>
    waitUntil(steadily(clock, UP_FOR_MS, "kube-proxy to stay up", awaitedOn(nodes)), { steadyMs: UP_FOR_MS });

  const others = reachablePods(context).flatMap(({ spec }) => spec.nodeName ?? []);
  for (const node of new Set([...working, ...others])) {
    const stale = reachablePods(context).filter((it) => it.spec.nodeName === node && isStale(it) && !isTerminating(it));
    for (const pod of stale) await evict(context, pod);
    if (node === working[0]) await awaitSteady([node]).then(() => onFirst?.(node));
    else if (working.includes(node)) await waitUntil(awaitedOn([node]));
  }
  if (working.length > 1) await awaitSteady(working);
}

function isOld({ oldPods }: Rollout): (pod: Pod) => boolean {
  const uids = new Set<string | undefined>(oldPods);
  return ({ metadata }) => uids.has(metadata.uid);
}

async function goBack(context: HostContext): Promise<void> {
  const { journal, waitUntil } = context;
  const rollout = journal.get(ROLLOUT);
  if (!rollout) return;
  await journal.set(ROLLOUT, { ...rollout, digest: undefined });
  await editConfigMap(context, KIND, () => rollout.old);
  await waitUntil(() => undefined);
  const wasOld = isOld(rollout);
  const tried = new Set(reachablePods(context).flatMap((pod) => (wasOld(pod) ? [] : pod.metadata.uid)));
  await replacePods(context, rollout.working, ({ metadata }) => tried.has(metadata.uid));
  await journal.set(ROLLOUT, undefined);
}

async function rollOut(context: HostContext, wish: Wish): Promise<void> {
  const { api, journal, waitUntil } = context;
  await waitUntil(() => undefined);
  const rollout = await journal.remember(ROLLOUT, async () => ({
    old: (await api.find<ConfigMap>(configMapPath(KIND)))?.data?.[SCHEMAS[KIND].key] ?? "",
    digest: digestOf(wish.patch),
    oldPods: context.cluster.podsOf(WORKLOAD).flatMap(({ metadata }) => metadata.uid ?? []),
    working: reachablePods(context).flatMap((pod) => (isServing(pod) ? (pod.spec.nodeName ?? []) : [])),
  }));
  await editConfigMap(context, KIND, (text) => mergedText(wish, text));
  const [wasOld, working] = [isOld(rollout), new Set<string | undefined>(rollout.working)];
  async function refuseCrashes(): Promise<void> {
    const crashed = reachablePods(context).find((it) => !wasOld(it) && working.has(it.spec.nodeName) && hasCrashed(it));
    if (!crashed) return;
    const logs = await logOf(context, crashed);
    throw new StepError(`kube-proxy on ${crashed.spec.nodeName} exits with the new settings`, { logs });
  }
  await replacePods(context, rollout.working, wasOld, refuseCrashes, (node) =>
    refuseIgnoredFields(context, wish, node),
  );
  await journal.set(ROLLOUT, undefined);
}

export const reconfigureKubeProxy = defineStep<SrcArgs>({
  name: "reconfigure_kube_proxy",
  summary: "Change kube-proxy's ConfigMap, and replace its pods.",
  title: () => "Update ConfigMap kube-proxy",
  args: srcArgs,
  role: "task",
  isObserved: true,
  localFile: ({ src }) => src,
  typicalSeconds: ({ survey }) => 20 + 3 * survey.members.length,
  isNeeded: (context) => dueWish(context) !== undefined,

  describe(context) {
    const wish = dueWish(context);
    return { detail: "and replace its pods, one at a time", diff: wish && configMapDiff(wish) };
  },

  async apply(context) {
    const wish = wishOf(context, KIND);
    const begun = context.journal.get(ROLLOUT);
    if (begun && (!wish || begun.digest !== digestOf(wish.patch))) await goBack(context);
    if (!wish || !(begun || dueWish(context))) return { changed: begun !== undefined };
    try {
      await rollOut(context, wish);
      return { changed: true };
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      const { error: trouble } = await attempt(() => goBack(context));
      const outcome = `The old ${labelOf(KIND)} is back, and kube-proxy runs with it on every node.`;
      throw new StepError(error.message, {
        details: [trouble === undefined ? outcome : `Going back failed too: ${trouble}`],
        logs: error.logs,
        fix: "Correct the file, then run the same command again.",
      });
    }
  },

  abort: goBack,
});
