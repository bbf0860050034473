import type { KubeletQuestion, ProgramReply } from "../../../host/types.js";
import { flagValue } from "../../../kube/flags.js";
import { builtInReleases } from "../../../kube/releases/load.js";
import { hasFlag } from "../../../kube/releases/lookup.js";
import type { Container } from "../../../kube/types.js";
import { type Doc, documentIn, mapAt } from "../../../kube/yaml.js";
import { imageVersion, isOlder, minorOf } from "../../../util/version.js";
import type { Machine } from "../state.js";

/** What the programs of each release refuse to start with. They go by the built-in release data, whatever a run is given. */

const ETCD_FLAGS_FROM_3_6 = ["feature-gates", "watch-progress-notify-interval"];
/** With the minor that brought each. An older kubelet warns, and goes on without it. */
const NEWER_KUBELET_FIELDS = new Map([
  ["failCgroupV1", 31],
  ["singleProcessOOMKill", 32],
  ["mergeDefaultEvictionSettings", 33],
]);

function flagsIn(args: readonly string[]): [name: string, value: string][] {
  return args.flatMap((arg) => {
    const [, name, value = ""] = arg.match(/^--([^=]+)(?:=(.*))?$/s) ?? [];
    return name ? [[name, value]] : [];
  });
}

function etcdRefusal(version: string, args: readonly string[]): string | undefined {
  const gone = builtInReleases().etcd.flatMap((it) => (isOlder(version, `${it.series}.0`) ? [] : it.removedFlags));
  const unknown = isOlder(version, "3.6.0") ? ETCD_FLAGS_FROM_3_6 : gone;
  const [name] = flagsIn(args).find(([flag]) => hasFlag(unknown, flag)) ?? [];
  return name && `flag provided but not defined: -${name}`;
}

function refusalOf(program: string, version: string, args: readonly string[], gates: Doc = {}): string | undefined {
  if (program === "etcd") return etcdRefusal(version, args);
  const releases = builtInReleases().minors.filter(({ minor }) => minor <= minorOf(version));
  const flags = flagsIn(args);
  const [unknown] =
    flags.find(
      ([flag]) => flag.startsWith("no-such-") || releases.some((it) => hasFlag(it.removedFlags[program], flag)),
    ) ?? [];
  if (unknown) return `unknown flag: --${unknown}`;
  const itemsOf = (name: string): string[] => flags.flatMap(([flag, value]) => (flag === name ? value.split(",") : []));
  for (const [gate = "", value] of [...Object.entries(gates), ...itemsOf("feature-gates").map((it) => it.split("="))]) {
    if (releases.some(({ removedGates }) => removedGates.includes(gate))) return `unrecognized feature gate: ${gate}`;
    const locked = releases.findLast(({ lockedGates }) => gate in lockedGates)?.lockedGates[gate];
    if (locked !== undefined && `${value}` !== `${locked}`)
      return `cannot set feature gate ${gate} to ${value}, feature is locked to ${locked}`;
  }
  const dropped = itemsOf("runtime-config")
    .map((item) => item.replace(/=.*/, ""))
    .find((api) => releases.some(({ droppedApiVersions }) => droppedApiVersions.includes(api)));
  if (dropped) return `group version ${dropped} that has not been registered`;
  const plugin = itemsOf("enable-admission-plugins").find((name) =>
    releases.some(({ removedAdmissionPlugins }) => removedAdmissionPlugins.includes(name)),
  );
  return plugin && `enable-admission-plugins plugin "${plugin}" is unknown`;
}

export function containerRefusal(
  { image, command = [] }: Container & { command?: string[] },
  gates?: Doc,
): string | undefined {
  const [program, ...args] = command;
  const version = imageVersion(image);
  return program && version && refusalOf(program.replace(/.*\//, ""), version, args, gates);
}

export function kubeletRefusal(
  machine: Machine,
  version: string,
  args: readonly string[],
  config: Doc,
): string | undefined {
  const failsOnV1 = (flagValue(args, "fail-cgroupv1") ?? `${config.failCgroupV1 ?? minorOf(version) >= 35}`) === "true";
  const onCgroups = machine.cgroupVersion === 1 && failsOnV1;
  return (
    refusalOf("kubelet", version, args, mapAt(config, "featureGates")) ??
    (onCgroups ? "kubelet is configured to not run on a host using cgroup v1" : undefined)
  );
}

function failing(error: string): ProgramReply {
  return { code: 1, output: `"command failed" err=${JSON.stringify(error)}\n` };
}

export function askKubelet(machine: Machine, version: string, { args, config }: KubeletQuestion): ProgramReply {
  const settings = documentIn(config) ?? {};
  const refusal = kubeletRefusal(machine, version, args, settings);
  const unknown = Object.keys(settings).filter((field) => minorOf(version) < (NEWER_KUBELET_FIELDS.get(field) ?? 0));
  const warnings = unknown.map((field) => `err="strict decoding error: unknown field \\"${field}\\""\n`);
  const { code, output } = failing(
    refusal ?? "failed to run Kubelet: unable to load kubeconfig: stat no-kubeconfig: no such file",
  );
  return { code, output: warnings.join("") + output };
}

/** Whether kube-proxy exits with that configuration. */
export function refusesProxySettings(container: Container, settings: Doc = {}): boolean {
  const isMode = ["", "iptables", "ipvs", "nftables"].includes(String(settings.mode ?? ""));
  return !isMode || containerRefusal(container, mapAt(settings, "featureGates")) !== undefined;
}

/** How a control plane program ends in an ordinary pod. Undefined if it would go on running. */
export function endOf(container: Container & { command?: string[] }, gates?: Doc): ProgramReply | undefined {
  const [program, ...args] = container.command ?? [];
  const refusal = containerRefusal(container, gates);
  if (refusal) return failing(refusal);
  if (program === "kube-apiserver" && !flagValue(args, "etcd-servers"))
    return failing("--etcd-servers must be specified");
  const kubeconfig = flagValue(args, "kubeconfig");
  if (kubeconfig && !kubeconfig.startsWith("/etc/")) return failing(`stat ${kubeconfig}: no such file or directory`);
  return args.some((arg) => /^--(version|write-config-to=.*)$/.test(arg)) ? { code: 0, output: "" } : undefined;
}

export function kubeadmRefusal(version: string, config: Doc): string | undefined {
  if (minorOf(version) >= 37 && config.apiVersion === "kubeadm.k8s.io/v1beta3")
    return 'your configuration file uses an old API spec: "kubeadm.k8s.io/v1beta3"';
  const gone = builtInReleases().minors.flatMap((it) => (it.minor <= minorOf(version) ? it.removedKubeadmGates : []));
  const gate = Object.keys(mapAt(config, "featureGates")).find((name) => gone.includes(name));
  return gate && `${gate} is not a valid feature name.`;
}
