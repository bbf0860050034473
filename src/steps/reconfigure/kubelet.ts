import { z } from "zod";
import { unchecked } from "../../checks/findings.js";
import type { HostFile } from "../../host/facts.js";
import { isOurCordon } from "../../kube/marks.js";
import type { Pod } from "../../kube/types.js";
import { playEntry } from "../../survey/journal-entries.js";
import { groupBy } from "../../util/collections.js";
import { KuberollError } from "../../util/errors.js";
import { type HostContext, type PlanContext, requireMember, type StepContext } from "../context.js";
import { kubeletJournal } from "../evidence.js";
import { awaitSettled } from "../node/settle.js";
import { backupOf } from "../static-pod/change.js";
import { wantedDiff } from "../static-pod/diff.js";
import { defineStep, readingOf } from "../step.js";
import { StepError } from "../step-error.js";
import { restartAs } from "../upgrade/restart-kubelet.js";
import { drainReason } from "./drain-rule.js";
import { configElsewhere, hazardsOf, kubeletObjections } from "./kubelet-checks.js";
import { type KubeletEdit, type KubeletSources, kubeletEdit, readKubeletSources } from "./kubelet-edit.js";
import { limitWarnings } from "./limit.js";
import { recordChanged, standing, undone } from "./outcome.js";
import { changesConfigMap, pendingWishes, srcArgs, wishOf } from "./wish.js";

const KIND = "KubeletConfiguration";
const NAME = "reconfigure_kubelet";
/** Set from before the file is touched until the node is healthy, with either file. */
const KEPT = playEntry<{ path: string; backup: string; mode?: string }>("reconfigure/kubelet");
const WAS_TRIED = playEntry<true>("reconfigure/tried");

const args = srcArgs.extend({
  drained: z.boolean().default(false).describe("Takes the nodes on which the change needs a drain, and no others."),
});
type Args = z.infer<typeof args>;

interface Planned {
  sources: KubeletSources;
  /** Absent for a kubelet that reads no file. */
  edit?: KubeletEdit;
}

const podsByNode = new WeakMap<object, Map<string | undefined, Pod[]>>();

function surveyedPods(context: PlanContext): Pod[] {
  const { cluster } = context.survey;
  const pods = podsByNode.get(cluster) ?? groupBy(cluster.value?.pods ?? [], ({ spec }) => spec.nodeName);
  podsByNode.set(cluster, pods);
  return pods.get(requireMember(context).nodeName) ?? [];
}

function plannedEdit(context: PlanContext<Args>): KubeletEdit | undefined {
  return readingOf<Planned>(NAME, context)?.value?.edit;
}

/** A node that a run has begun to drain is finished that way, though it has fewer pods by now. */
function plannedDrain(context: PlanContext<Args>, edit: KubeletEdit | undefined): string | undefined {
  const { node } = requireMember(context);
  if (!edit?.fields.length) return undefined;
  return drainReason(edit, node, surveyedPods(context)) ?? (node && isOurCordon(node) ? "already" : undefined);
}

function restart(context: HostContext): Promise<void> {
  const { facts, kubeletVersion } = requireMember(context);
  return restartAs(context, facts?.node.versions.kubelet ?? kubeletVersion ?? "");
}

async function goBack(context: HostContext): Promise<void> {
  const { host, journal } = context;
  const kept = journal.get(KEPT);
  if (!kept) return;
  const old = await host.readFile(kept.backup);
  if (old) await host.writeFile(kept.path, old.content, { mode: kept.mode });
  else context.notice("warning", `${kept.path} cannot be put back: ${kept.backup} is gone.`);
  await restart(context);
}

async function install(context: StepContext, old: HostFile, content: string): Promise<void> {
  const { host, journal, run } = context;
  const { path, mode } = old;
  const backup = backupOf("kubelet-config.yaml", run.id);
  await host.writeFile(backup, old.content, { mode: "600" });
  await Promise.all([journal.set(WAS_TRIED, true), journal.set(KEPT, { path, backup, mode })]);
  try {
    await host.writeFile(path, content, { mode });
    await restart(context);
    await awaitSettled(context);
    await run.awaitHealthy();
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    if (error.logs.length === 0) error.logs.push(...(await kubeletJournal(host)));
    throw await undone(context, KIND, error, async () => {
      await goBack(context);
      await journal.set(KEPT, undefined);
    });
  }
  await recordChanged(context, KIND);
}

