import { clusterConfiguration } from "../survey/configuration.js";
import { minorOf } from "../util/version.js";
import { controlPlanePath } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

/** Each kubeadm stores the configuration in its own form, so only the first on the path reads the present one. */
export function checkKubeadmConfig(input: CheckInput): Finding[] {
  const { survey } = input;
  const [first] = controlPlanePath(input);
  const apiVersion = String(clusterConfiguration(survey)?.apiVersion);
  const removal = survey.releases.minors.find(({ removedKubeadmApis }) => removedKubeadmApis.includes(apiVersion));
  if (!first || !removal || minorOf(first) < removal.minor) return [];
  return [
    {
      id: "kubeadm-config-outdated",
      severity: "blocker",
      subject: "kube-system/kubeadm-config",
      message: `ConfigMap kube-system/kubeadm-config holds a ${apiVersion} document, which kubeadm cannot read from 1.${removal.minor} on.`,
      fix: "Save its ClusterConfiguration as old.yaml on a control plane. There, run `kubeadm config migrate --old-config old.yaml --new-config new.yaml`, then `kubeadm init phase upload-config kubeadm --config new.yaml`.",
    },
  ];
}
