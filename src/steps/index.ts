import { positionEntry } from "../survey/journal-entries.js";
import type { Survey } from "../survey/types.js";
import { renewCertificates } from "./certificates/renew.js";
import { renewKubeletCertificate } from "./certificates/renew-kubelet.js";
import { stageContainerd } from "./containerd/stage.js";
import { upgradeContainerd } from "./containerd/upgrade.js";
import { ansiblePlaybook } from "./modules/ansible-playbook.js";
import { assert } from "./modules/assert.js";
import { copy } from "./modules/copy.js";
import { debug } from "./modules/debug.js";
import { pause } from "./modules/pause.js";
import { reboot } from "./modules/reboot.js";
import { service } from "./modules/service.js";
import { command, shell } from "./modules/shell.js";
import { uri } from "./modules/uri.js";
import { waitFor } from "./modules/wait-for.js";
import { cordon, uncordon } from "./node/cordon.js";
import { drain } from "./node/drain.js";
import { osPatch } from "./node/os-patch.js";
import { settle } from "./node/settle.js";
import { waitForWorkloads } from "./node/wait-for-workloads.js";
import { reconfigureControlPlane } from "./reconfigure/control-plane.js";
import { reconfigureKubeProxy } from "./reconfigure/kube-proxy.js";
import { reconfigureKubelet } from "./reconfigure/kubelet.js";
import { storeConfiguration } from "./reconfigure/store.js";
import { archiveConfiguration, snapshotEtcd } from "./restore/backup.js";
import { reconnectKubelet, verifyRestoredNode } from "./restore/nodes.js";
import { replaceEtcdData } from "./restore/replace.js";
import { stageSnapshot } from "./restore/stage.js";
import { rollBackAddons } from "./rollback/addons.js";
import { rollBackConfiguration } from "./rollback/configuration.js";
import { rollBackKubeletFiles } from "./rollback/kubelet-files.js";
import { rollBackApiServer, rollBackControllers } from "./rollback/static-pods.js";
import { staticPod } from "./static-pod/index.js";
import type { Step } from "./step.js";
import { backUp } from "./upgrade/back-up.js";
import { installKubeadm, installKubelet } from "./upgrade/install.js";
import { keepEdits } from "./upgrade/keep-edits.js";
import { kubeadmUpgrade } from "./upgrade/kubeadm-upgrade.js";
import { restartKubelet } from "./upgrade/restart-kubelet.js";
import { restoreEdits } from "./upgrade/restore-edits.js";
import { stage } from "./upgrade/stage.js";
import { updateEtcd } from "./upgrade/update-etcd.js";

/** `abort` asks them in this order. */
const steps: Step[] = [
  stage,
  keepEdits,
  backUp,
  updateEtcd,
  installKubeadm,
  kubeadmUpgrade,
  restoreEdits,
  cordon,
  drain,
  installKubelet,
  restartKubelet,
  rollBackKubeletFiles,
  rollBackAddons,
  rollBackControllers,
  rollBackApiServer,
  rollBackConfiguration,
  settle,
  uncordon,
  waitForWorkloads,
  shell,
  command,
  copy,
  service,
  reboot,
  waitFor,
  uri,
  pause,
  assert,
  debug,
  ansiblePlaybook,
  osPatch,
  stageContainerd,
  upgradeContainerd,
  staticPod,
  reconfigureControlPlane,
  reconfigureKubelet,
  reconfigureKubeProxy,
  storeConfiguration,
  renewCertificates,
  renewKubeletCertificate,
  archiveConfiguration,
  snapshotEtcd,
  stageSnapshot,
  replaceEtcdData,
  reconnectKubelet,
  verifyRestoredNode,
];

export const allSteps: ReadonlyMap<string, Step> = new Map(steps.map((step) => [step.name, step]));

export function findStep(name: string): Step | undefined {
  return allSteps.get(name);
}

/** The step in which the unfinished run left the host. */
export function stoppedIn({ unfinished }: Survey, hostName: string): Step | undefined {
  return findStep(positionEntry(hostName).in(unfinished) ?? "");
}
