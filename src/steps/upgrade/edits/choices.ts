import type { KubeadmChoices } from "../../../host/types.js";
import { asPatches, PATCHES_DIR } from "../../../kube/patches.js";
import { manifestOf } from "../../../survey/components.js";
import { sharedProxyVariables } from "../../../survey/proxy-variables.js";
import type { StepContext } from "../../context.js";
import { requireMember } from "../../context.js";
import { addonOwners, hostRecord, ownKubeProxyPatch } from "./record.js";

const COREDNS_PREFLIGHT = ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"];

/** How to run kubeadm on this host so that it leaves alone what is not its own. */
export async function kubeadmChoices(context: StepContext): Promise<KubeadmChoices> {
  const member = requireMember(context);
  // The survey is older than the patches that this run installed.
  const hasPatches = asPatches(await context.host.readFolder(PATCHES_DIR)).length > 0;
  const patchesDir = hasPatches ? PATCHES_DIR : undefined;
  if (!member.isControlPlane) {
    return { patchesDir, skipPhases: [], ignorePreflightErrors: [], upgradeEtcd: false, proxyEnvironment: {} };
  }
  // Add-ons are upgraded by whichever control plane is last, so each is told the same.
  const { kubeProxy, coreDns } = await addonOwners(context);
  const { manifests, kubeadmBackups = [] } = member.facts?.node ?? {};
  return {
    patchesDir,
    skipPhases: [
      ...(coreDns === "kubeadm" ? [] : ["addon/coredns"]),
      ...(kubeProxy === "kubeadm" && !ownKubeProxyPatch(context) ? [] : ["addon/kube-proxy"]),
    ],
    ignorePreflightErrors: coreDns === "kubeadm" ? [] : COREDNS_PREFLIGHT,
    upgradeEtcd:
      manifestOf(manifests, "etcd") !== undefined || kubeadmBackups.some((path) => path.endsWith("/etcd.yaml")),
    proxyEnvironment: hostRecord(context)?.proxyEnvironment ?? sharedProxyVariables(member),
  };
}
