import { backUp } from "./back-up.js";
import { cordon, uncordon } from "./cordon.js";
import { drain } from "./drain.js";
import { installKubeadm, installKubelet } from "./install.js";
import { keepEdits } from "./keep-edits.js";
import { kubeadmUpgrade } from "./kubeadm-upgrade.js";
import { restartKubelet } from "./restart-kubelet.js";
import { restoreEdits } from "./restore-edits.js";
import { settle } from "./settle.js";
import { stage } from "./stage.js";
import type { Step } from "./step.js";
import { taskSteps } from "./tasks/index.js";
import { waitForWorkloads } from "./wait-for-workloads.js";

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
