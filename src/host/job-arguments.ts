import { minorOf } from "../util/version.js";
import type { BinarySource, KubeadmChoices, PreflightChoices } from "./types.js";

const OLD_NODE_PHASES = ["preflight", "control-plane", "kubelet-config"];

function listFlag(flag: string, values: string[]): string[] {
  return values.length > 0 ? [`${flag}=${values.join(",")}`] : [];
}

function ignoreFlag({ ignorePreflightErrors: names }: PreflightChoices): string[] {
  // kubeadm refuses `all` beside any other name.
  return listFlag("--ignore-preflight-errors", names.some((name) => name.toLowerCase() === "all") ? ["all"] : names);
}

export function upgradeArguments(action: "apply" | "node", version: string, choices: KubeadmChoices): string[] {
  const phases = choices.skipPhases.filter((phase) => {
    if (minorOf(version) < 32) return action === "node" && OLD_NODE_PHASES.includes(phase);
    return action === "apply" || !/^(upload-config|bootstrap-token|kubeconfig)/.test(phase);
  });
  return [
    ...(action === "apply" ? ["upgrade", "apply", `v${version}`, "--yes"] : ["upgrade", "node"]),
    ...(choices.upgradeEtcd ? [] : ["--etcd-upgrade=false"]),
    ...(choices.patchesDir === undefined ? [] : [`--patches=${choices.patchesDir}`]),
    ...listFlag("--skip-phases", phases),
    ...ignoreFlag(choices),
  ];
}

export function preflightArguments(version: string, choices: PreflightChoices): string[] {
  return ["upgrade", "apply", "phase", "preflight", `v${version}`, "--yes", ...ignoreFlag(choices)];
}

/** The folder that holds `v1.33.4/` and `stable-1.33.txt`, or nothing when the files are pushed. */
export function releasesUrl(source: BinarySource): string {
  return source.kind === "pushed" ? "" : `${source.mirror.replace(/(\/release)?\/*$/, "")}/release`;
}
