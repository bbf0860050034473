import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { changesBetween, withChanges } from "../../checks/drift/changes.js";
import { keepersOf, type Review, reviewHost, suppliedTo } from "../../checks/drift/review.js";
import type { HostPatches } from "../../checks/drift/types.js";
import { unitEdits } from "../../checks/drift/units.js";
import { strategicPatchOf } from "../../checks/drift/workload-form.js";
import {
  FIRST_MINOR_PATCHING_COREDNS,
  FIRST_MINOR_PATCHING_KUBE_PROXY,
  FIRST_MINOR_SKIPPING_ADDONS,
} from "../../kube/addons.js";
import type { PatchFile, PatchTarget } from "../../kube/patches.js";
import { asPatches, overlay, PATCHES_DIR } from "../../kube/patches.js";
import type { Doc } from "../../kube/yaml.js";
import { runEntry } from "../../survey/journal-entries.js";
import { proxyVariables, sharedProxyVariables } from "../../survey/proxy-variables.js";
import type { Member } from "../../survey/types.js";
import { plural } from "../../util/text.js";
import { minorOf } from "../../util/version.js";
import type { HostOfPlay, StepContext } from "../context.js";
import { requireMember, requireTarget } from "../context.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { addonOwners, type HostRecord, hostEntry, hostRecord } from "./edits/record.js";
import { KUBE_PROXY_VARIABLES, kubeProxyContainer } from "./edits/restore-addons.js";
import { SAVED_ADDONS, saveAddons } from "./edits/saved-addons.js";

/** So that a run begun with --keep-edits keeps them, however it is resumed. */
export const KEEPS_EDITS = runEntry<true>("drift/keep-edits");

function isEmpty(value: object): boolean {
  return Object.keys(value).length === 0;
}

export function addonPatch(review: Review | undefined, target: PatchTarget, keepEdits: boolean): Doc {
  const found = review?.comparisons.find(({ subject }) => subject.target === target);
  if (!found) return {};
  const { subject, next, lost, stuck } = found;
  const wanted = withChanges(next, keepEdits ? lost.filter((edit) => !stuck.includes(edit)) : []);
  return strategicPatchOf(
    changesBetween(subject.form(subject.plain), wanted).filter((change) => !subject.obstacle(change)),
  );
}

async function recordAddons(context: StepContext, member: Member, target: string): Promise<void> {
  const { journal, api, survey } = context;
  const owners = await addonOwners(context);
  if (minorOf(target) < FIRST_MINOR_SKIPPING_ADDONS && Object.values(owners).some((owner) => owner !== "kubeadm")) {
    await journal.remember(SAVED_ADDONS, () => saveAddons(api, owners));
  }
  const daemonSet = survey.cluster.value?.addons.kubeProxy;
  const variables = proxyVariables(kubeProxyContainer(daemonSet));
  if (daemonSet && owners.kubeProxy === "kubeadm" && !isEmpty({ ...variables, ...sharedProxyVariables(member) })) {
    await journal.remember(KUBE_PROXY_VARIABLES, () => variables);
  }
}

/** A resumed run adds what was edited meanwhile, and keeps on record what its own work has since replaced. */
async function recordHost(context: StepContext, member: Member, keepEdits: boolean, review?: Review): Promise<void> {
  const minor = minorOf(requireTarget(context));
  const known = hostRecord(context) ?? {};
  const units = keepEdits ? unitEdits(member).map(({ file }) => file) : [];
  const candidates: HostRecord = {
    proxyEnvironment: known.proxyEnvironment ?? sharedProxyVariables(member),
    unitFiles: [...new Map([...(known.unitFiles ?? []), ...units].map((file) => [file.path, file])).values()],
    coreDnsPatch: minor < FIRST_MINOR_PATCHING_COREDNS ? addonPatch(review, "corednsdeployment", keepEdits) : {},
    kubeProxyPatch: minor < FIRST_MINOR_PATCHING_KUBE_PROXY ? addonPatch(review, "kubeproxydaemonset", keepEdits) : {},
  };
  const record = { ...known, ...Object.fromEntries(Object.entries(candidates).filter(([, value]) => !isEmpty(value))) };
  if (!isDeepStrictEqual(record, known)) await context.journal.set(hostEntry(member.name), record);
}

async function install({ host, hostName }: StepContext, files: readonly PatchFile[]): Promise<number> {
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

/** The host's hand edits, and the patches that it is to have. */
export function editsToKeep(
  context: HostOfPlay,
  keeping: boolean,
  supplied: HostPatches | undefined,
): { review?: Review; files: PatchFile[] } {
  const { survey } = context;
  const member = requireMember(context);
  const drift = survey.drift?.hosts.get(member.name);
  if (!drift) return { files: suppliedTo(member, supplied) };
  const review = reviewHost(survey, member, drift, survey.unfinished?.path ?? context.path, supplied);
  return { review, files: overlay(review.patches, keeping ? keepersOf(review) : []) };
}

export const keepEdits = defineStep({
  name: "keep_edits",
  summary: "Keep patches and note hand edits",
  title: () => "Install kubeadm patches, and record hand edits",
  phase: "prepare",
  args: z.strictObject({}),
  role: "support",
  effect: "prepares",
  typicalSeconds: () => 0,
  async apply(context) {
    const { journal, run, survey } = context;
    const [member, target] = [requireMember(context), requireTarget(context)];
    // A rollback runs no kubeadm upgrade, so only the packages can undo an edit.
    const keeping =
      run.edits.keepEdits || survey.goesBack
        ? await journal.remember(KEEPS_EDITS, () => true as const)
        : journal.get(KEEPS_EDITS) === true;

    const { review, files } = editsToKeep(context, keeping, run.edits.patches);
    if (member.isControlPlane && !survey.goesBack) await recordAddons(context, member, target);
    await recordHost(context, member, keeping, review);

    const written = await install(context, files);
    return { changed: written > 0, msg: `${plural(written, "patch", "patches")} installed` };
  },
});
