import { posix } from "node:path";
import type { HostFile } from "../../host/facts.js";
import type { KubeadmChoices, PreflightChoices, RenderRequest } from "../../host/types.js";
import { parseDocument, toYaml, valueAt } from "../../kube/yaml.js";
import { minorOf } from "../../util/version.js";
import { ask, exportsOf, type Remote, script } from "./remote.js";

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

export async function renderManifests(remote: Remote, request: RenderRequest): Promise<HostFile[]> {
  const cluster = parseDocument(request.clusterConfiguration, "the ClusterConfiguration");
  const init = parseDocument(request.initConfiguration, "the InitConfiguration");
  const render = script(
    "render-manifests",
    exportsOf(request.proxyEnvironment),
    `${toYaml(cluster)}---\n${toYaml(init)}`,
    !valueAt(cluster, "etcd", "external"),
    ...request.patches.flatMap(({ path, content }) => [posix.basename(path), content]),
  );
  const rendered = (await ask(remote, "render kubeadm's manifests", render)).files("manifest");
  return rendered
    .map((file) => ({ ...file, path: posix.basename(file.path) }))
    .sort((a, b) => a.path.localeCompare(b.path));
}
