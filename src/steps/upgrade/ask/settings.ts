import { asPatches, overlay, type PatchFile } from "../../../kube/patches.js";
import { isKubeletShortOf } from "../../../survey/direction.js";
import type { Member, Survey } from "../../../survey/types.js";
import { getOrSet } from "../../../util/collections.js";
import { requireMember, type StepContext } from "../../context.js";
import { editsToKeep, KEEPS_EDITS } from "../keep-edits.js";
import { needsKubeadm } from "../kubeadm-need.js";

export const PER_NODE_FLAG = /^(--(?:node-ip|hostname-override|provider-id|address)=).*/;

export interface NodeSettings {
  /** Those on the path that it has yet to reach. */
  versions: string[];
  patches: PatchFile[];
  /** Equal for the hosts whose programs would give the same answers. */
  key: string;
}

/** The host that speaks for all with its settings, and whether it has. */
interface Asker {
  host: string;
  isDone: boolean;
}

/** A run has one survey, so this lasts as long as the run. */
const askers = new WeakMap<Survey, Map<string, Asker>>();

export function needsManifests(context: StepContext, target: string): boolean {
  return requireMember(context).isControlPlane && needsKubeadm({ ...context, target });
}

export function settingsOf(context: StepContext, member: Member): NodeSettings {
  const { run, journal, path, survey } = context;
  const { name, isControlPlane, facts } = member;
  const own = { ...context, member };
  const versions = path.filter((version) => isKubeletShortOf(survey, member, version) || needsManifests(own, version));
  const keeping = run.edits.keepEdits || journal.get(KEEPS_EDITS) === true;
  const { kubelet, builder, patches: installed = [] } = facts?.node ?? {};
  const patches = overlay(asPatches(installed), editsToKeep(own, keeping, run.edits.patches).files);
  const args = (kubelet?.nextArgs ?? kubelet?.args)?.map((word) => word.replace(PER_NODE_FLAG, "$1"));
  const config = builder === "kubeadm" && !survey.goesBack ? undefined : kubelet?.config?.content;
  const host = [isControlPlane && name, facts?.cgroupVersion, facts?.architecture];
  return { versions, patches, key: JSON.stringify([host, versions, args, config, patches]) };
}

export function askerFor({ survey, hostName }: StepContext, { key }: NodeSettings): Asker {
  const known = askers.get(survey) ?? new Map<string, Asker>();
  askers.set(survey, known);
  return getOrSet(known, key, () => ({ host: hostName, isDone: false }));
}

export function hostsWith(context: StepContext, { key }: NodeSettings): string[] {
  const selected = context.survey.members.filter(({ selected, facts }) => selected && facts);
  return selected.filter((member) => settingsOf(context, member).key === key).map(({ name }) => name);
}
