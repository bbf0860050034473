import { ADDON_OWNERS, type AddonOwners, surveyedOwners } from "../../../checks/drift/addons.js";
import type { KubeadmChoices } from "../../../host/types.js";
import { FIRST_MINOR_PATCHING_KUBE_PROXY } from "../../../kube/addons.js";
import { asPatches, PATCHES_DIR } from "../../../kube/patches.js";
import { manifestOf } from "../../../survey/components.js";
import { type Environment, sharedProxyVariables } from "../../../survey/proxy-variables.js";
import type { Member } from "../../../survey/types.js";
import { minorOf } from "../../../util/version.js";
import type { JobsContext, StepContext } from "../../context.js";
import { requireMember, requireTarget } from "../../context.js";
import { addonPatch, editsToKeep, KEEPS_EDITS } from "../keep-edits.js";
import { addonOwners, hostEntry, hostRecord, ownKubeProxyPatch } from "./record.js";

const COREDNS_PREFLIGHT = ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"];

/** What the choices depend on. The plan foresees it, and the run reads it. */
interface Situation {
  hasPatches: boolean;
  /** Absent on a worker. */
  owners?: AddonOwners;
  patchesKubeProxyItself: boolean;
  proxyEnvironment?: Environment;
}

/** How to run kubeadm on this host so that it leaves alone what is not its own. */
function choicesFor(member: Member, { hasPatches, owners, ...situation }: Situation): KubeadmChoices {
  const patchesDir = hasPatches ? PATCHES_DIR : undefined;
  if (!owners)
    return { patchesDir, skipPhases: [], ignorePreflightErrors: [], upgradeEtcd: false, proxyEnvironment: {} };
  // Add-ons are upgraded by whichever control plane is last, so each is told the same.
  const { kubeProxy, coreDns } = owners;
  const { manifests, kubeadmBackups = [] } = member.facts?.node ?? {};
  return {
    patchesDir,
    skipPhases: [
      ...(coreDns === "kubeadm" ? [] : ["addon/coredns"]),
      ...(kubeProxy === "kubeadm" && !situation.patchesKubeProxyItself ? [] : ["addon/kube-proxy"]),
    ],
    ignorePreflightErrors: coreDns === "kubeadm" ? [] : COREDNS_PREFLIGHT,
    upgradeEtcd:
      manifestOf(manifests, "etcd") !== undefined || kubeadmBackups.some((path) => path.endsWith("/etcd.yaml")),
    proxyEnvironment: situation.proxyEnvironment ?? sharedProxyVariables(member),
  };
}

export async function kubeadmChoices(context: StepContext): Promise<KubeadmChoices> {
  const member = requireMember(context);
  return choicesFor(member, {
    // The survey is older than the patches that this run installed.
    hasPatches: asPatches(await context.host.readFolder(PATCHES_DIR)).length > 0,
    owners: member.isControlPlane ? await addonOwners(context) : undefined,
    patchesKubeProxyItself: ownKubeProxyPatch(context) !== undefined,
    proxyEnvironment: hostRecord(context)?.proxyEnvironment,
  });
}

/** The same, as they will be once `keep_edits` has run. */
export function foreseenChoices(context: JobsContext): KubeadmChoices {
  const { survey, edits, hostName } = context;
  const member = requireMember(context);
  const path = survey.unfinished?.path ?? context.path;
  const keeping = edits?.keepEdits === true || KEEPS_EDITS.in(survey.unfinished) === true;
  const { review, files } = editsToKeep(context, keeping, edits?.patches);
  const hasKubeProxyPatch =
    hostEntry(hostName).in(survey.unfinished)?.kubeProxyPatch !== undefined ||
    Object.keys(addonPatch(review, "kubeproxydaemonset", keeping)).length > 0;
  return choicesFor(member, {
    hasPatches: files.length > 0 || asPatches(member.facts?.node.patches ?? []).length > 0,
    owners: member.isControlPlane ? (ADDON_OWNERS.in(survey.unfinished) ?? surveyedOwners(survey, path)) : undefined,
    patchesKubeProxyItself: hasKubeProxyPatch && minorOf(requireTarget(context)) < FIRST_MINOR_PATCHING_KUBE_PROXY,
  });
}
