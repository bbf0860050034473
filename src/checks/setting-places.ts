import { basename } from "node:path";
import type { HostFile, NodeFacts } from "../host/facts.js";
import { extraArgList, SECTIONS } from "../kube/kubeadm-config.js";
import type { Program } from "../kube/releases/schema.js";
import { documentIn, documentsIn, mapAt, mapsAt } from "../kube/yaml.js";
import { COMPONENTS } from "../survey/components.js";
import { clusterConfiguration, sharedKubeletConfiguration } from "../survey/configuration.js";
import type { Survey } from "../survey/types.js";

/** Somewhere that a program's settings are written. Most flags' values are dropped, since they may be secret. */
export interface Place {
  program: Program;
  where: string;
  /** kubeadm writes it afresh in an upgrade. */
  isGenerated?: boolean;
  flags: string[];
  /** With no value where it is neither true nor false. */
  gates: Map<string, boolean | undefined>;
  admissionPlugins: string[];
  /** Those that `--runtime-config` names, on or off. */
  apiVersions: string[];
  /** The minor of `--emulated-version`. */
  emulates?: number;
}

const FLAG = /(?<![\w-])--([a-z][\w-]*)(?:(?:=|[ \t]+(?!-))["']?((?:[^\s"',]|,[ \t]*)*))?/g;

const GATE = /(?<=^|[, ])(?:kube:)?(\w+)(?:=(\w*))?/g;

/** As Go reads a flag's value. */
function booleanOf(value: unknown): boolean | undefined {
  if (/^(1|t|true)$/i.test(String(value))) return true;
  return /^(0|f|false)$/i.test(String(value)) ? false : undefined;
}

function withoutComments(text: string): string {
  return text.replace(/^\s*[#;].*$/gm, "");
}

/** Reads flags from any text that holds a command line: a unit, an environment file, a manifest or a patch. */
export function fromText(program: Program, where: string, text: string): Place {
  const found = [...withoutComments(text).matchAll(FLAG)].map(([, flag = "", value = ""]) => ({
    flag: flag.replaceAll("_", "-"),
    value,
  }));
  const partsOf = (flags: RegExp, part: RegExp): RegExpMatchArray[] =>
    found.filter(({ flag }) => flags.test(flag)).flatMap(({ value }) => [...value.matchAll(part)]);
  const namesIn = (flags: RegExp, name: RegExp): string[] => partsOf(flags, name).map(([text]) => text);
  const emulated = namesIn(/^emulated-version$/, /(?<=(?:^|kube=)v?1\.)\d+/g).at(-1);
  return {
    program,
    where,
    flags: found.map(({ flag }) => flag),
    gates: new Map(partsOf(/^feature-gates$/, GATE).map(([, name = "", value]) => [name, booleanOf(value)])),
    admissionPlugins: namesIn(/^((en|dis)able-admission-plugins|admission-control)$/, /(?<=^|[, ])[A-Z]\w+/g),
    apiVersions: namesIn(/^runtime-config$/, /(?<=^|[, ])[\w.-]+\/v\w+/g),
    emulates: emulated ? Number(emulated) : undefined,
  };
}

function fromGates(program: Program, where: string, configuration: unknown): Place {
  const gates = Object.entries(mapAt(configuration, "featureGates"));
  return { ...fromText(program, where, ""), gates: new Map(gates.map(([name, value]) => [name, booleanOf(value)])) };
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

/** A patch that takes a gate away, with `null` or `remove`, does not set it. */
function kubeletPatch({ path, content }: HostFile): Place {
  const settings = documentsIn(content).flatMap((patch) => {
    if (!Array.isArray(patch)) return Object.entries(mapAt(patch, "featureGates"));
    return mapsAt(patch).flatMap(({ op, path: pointer, value }): [string, unknown][] => {
      const [, field, gate] = String(pointer).split("/");
      if (field !== "featureGates" || (op !== "add" && op !== "replace")) return [];
      return gate ? [[gate, value]] : Object.entries(mapAt(value));
    });
  });
  return fromGates("kubelet", path, {
    featureGates: Object.fromEntries(settings.filter(([, value]) => value !== null)),
  });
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
