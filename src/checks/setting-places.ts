import type { HostFile, NodeFacts } from "../host/facts.js";
import type { Program } from "../kube/releases/types.js";
import type { Survey } from "../survey/types.js";
import { baseName, clusterConfiguration, dig, type Reader, sharedKubeletConfiguration } from "./documents.js";

/** Somewhere that a program's settings are written. Values other than names are dropped, since they may be secret. */
export interface Place {
  program: Program;
  where: string;
  /** kubeadm writes it afresh in an upgrade. */
  isGenerated?: boolean;
  flags: string[];
  gates: string[];
  admissionPlugins: string[];
}

const CONFIG_SECTIONS: readonly [Program, string[]][] = [
  ["kube-apiserver", ["apiServer"]],
  ["kube-controller-manager", ["controllerManager"]],
  ["kube-scheduler", ["scheduler"]],
  ["etcd", ["etcd", "local"]],
];

const FLAG = /(?<![\w-])--([a-z][\w-]*)(?:(?:=|[ \t]+(?!-))["']?((?:[^\s"',]|,[ \t]*)*))?/g;

function withoutComments(text: string): string {
  return text.replace(/^\s*[#;].*$/gm, "");
}

function keysOf(value: unknown): string[] {
  return typeof value === "object" && value !== null ? Object.keys(value) : [];
}

/** Reads flags from any text that holds a command line: a unit, an environment file, a manifest or a patch. */
function fromText(program: Program, where: string, text: string): Place {
  const found = [...withoutComments(text).matchAll(FLAG)].map(([, flag = "", value = ""]) => ({
    flag: flag.replaceAll("_", "-"),
    value,
  }));
  const namesIn = (flags: RegExp): string[] =>
    found.filter(({ flag }) => flags.test(flag)).flatMap(({ value }) => value.match(/(?<=^|[,: ])[A-Z]\w+/g) ?? []);
  return {
    program,
    where,
    flags: found.map(({ flag }) => flag),
    gates: namesIn(/^feature-gates$/),
    admissionPlugins: namesIn(/^((en|dis)able-admission-plugins|admission-control)$/),
  };
}

function fromGates(program: Program, where: string, configuration: unknown): Place {
  return { program, where, flags: [], gates: keysOf(dig(configuration, "featureGates")), admissionPlugins: [] };
}

/** `extraArgs` is a map up to kubeadm's v1beta3, and a list from v1beta4. */
function commandLine(extraArgs: unknown): string {
  const pairs = Array.isArray(extraArgs)
    ? extraArgs.map((item) => [dig(item, "name"), dig(item, "value")])
    : keysOf(extraArgs).map((name) => [name, dig(extraArgs, name)]);
  return pairs.map(([name, value]) => `--${name}=${value}`).join("\n");
}

export function clusterPlaces(survey: Survey, read: Reader): Place[] {
  const cluster = survey.cluster.value;
  const configuration = clusterConfiguration(survey, read);
  const proxy = dig(cluster?.addons.kubeProxy, "spec", "template", "spec", "containers", 0);
  const proxyCommand = [dig(proxy, "command"), dig(proxy, "args")].flat().join("\n");
  const proxyConfiguration = proxy ? read(cluster?.configMaps["kube-proxy"]?.data?.["config.conf"]) : undefined;
  return [
    ...CONFIG_SECTIONS.map(([program, keys]) =>
      fromText(
        program,
        `${keys.join(".")}.extraArgs in ConfigMap kube-system/kubeadm-config`,
        commandLine(dig(configuration, ...keys, "extraArgs")),
      ),
    ),
    fromGates("kubeadm", "ConfigMap kube-system/kubeadm-config", configuration),
    fromGates("kubelet", "ConfigMap kube-system/kubelet-config", sharedKubeletConfiguration(survey, read)),
    fromGates("kube-proxy", "ConfigMap kube-system/kube-proxy", proxyConfiguration),
    fromText("kube-proxy", "DaemonSet kube-system/kube-proxy", proxyCommand),
  ];
}

function kubeletPatch({ path, content }: HostFile, read: Reader): Place {
  const place = fromGates("kubelet", path, read(content));
  const byPointer = withoutComments(content).match(/(?<=\/featureGates\/)\w+/g) ?? [];
  return { ...place, gates: [...place.gates, ...byPointer] };
}

export function hostPlaces({ manifests, patches, kubelet, builder }: NodeFacts, read: Reader): Place[] {
  const components = CONFIG_SECTIONS.flatMap(([program]) => [
    ...patches
      .filter((file) => baseName(file).startsWith(program))
      .map((file) => fromText(program, file.path, file.content)),
    ...manifests
      .filter((file) => baseName(file) === `${program}.yaml`)
      .map((file) => ({ ...fromText(program, file.path, file.content), isGenerated: true })),
  ]);
  const files = kubelet.unitFiles.map((file) => ({
    ...fromText("kubelet", file.path, file.content),
    isGenerated: baseName(file) === "kubeadm-flags.env",
  }));
  const { config } = kubelet;
  return [
    ...components,
    ...patches
      .filter((file) => baseName(file).startsWith("kubeletconfiguration"))
      .map((file) => kubeletPatch(file, read)),
    ...(config
      ? [{ ...fromGates("kubelet", config.path, read(config.content)), isGenerated: builder !== "kubespray" }]
      : []),
    // The files say what the next start will use, which may no longer be what the running kubelet was given.
    ...(files.some(({ flags }) => flags.length > 0)
      ? files
      : [{ ...fromText("kubelet", "the kubelet's command line", kubelet.args.join(" ")), isGenerated: true }]),
  ];
}
