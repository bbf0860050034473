import { taskSteps } from "./modules/index.js";
import { cordon, uncordon } from "./node/cordon.js";
import { drain } from "./node/drain.js";
import { settle } from "./node/settle.js";
import { waitForWorkloads } from "./node/wait-for-workloads.js";
import type { Step } from "./step.js";
import { backUp } from "./upgrade/back-up.js";
import { installKubeadm, installKubelet } from "./upgrade/install.js";
import { keepEdits } from "./upgrade/keep-edits.js";
import { kubeadmUpgrade } from "./upgrade/kubeadm-upgrade.js";
import { restartKubelet } from "./upgrade/restart-kubelet.js";
import { restoreEdits } from "./upgrade/restore-edits.js";
import { stage } from "./upgrade/stage.js";

const steps: Step[] = [
  stage,
  keepEdits,
  backUp,
  installKubeadm,
  kubeadmUpgrade,
  restoreEdits,
  cordon,
  drain,
  installKubelet,
  restartKubelet,
  settle,
  uncordon,
  waitForWorkloads,
  ...taskSteps,
];

export const allSteps: ReadonlyMap<string, Step> = new Map(steps.map((step) => [step.name, step]));

export function findStep(name: string): Step | undefined {
  return allSteps.get(name);
}
