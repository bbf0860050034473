import type { Finding } from "../checks/types.js";
import type { Survey } from "../survey/types.js";
import { minorOf } from "../util/version.js";
import { type AddonOwner, FIRST_MINOR_SKIPPING_ADDONS, surveyedOwners } from "./addons.js";

function findingsFor(name: string, owner: AddonOwner, isRewritten: boolean): Finding[] {
  const subject = `kube-system/${name}`;
  if (owner === "kubeadm") return [];
  if (owner === "removed" && isRewritten) {
    const message = `${name} was removed, but its ConfigMap is there, so kubeadm before 1.32 installs it again. It runs for a moment, until kuberoll removes it.`;
    const fix = `Delete ConfigMap ${subject}, and kubeadm will not install it.`;
    return [{ id: "addon-removed", severity: "warning", subject, message, fix }];
  }
  if (owner === "removed") {
    const message = `${name} is not installed, and stays that way.`;
    return [{ id: "addon-removed", severity: "info", subject, message, fix: "Nothing to do." }];
  }
  if (!isRewritten) return [];
  const message = `kubeadm before 1.32 cannot be told to leave ${name} alone. It has kubeadm's settings for a moment, until kuberoll puts yours back.`;
  const fix = "Upgrade at a time when that moment does no harm.";
  return [{ id: "addon-restored", severity: "warning", subject, message, fix }];
}

export function addonFindings(survey: Survey, path: readonly string[]): Finding[] {
  const owners = survey.cluster.value && surveyedOwners(survey);
  if (!owners) return [];
  const cannotSkip = path.some((version) => minorOf(version) < FIRST_MINOR_SKIPPING_ADDONS);
  const isRewritten = (name: string): boolean => cannotSkip && survey.cluster.value?.configMaps[name] !== undefined;
  return [
    ...findingsFor("kube-proxy", owners.kubeProxy, isRewritten("kube-proxy")),
    ...findingsFor("coredns", owners.coreDns, isRewritten("coredns")),
  ];
}
