import { posix } from "node:path";
import { parseDocument } from "yaml";
import { type HostFile, MANIFESTS_DIR } from "../../host/facts.js";
import type { KubeadmChoices, PreflightChoices, RenderRequest } from "../../host/types.js";
import { type Script, sh } from "../../util/shell.js";
import { minorOf } from "../../util/version.js";
import { OWNER, stageFolder } from "./install/owner.js";
import { BASICS, exportsOf, joinLines, type Remote, run, SCRATCH, SECTIONS, Sections } from "./remote.js";

export const KUBEADM_RUNNING = sh`is_kubeadm_upgrading() {
  for name_file in $(grep -lsx kubeadm /proc/[0-9]*/comm); do
    if grep -qszx upgrade "\${name_file%comm}cmdline"; then return 0; fi
  done
  return 1
}`;

/** Where `kubeadm init` put the certificates, as the API server's manifest has it. */
export const FIND_PKI = sh`pki=$(sed -n 's,^ *- --tls-cert-file=\(/.*\)/[^/]*$,\1,p' ${MANIFESTS_DIR}/kube-apiserver.yaml 2>/dev/null) || true
[ -f "$pki/ca.crt" ] || pki=/etc/kubernetes/pki`;

const ONE_KUBEADM = sh`${KUBEADM_RUNNING}
exec 8>"$state/kubeadm.lock"
if ! flock -n 8 || is_kubeadm_upgrading; then die "another kubeadm is running on this host"; fi`;

/** Defines `alone`, which runs a command with no other variables. They may hold a password, so use standard input. */
function cleanEnvironment(proxyEnvironment: Record<string, string>): Script {
  const launch = `${exportsOf(proxyEnvironment)}\nexec "$@" </dev/null`;
  return sh`alone() { printf '%s\n' ${launch} | env -i PATH="$PATH" HOME=/root /bin/sh -s -- "$@"; }`;
}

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

function stagedKubeadm(version: string, choices: PreflightChoices, args: string[]): Script {
  return sh`stage=${stageFolder(version)}
[ -e "$stage/ready" ] || die ${`${version} has not been staged`}
${ONE_KUBEADM}
${cleanEnvironment(choices.proxyEnvironment)}
alone "$stage/kubeadm" ${args}`;
}

export function upgradeScript(action: "apply" | "node", version: string, choices: KubeadmChoices): Script {
  return stagedKubeadm(version, choices, upgradeArguments(action, version, choices));
}

export function preflightScript(version: string, choices: PreflightChoices): Script {
  const command = ["upgrade", "apply", "phase", "preflight", `v${version}`, "--yes"];
  return stagedKubeadm(version, choices, [...command, ...ignoreFlag(choices)]);
}

export function renewCertificatesScript(): Script {
  // With no kubeconfig kubeadm does not wait for the API, and takes each certificate's names from the old one.
  return sh`${OWNER}
find_kubelet || die "this host has no kubelet"
kubeadm=$(path_of kubeadm) || die "this host has no kubeadm"
${FIND_PKI}
${ONE_KUBEADM}
${cleanEnvironment({})}
names=all
# Without the cluster's configuration kubeadm takes an external etcd for its own, and "all" stops at that certificate.
if [ -f "$pki/apiserver-etcd-client.crt" ] && [ ! -f "$pki/etcd/ca.key" ]; then
  names="apiserver apiserver-kubelet-client front-proxy-client admin.conf controller-manager.conf scheduler.conf"
  [ ! -f /etc/kubernetes/super-admin.conf ] || names="$names super-admin.conf"
fi
for name in $names; do alone "$kubeadm" certs renew "$name" --cert-dir="$pki" --kubeconfig="$work/none"; done`;
}

export async function renderManifests(remote: Remote, request: RenderRequest): Promise<HostFile[]> {
  const cluster = parseDocument(request.clusterConfiguration);
  const phases = cluster.hasIn(["etcd", "external"]) ? ["control-plane all"] : ["control-plane all", "etcd local"];
  const blockStyle = (text: string): string =>
    parseDocument(text).toString({ collectionStyle: "block", directives: false });
  const configuration = `${blockStyle(request.clusterConfiguration)}---\n${blockStyle(request.initConfiguration)}`;
  const patches = request.patches.map(
    ({ path, content }) => sh`printf %s ${content} >"$scratch/patches/"${posix.basename(path)}`,
  );
  const script = sh`set -e
${BASICS}
${SECTIONS}
${SCRATCH}
${OWNER}
${cleanEnvironment(request.proxyEnvironment)}
find_kubelet || die "this host has no kubelet"
kubeadm=$(path_of kubeadm) || die "this host has no kubeadm"
mkdir "$scratch/patches" "$scratch/out"
${joinLines(patches)}
printf '%spatches:\n  directory: %s\n' ${configuration} "$scratch/patches" >"$scratch/config.yaml"
for phase in ${phases}; do
  if "$kubeadm" init phase $phase --help | grep -q -e --dry-run; then
    alone env KUBEADM_INIT_DRYRUN_DIR="$scratch/out" "$kubeadm" init phase $phase --dry-run --config "$scratch/config.yaml"
  else
    # This kubeadm can only write for real, so it is shown another folder in place of the live one.
    alone unshare --mount /bin/sh -ec 'mount --make-rprivate /; mount --bind "$0" ${MANIFESTS_DIR}; exec "$@"' \
      "$scratch/out" "$kubeadm" init phase $phase --config "$scratch/config.yaml"
  fi >/dev/null
done
for file in $(find "$scratch/out" -name '*.yaml'); do file_section manifest "$file"; done`;
  const rendered = new Sections(await run(remote, "render kubeadm's manifests", script)).files("manifest");
  return rendered
    .map((file) => ({ ...file, path: posix.basename(file.path) }))
    .sort((a, b) => a.path.localeCompare(b.path));
}
