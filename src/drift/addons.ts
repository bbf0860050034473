import type { Workload } from "../kube/types.js";
import type { Survey } from "../survey/types.js";
import { clusterConfiguration } from "./cluster-config.js";
import { valueAt } from "./documents.js";

/** Before it, kubeadm cannot be told to leave an add-on alone, and does so only if its ConfigMap is missing. */
export const FIRST_MINOR_SKIPPING_ADDONS = 32;

/**
 * Whose an add-on is. `kubespray` is a kube-proxy whose settings must stay, while kuberoll moves its image;
 * `own` is left as it is.
 */
export type AddonOwner = "kubeadm" | "kubespray" | "own" | "removed";

export interface AddonOwners {
  kubeProxy: AddonOwner;
  coreDns: AddonOwner;
}

export const OWNERS_NOTE = "drift/addons";

function isKubespray({ members }: Survey): boolean {
  return members.some(({ facts }) => facts?.node.builder === "kubespray");
}

function ownerOf(survey: Survey, workload: Workload | undefined, name: string, section: string): AddonOwner {
  if (!workload) return "removed";
  const isSomeoneElses =
    workload.metadata.labels?.["app.kubernetes.io/managed-by"] === "Helm" ||
    valueAt(clusterConfiguration(survey), section, "disabled") === true ||
    !survey.cluster.value?.configMaps[name];
  if (isSomeoneElses) return "own";
  if (!isKubespray(survey)) return "kubeadm";
  return name === "kube-proxy" ? "kubespray" : "own";
}

/** Undefined while the API is down. */
export function surveyedOwners(survey: Survey): AddonOwners | undefined {
  const addons = survey.cluster.value?.addons;
  return (
    addons && {
      kubeProxy: ownerOf(survey, addons.kubeProxy, "kube-proxy", "proxy"),
      coreDns: ownerOf(survey, addons.coreDns, "coredns", "dns"),
    }
  );
}

/** Whether the upgrade moves each add-on to the new version. */
export function expectedAddons(survey: Survey): { kubeProxy: boolean; coreDns: boolean } {
  // An unfinished run may have been cut short while kubeadm had a removed add-on back.
  const recorded = [...(survey.unfinished?.notes ?? [])].find(([key]) => key.endsWith(OWNERS_NOTE))?.[1];
  const owners = (recorded as AddonOwners | undefined) ?? surveyedOwners(survey);
  return {
    kubeProxy: owners?.kubeProxy === "kubeadm" || owners?.kubeProxy === "kubespray",
    coreDns: owners?.coreDns === "kubeadm",
  };
}
