import { type AddonOwners, OWNERS_NOTE, surveyedOwners } from "../../../checks/drift/addons.js";
import type { HostFile } from "../../../host/facts.js";
import { FIRST_MINOR_PATCHING_KUBE_PROXY } from "../../../kube/addons.js";
import type { Doc } from "../../../kube/yaml.js";
import type { Environment } from "../../../survey/proxy-variables.js";
import { KuberollError } from "../../../util/errors.js";
import { minorOf } from "../../../util/version.js";
import { type Notes, requireTarget, type StepContext } from "../../step.js";

/** What a resumed run must know of a host as it was. A host with none of it has no record. */
export interface HostRecord {
  proxyEnvironment?: Environment;
  unitFiles?: HostFile[];
  /** Strategic patches, for a kubeadm too old to apply them. */
  coreDnsPatch?: Doc;
  kubeProxyPatch?: Doc;
}

/** What putting edits back needs, which `abort` has too. */
export interface EditContext extends Pick<StepContext<unknown>, "api" | "survey" | "target" | "host" | "hostName"> {
  notes: { run: Notes };
  run?: Pick<StepContext<unknown>["run"], "plan">;
}

export function hostNote(name: string): string {
  return `drift/host/${name}`;
}

export function hostRecord({ notes, hostName }: EditContext): HostRecord | undefined {
  return notes.run.get<HostRecord>(hostNote(hostName));
}

/** The patch that kuberoll applies to kube-proxy at this version, since kubeadm cannot. */
export function ownKubeProxyPatch(context: EditContext): Doc | undefined {
  const isTooOld = minorOf(requireTarget(context)) < FIRST_MINOR_PATCHING_KUBE_PROXY;
  return isTooOld ? hostRecord(context)?.kubeProxyPatch : undefined;
}

/** Whose the add-ons were before the run changed anything. */
export function addonOwners({ notes, survey, run }: EditContext): Promise<AddonOwners> {
  return notes.run.remember(OWNERS_NOTE, () => {
    const owners = surveyedOwners(survey, survey.unfinished?.path ?? run?.plan.path ?? []);
    if (owners) return owners;
    throw new KuberollError(`Cannot tell which add-ons the cluster has: ${survey.cluster.error}`, {
      fix: "Run the same command again once an API server answers.",
    });
  });
}
