import { ADDON_OWNERS, type AddonOwners, surveyedOwners } from "../../../checks/drift/addons.js";
import type { HostFile } from "../../../host/facts.js";
import { FIRST_MINOR_PATCHING_KUBE_PROXY } from "../../../kube/addons.js";
import type { Doc } from "../../../kube/yaml.js";
import type { Entry } from "../../../survey/journal-entries.js";
import { runEntry } from "../../../survey/journal-entries.js";
import type { Environment } from "../../../survey/proxy-variables.js";
import { KuberollError } from "../../../util/errors.js";
import { minorOf } from "../../../util/version.js";
import type { HostContext } from "../../context.js";
import { requireTarget } from "../../context.js";

/** What a resumed run must know of a host as it was. A host with none of it has no record. */
export interface HostRecord {
  proxyEnvironment?: Environment;
  unitFiles?: HostFile[];
  /** Strategic patches, for a kubeadm too old to apply them. */
  coreDnsPatch?: Doc;
  kubeProxyPatch?: Doc;
}

export const hostEntry = (hostName: string): Entry<HostRecord> => runEntry(`drift/host/${hostName}`);

export function hostRecord({ journal, hostName }: HostContext): HostRecord | undefined {
  return journal.get(hostEntry(hostName));
}

/** The patch that kuberoll applies to kube-proxy at this version, since kubeadm cannot. */
export function ownKubeProxyPatch(context: HostContext): Doc | undefined {
  const isTooOld = minorOf(requireTarget(context)) < FIRST_MINOR_PATCHING_KUBE_PROXY;
  return isTooOld ? hostRecord(context)?.kubeProxyPatch : undefined;
}

/** Whose the add-ons were before the run changed anything. */
export function addonOwners({ journal, survey, path }: HostContext): Promise<AddonOwners> {
  return journal.remember(ADDON_OWNERS, () => {
    const owners = surveyedOwners(survey, survey.unfinished?.path ?? path);
    if (owners) return owners;
    throw new KuberollError(`Cannot tell which add-ons the cluster has: ${survey.cluster.error}`, {
      fix: "Run the same command again once an API server answers.",
    });
  });
}
