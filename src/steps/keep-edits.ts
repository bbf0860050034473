import { z } from "zod";
import { FIRST_MINOR_SKIPPING_ADDONS } from "../drift/addons.js";
import { changesBetween, withChanges } from "../drift/changes.js";
import { overlay } from "../drift/compare.js";
import { coreDnsPatch, FIRST_MINOR_PATCHING_COREDNS } from "../drift/coredns.js";
import type { Doc } from "../drift/documents.js";
import { proxyVariables, sharedProxyVariables } from "../drift/proxy.js";
import { asPatches, readDrift } from "../drift/read.js";
import { addonOwners, type HostRecord, hostNote, hostRecord } from "../drift/record.js";
import { KUBE_PROXY_VARIABLES_NOTE, kubeProxyContainer } from "../drift/restore-addons.js";
import { keepersOf, type Review, reviewHost, suppliedTo } from "../drift/review.js";
import { SAVED_NOTE, saveAddons } from "../drift/saved-addons.js";
import { maskText } from "../drift/show.js";
import { type HostDrift, PATCHES_DIR, type PatchFile } from "../drift/types.js";
import { unitEdits } from "../drift/units.js";
import type { Member } from "../survey/types.js";
import { plural } from "../util/text.js";
import { isOlder, minorOf } from "../util/version.js";
import { defineStep, requireMember, requireTarget, type StepContext, StepError } from "./step.js";

type Context = StepContext<unknown>;

/** So that a run begun with --keep-edits keeps them, however it is resumed. */
export const KEEP_NOTE = "drift/keep-edits";

function isEmpty(value: object): boolean {
  return Object.keys(value).length === 0;
}

/** A resumed run has no reading, and may have been cut short before this host's edits were made safe. */
async function driftOf({ survey, host }: Context, member: Member, target: string): Promise<HostDrift | undefined> {
  if (survey.drift) return survey.drift.hosts.get(member.name);
  // By a later version they have been, and the survey may show the first one's half-done work.
  if (survey.unfinished?.path[0] !== target) return undefined;
  const version = member.isControlPlane ? member.components["kube-apiserver"] : member.kubeletVersion;
  if (!isOlder(version, target)) return undefined;
  return (await readDrift(survey, [member], () => host)).hosts.get(member.name);
}

function coreDnsPatchOf({ comparisons }: Review, keepEdits: boolean): Doc {
  const found = comparisons.find(({ subject }) => subject.target === "corednsdeployment");
  if (!found) return {};
  const { subject, next, lost, stuck } = found;
  const wanted = withChanges(next, keepEdits ? lost.filter((edit) => !stuck.includes(edit)) : []);
  return coreDnsPatch(
    changesBetween(subject.form(subject.plain), wanted).filter((change) => !subject.obstacle(change)),
  );
}

async function recordAddons(context: Context, member: Member, target: string): Promise<void> {
  const { notes, api, survey } = context;
  const owners = await addonOwners(context);
  if (minorOf(target) < FIRST_MINOR_SKIPPING_ADDONS && Object.values(owners).some((owner) => owner !== "kubeadm")) {
    await notes.run.remember(SAVED_NOTE, () => saveAddons(api, owners));
  }
  const daemonSet = survey.cluster.value?.addons.kubeProxy;
  const variables = proxyVariables(kubeProxyContainer(daemonSet));
  if (daemonSet && owners.kubeProxy === "kubeadm" && !isEmpty({ ...variables, ...sharedProxyVariables(member) })) {
    await notes.run.remember(KUBE_PROXY_VARIABLES_NOTE, () => variables);
  }
}

async function recordHost(context: Context, member: Member, keepEdits: boolean, patch: Doc): Promise<void> {
  const candidates: HostRecord = {
    proxyEnvironment: sharedProxyVariables(member),
    unitFiles: keepEdits ? unitEdits(member).map(({ file }) => file) : [],
    coreDnsPatch: patch,
  };
  const entries = Object.entries(candidates).filter(([, value]) => !isEmpty(value));
  if (entries.length > 0 && !hostRecord(context))
    await context.notes.run.set(hostNote(member.name), Object.fromEntries(entries));
}

async function install({ host, hostName }: Context, files: readonly PatchFile[]): Promise<number> {
  const missing = async (): Promise<PatchFile[]> => {
    const present = new Map(asPatches(await host.readFolder(PATCHES_DIR)).map(({ name, content }) => [name, content]));
    return files.filter(({ name, content }) => present.get(name) !== content);
  };
  const wanted = files.length > 0 ? await missing() : [];
  for (const { name, content } of wanted) await host.writeFile(`${PATCHES_DIR}/${name}`, content, { mode: "600" });
  const [absent] = wanted.length > 0 ? await missing() : [];
  if (!absent) return wanted.length;
  throw new StepError(`${PATCHES_DIR}/${absent.name} on ${hostName} is not as it was written`, {
    fix: "Find what else writes to that folder, then run the same command again.",
  });
}

export const keepEdits = defineStep({
  name: "keep_edits",
  summary: "Keep patches and note hand edits",
  args: z.strictObject({}),
  role: "support",
  typicalSeconds: () => 0,
  async apply(context) {
    const { survey, notes, run } = context;
    const [member, target] = [requireMember(context), requireTarget(context)];
    const path = survey.unfinished?.path ?? run.plan.path;
    const keeping = run.edits.keepEdits
      ? await notes.run.remember(KEEP_NOTE, () => true)
      : notes.run.get(KEEP_NOTE) === true;

    const drift = await driftOf(context, member, target);
    const review = drift && reviewHost(survey, member, drift, path, run.edits.patches);
    // The plan of a resumed run says nothing of drift.
    for (const { what, why } of (keeping && !survey.drift && review?.skipped) || []) {
      const message = `Could not look again for hand edits in ${what}: ${maskText(why)}`;
      context.emit({ type: "notice", level: "warning", host: member.name, message });
    }
    const patch = review && minorOf(target) < FIRST_MINOR_PATCHING_COREDNS ? coreDnsPatchOf(review, keeping) : {};
    if (member.isControlPlane) await recordAddons(context, member, target);
    await recordHost(context, member, keeping, patch);

    const files = review
      ? overlay(review.patches, keeping ? keepersOf(review) : [])
      : suppliedTo(member, run.edits.patches);
    const written = await install(context, files);
    return { changed: written > 0, msg: `${plural(written, "patch", "patches")} installed` };
  },
});
