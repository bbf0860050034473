import { SETTING_REFUSED } from "../../checks/accept.js";
import { maskCredentials } from "../../checks/drift/show.js";
import { MANIFESTS_DIR } from "../../host/facts.js";
import { parseDocument } from "../../kube/yaml.js";
import { COMPONENTS, manifestPath } from "../../survey/components.js";
import { playEntry, type ScopedEntry } from "../../survey/journal-entries.js";
import type { Component } from "../../survey/types.js";
import { digestOf } from "../../util/digest.js";
import { KuberollError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { type PlanContext, requireMember, type StepContext } from "../context.js";
import { awaitEndpoint } from "../node/settle.js";
import { type Change, makeChange, pickUpChange } from "../static-pod/change.js";
import { manifestDiff } from "../static-pod/diff.js";
import { declaredPod } from "../static-pod/manifest.js";
import { awaitOwnApiServer, restoreManifests, reviveApiServer } from "../static-pod/restore.js";
import { defineStep, readingOf } from "../step.js";
import { StepError } from "../step-error.js";
import { askInPod, isPlain } from "../upgrade/ask/trial-pod.js";
import { pathFindings } from "./host-paths.js";
import { limitWarnings } from "./limit.js";
import { isChange, type ManifestEdit, readManifestEdits } from "./manifest-edits.js";
import { recordChanged, standing, undone } from "./outcome.js";
import { changesConfigMap, pendingWishes, type SrcArgs, srcArgs, type Wish, wishOf } from "./wish.js";

const KIND = "ClusterConfiguration";
const NAME = "reconfigure_control_plane";
/** They last until all of the host's components are up, so that one's failure takes the others back too. */
const changeEntry = (component: Component): ScopedEntry<Change> => playEntry(`reconfigure/${component}`);
/** The digest of the settings that those changes are for. */
const BEGUN_WITH = playEntry<string>("reconfigure/settings");

function planned(context: PlanContext<SrcArgs>): { edits: ManifestEdit[]; error?: string; isRead: boolean } {
  const reading = readingOf<ManifestEdit[]>(NAME, context);
  return { edits: reading?.value ?? [], error: reading?.error, isRead: reading?.value !== undefined };
}

class RefusedError extends StepError {}

/** A program that refuses its flags says so in a pod of its own, while the real one still serves. */
async function askPrograms(context: StepContext, edits: readonly ManifestEdit[]): Promise<void> {
  const { run, hostName } = context;
  if (run.acceptance.covers({ id: SETTING_REFUSED, subject: hostName })) return;
  const candidates = edits
    .map(({ component, content, path }) => ({ program: component, pod: parseDocument(content, path) }))
    .filter(isPlain);
  const refusing = candidates.length > 0 ? (await askInPod(context, candidates)).filter(({ refusal }) => refusal) : [];
  if (refusing.length === 0) return;
  throw new RefusedError(`${listOf(refusing.map(({ program }) => program))} would not start with the new settings`, {
    logs: refusing.map(({ program, refusal = [] }) => ({ title: `${program} says`, lines: refusal })),
  });
}

async function change(context: StepContext, component: Component, content: string): Promise<void> {
  const wanted = { path: manifestPath(component), pod: declaredPod(content), content };
  await makeChange(context, wanted, changeEntry(component));
  await awaitOwnApiServer(context);
}

async function undoAll(context: StepContext): Promise<void> {
  for (const component of COMPONENTS.toReversed()) await pickUpChange(context, undefined, changeEntry(component));
}

/** Sees through what a run that was cut short had begun, if that is still wanted. */
async function resume(context: StepContext, wish: Wish | undefined): Promise<void> {
  const { journal, host } = context;
  if (journal.get(BEGUN_WITH) !== digestOf(wish?.patch ?? {})) return undoAll(context);
  for (const component of COMPONENTS.filter((it) => journal.get(changeEntry(it)))) {
    const file = await host.readFile(manifestPath(component));
    if (file && (await pickUpChange(context, file.content, changeEntry(component))))
      await change(context, component, file.content);
  }
}

async function reconfigure(context: StepContext<SrcArgs>, wish: Wish | undefined): Promise<boolean> {
  const { host, journal, run } = context;
  await resume(context, wish);
  if (wish) {
    const manifests = await host.readFolder(MANIFESTS_DIR);
    const edits = (await readManifestEdits(wish, requireMember(context), host, manifests)).filter(isChange);
    await askPrograms(context, edits);
    await journal.set(BEGUN_WITH, digestOf(wish.patch));
    for (const { component, content } of edits) await change(context, component, content);
  }
  const changed = COMPONENTS.filter((component) => journal.get(changeEntry(component)));
  if (changed.length === 0) return false;
  await awaitEndpoint(context);
  await run.awaitHealthy();
  await recordChanged(context, KIND);
  // Without the digest, a resumed run takes back all that is left of them, and begins again.
  await journal.set(BEGUN_WITH, undefined);
  for (const component of changed) await journal.set(changeEntry(component), undefined);
  return true;
}

export const reconfigureControlPlane = defineStep<SrcArgs>({
  name: NAME,
  summary: "Change the control plane's manifests.",
  title: () => "Change the manifests",
  args: srcArgs,
  role: "task",
  effect: "restarts-static-pods",
  isObserved: true,
  localFile: ({ src }) => src,
  typicalSeconds: (context) => 45 * planned(context).edits.filter(isChange).length,

  async read(context) {
    const wish = wishOf(context, KIND);
    const member = requireMember(context);
    return wish ? readManifestEdits(wish, member, context.host, member.facts?.node.manifests ?? []) : [];
  },

  isNeeded(context) {
    const wish = wishOf(context, KIND);
    if (!wish || !requireMember(context).isControlPlane) return false;
    const { edits, isRead } = planned(context);
    return !isRead || edits.some((edit) => isChange(edit) || (edit.findings.length > 0 && changesConfigMap(wish)));
  },

  describe(context) {
    const edits = planned(context).edits.filter(isChange);
    if (edits.length === 0) return {};
    return {
      detail: `restarts ${listOf(edits.map(({ component }) => component))}`,
      diff: edits.map(({ path, old, content }) => manifestDiff(path, old, content)).join("\n"),
    };
  },

  async check({ args, ...rest }) {
    const context = args && { ...rest, args };
    const wish = context && wishOf(context, KIND);
    if (!context || !wish) return [];
    const { edits, error } = planned(context);
    if (error !== undefined) {
      const message = `kubeadm could not write the new manifests: ${maskCredentials(error)}`;
      return [{ id: SETTING_REFUSED, severity: "blocker", message, fix: "Correct that, and plan again." }];
    }
    const paths = await Promise.all(edits.filter(isChange).map((edit) => pathFindings(wish, edit, context.host)));
    return [
      ...edits.flatMap(({ findings }) => findings),
      ...paths.flat(),
      ...limitWarnings(context.survey, pendingWishes(context)),
    ];
  },

  async apply(context) {
    const wish = wishOf(context, KIND);
    if (wish && !planned(context).isRead)
      throw new KuberollError("src was not known when the plan was made", { fix: "Give it with -e or in vars." });
    try {
      return { changed: await reconfigure(context, wish) };
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      throw await undone(context, KIND, error, () => undoAll(context), !(error instanceof RefusedError));
    }
  },

  recover: (context) => reviveApiServer(context, COMPONENTS.map(changeEntry)),

  async abort(context) {
    if (context.journal.get(BEGUN_WITH) === undefined) return;
    if (await restoreManifests(context, COMPONENTS.map(changeEntry))) await awaitOwnApiServer(context);
    context.notice("warning", standing(context, KIND));
  },
});
