import { basename } from "node:path";
import type { HostFile, NodeFacts } from "../host/facts.js";
import { extraArgList, SECTIONS } from "../kube/kubeadm-config.js";
import type { Program } from "../kube/releases/schema.js";
import { documentIn, mapAt, mapsAt } from "../kube/yaml.js";
import { COMPONENTS } from "../survey/components.js";
import { clusterConfiguration, sharedKubeletConfiguration } from "../survey/configuration.js";
import type { Survey } from "../survey/types.js";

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

const FLAG = /(?<![\w-])--([a-z][\w-]*)(?:(?:=|[ \t]+(?!-))["']?((?:[^\s"',]|,[ \t]*)*))?/g;

function withoutComments(text: string): string {
  return text.replace(/^\s*[#;].*$/gm, "");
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
  return { program, where, flags: [], gates: Object.keys(mapAt(configuration, "featureGates")), admissionPlugins: [] };
}

export function clusterPlaces(survey: Survey): Place[] {
  const cluster = survey.cluster.value;
  const configuration = clusterConfiguration(survey);
  const [proxy] = mapsAt(cluster?.addons.kubeProxy, "spec", "template", "spec", "containers");
  const proxyCommand = [proxy?.command, proxy?.args].flat().join("\n");
  const proxyConfiguration = proxy ? documentIn(cluster?.configMaps["kube-proxy"]?.data?.["config.conf"]) : undefined;
  return [
    ...COMPONENTS.map((program) =>
      fromText(
        program,
        `${SECTIONS[program].join(".")}.extraArgs in ConfigMap kube-system/kubeadm-config`,
        extraArgList(configuration, SECTIONS[program])
          .map(([name, value]) => `--${name}=${value}`)
          .join("\n"),
      ),
    ),
    fromGates("kubeadm", "ConfigMap kube-system/kubeadm-config", configuration),
    fromGates("kubelet", "ConfigMap kube-system/kubelet-config", sharedKubeletConfiguration(survey)),
    fromGates("kube-proxy", "ConfigMap kube-system/kube-proxy", proxyConfiguration),
    fromText("kube-proxy", "DaemonSet kube-system/kube-proxy", proxyCommand),
  ];
}

function kubeletPatch({ path, content }: HostFile): Place {
  const place = fromGates("kubelet", path, documentIn(content));
  const byPointer = withoutComments(content).match(/(?<=\/featureGates\/)\w+/g) ?? [];
  return { ...place, gates: [...place.gates, ...byPointer] };
}

export function hostPlaces({ manifests, patches, kubelet, builder }: NodeFacts): Place[] {
  const components = COMPONENTS.flatMap((program) => [
    ...patches
      .filter((file) => basename(file.path).startsWith(program))
      .map((file) => fromText(program, file.path, file.content)),
    ...manifests
      .filter((file) => basename(file.path) === `${program}.yaml`)
      .map((file) => ({ ...fromText(program, file.path, file.content), isGenerated: true })),
  ]);
  const files = kubelet.unitFiles.map((file) => ({
    ...fromText("kubelet", file.path, file.content),
    isGenerated: basename(file.path) === "kubeadm-flags.env",
  }));
  const { config } = kubelet;
  return [
    ...components,
    ...patches
      .filter((file) => basename(file.path).startsWith("kubeletconfiguration"))
      .map((file) => kubeletPatch(file)),
    ...(config
      ? [{ ...fromGates("kubelet", config.path, documentIn(config.content)), isGenerated: builder !== "kubespray" }]
      : []),
    // The files say what the next start will use, which may no longer be what the running kubelet was given.
    ...(files.some(({ flags }) => flags.length > 0)
      ? files
      : [{ ...fromText("kubelet", "the kubelet's command line", kubelet.args.join(" ")), isGenerated: true }]),
  ];
}