export const reconfigureKubelet = defineStep<Args>({
  name: NAME,
  summary: "Change the kubelet's configuration, and restart it.",
  title: () => "Reconfigure the kubelet",
  phase: "kubelet",
  args,
  role: "task",
  effect: "disturbs-node",
  isObserved: true,
  localFile: ({ src }) => src,
  typicalSeconds: ({ member }) => (member?.isControlPlane ? 25 : 12),

  async read(context): Promise<Planned | undefined> {
    const wish = wishOf(context, KIND);
    if (!wish) return undefined;
    const member = requireMember(context);
    const sources = await readKubeletSources(member, context.host);
    const file = member.facts?.node.kubelet.config;
    return { sources, edit: file && kubeletEdit(wish, member, file, sources) };
  },

  isNeeded(context) {
    const wish = wishOf(context, KIND);
    if (!wish) return false;
    if (!readingOf(NAME, context)) return true;
    const edit = plannedEdit(context);
    const isDue = !edit || edit.fields.length > 0 || (edit.findings.length > 0 && changesConfigMap(wish));
    return isDue && context.args.drained === (plannedDrain(context, edit) !== undefined);
  },

  describe(context) {
    const edit = plannedEdit(context);
    if (!edit?.fields.length) return {};
    const reason = plannedDrain(context, edit);
    return {
      detail: reason ? `drained ${reason}` : "its pods keep running",
      diff: wantedDiff(edit.path, edit.before, edit.after),
    };
  },

  async check({ args, ...rest }) {
    const context = args && { ...rest, args };
    const wish = context && wishOf(context, KIND);
    const node = rest.member?.facts?.node;
    if (!context || !wish || !node) return [];
    const { value, error } = readingOf<Planned>(NAME, context) ?? {};
    if (error !== undefined) return [{ ...unchecked("the kubelet's new settings", error), ifAccepted: undefined }];
    const edit = value?.edit;
    const isChange = edit !== undefined && edit.fields.length > 0;
    return [
      ...configElsewhere(context.hostName, node),
      ...(edit?.findings ?? []),
      ...(isChange ? hazardsOf(context, edit, surveyedPods(context)) : []),
      ...(isChange ? await kubeletObjections(context, node, wish, edit) : []),
      ...limitWarnings(context.survey, pendingWishes(context)),
    ];
  },

  async apply(context) {
    const { host, journal, cluster, args } = context;
    // Recovery has put back whatever an earlier run left.
    if (journal.get(KEPT)) await journal.set(KEPT, undefined);
    const wish = wishOf(context, KIND);
    if (!wish) return { changed: false };
    const { sources, edit: shown } = readingOf<Planned>(NAME, context)?.value ?? {};
    if (!sources || !shown)
      throw new KuberollError("src was not known when the plan was made", { fix: "Give it with -e or in vars." });
    if (!args.drained && plannedDrain(context, shown)) return { changed: false, skipped: true };

    const member = requireMember(context);
    const old = await host.readFile(shown.path);
    if (!old) throw new StepError(`${shown.path} is gone`, { fix: "Put it back, then run the same command again." });
    const edit = kubeletEdit(wish, member, old, sources);
    if (edit.fields.length === 0) return { changed: false };
    const reason = args.drained ? undefined : drainReason(edit, member.node, cluster.podsOn(member.nodeName));
    if (reason) {
      await context.run.rollBack(async () => {});
      throw new StepError(`${member.name} has come to need a drain, ${reason}`, {
        fix: "Run the same command again, and its plan will have one.",
      });
    }
    await install(context, old, edit.content);
    await journal.set(KEPT, undefined);
    return { changed: true };
  },

  /** The file cannot tell whether the kubelet has read it, so a change that was cut short is made anew. */
  async recover(context) {
    if (context.survey.cluster.value) await context.waitUntil(() => undefined);
    await goBack(context);
  },

  async abort(context) {
    if (context.journal.get(WAS_TRIED)) context.notice("warning", standing(context, KIND));
  },
});
