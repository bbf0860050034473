import { FIRST_MINOR_SKIPPING_ADDONS } from "../../kube/addons.js";
import type { Survey } from "../../survey/types.js";
import { minorOf } from "../../util/version.js";
import type { Finding } from "../types.js";
import { type AddonOwner, coreDnsVersion, isKubespray, surveyedOwners } from "./addons.js";

/** For an add-on that kubeadm must leave alone, and cannot be told to. */
function rewritten(survey: Survey, name: string, owner: AddonOwner): Finding {
  const subject = `kube-system/${name}`;
  if (owner === "removed") {
    return {
      id: "addon-removed",
      severity: "blocker",
      subject,
      message: `${name} was removed, but its ConfigMap is there, so kubeadm before 1.32 installs it again.`,
      fix: `Delete ConfigMap ${subject}, and kubeadm will not install it.`,
      ifAccepted: "It runs for a moment, until kuberoll removes it. A kube-proxy leaves its rules on every node.",
    };
  }
  const common = { id: "addon-restored", subject };
  const message = `kubeadm before 1.32 cannot be told to leave ${name} alone.`;
  const moment = "It has kubeadm's settings and version for a moment, until kuberoll puts yours back.";
  // Kubespray's add-ons differ from kubeadm's in known ways, none of which stops them working.
  if (isKubespray(survey)) {
    const fix = "Upgrade at a time when that moment does no harm.";
    return { ...common, severity: "warning", message: `${message} ${moment}`, fix };
  }
  const fix = `Have ${name} read a ConfigMap of another name, and delete ${subject}: kubeadm then passes it over.`;
  return { ...common, severity: "blocker", message, fix, ifAccepted: moment };
}

function leftAlone(survey: Survey, name: string, owner: AddonOwner): Finding[] {
  const note = (id: string, message: string): Finding[] => [
    { id, severity: "info", subject: `kube-system/${name}`, message, fix: "Nothing to do." },
  ];
  switch (owner) {
    case "removed":
      return note("addon-removed", `${name} is not installed, and stays that way.`);
    case "newer":
      return note("addon-kept", `CoreDNS ${coreDnsVersion(survey)} is newer than kubeadm's, and is left as it is.`);
    case "redirected":
      return note(
        "addon-kept",
        "kube-proxy has another API address than kubeadm would give it, so only its image changes.",
      );
    default:
      return [];
  }
}

export function addonFindings(survey: Survey, path: readonly string[]): Finding[] {
  const owners = surveyedOwners(survey, path);
  if (!owners) return [];
  const cannotSkip = path.some((version) => minorOf(version) < FIRST_MINOR_SKIPPING_ADDONS);
  return Object.entries({ "kube-proxy": owners.kubeProxy, coredns: owners.coreDns }).flatMap(([name, owner]) =>
    owner !== "kubeadm" && cannotSkip && survey.cluster.value?.configMaps[name]
      ? [rewritten(survey, name, owner)]
      : leftAlone(survey, name, owner),
  );
}
