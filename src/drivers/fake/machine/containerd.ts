import { parse, stringify } from "smol-toml";
import type {
  ContainerdInstall,
  ContainerdJob,
  ContainerdQuery,
  ContainerdReply,
  ContainerdSettings,
} from "../../../host/containerd.js";
import { applyMerge } from "../../../kube/patches.js";
import { type Doc, mapAt, valueAt, withValue } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { KuberollError } from "../../../util/errors.js";
import { plainVersion } from "../../../util/version.js";
import { setSickness } from "../cluster/nodes.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { fileAt, filesIn } from "./files.js";
import { JobFailure, type Run, type Step } from "./program.js";
import { stopStaticPods } from "./static-pods.js";

const RELEASES = ["1.7.28", "2.0.7", "2.1.4"];
const CONFIG = "/etc/containerd/config.toml";
const DROP_INS = "/etc/systemd/system/containerd.service.d";
const CRI = "io.containerd.grpc.v1.cri";

function versionOn({ runtime }: Machine): string {
  return plainVersion(runtime) ?? "";
}

function offersIn({ state }: Model): string[] {
  return state.containerdReleases ?? RELEASES;
}

/** 2.x forgets the registries' TLS settings, and whatever a file of version 1 says. It keeps 1.7's names here. */
function settingsOf(machine: Machine, version: string): ContainerdSettings {
  const isOld = version.startsWith("1.");
  const usual = {
    sandbox_image: `registry.k8s.io/pause:${isOld ? "3.8" : "3.10"}`,
    containerd: { snapshotter: "overlayfs", runtimes: { runc: { runtime_type: "io.containerd.runc.v2" } } },
  };
  const file = structuredClone(parse(fileAt(machine, CONFIG)?.content ?? ""));
  let own: Doc = applyMerge(mapAt(file, "plugins", CRI), isOld ? mapAt(file, "plugins", "cri") : {});
  for (const registry of isOld ? [] : Object.keys(mapAt(own, "registry", "configs"))) {
    const path = ["registry", "configs", registry, "tls"];
    if (valueAt(own, ...path)) own = withValue(own, path, undefined);
  }
  const dump = (cri: Doc): string => stringify({ plugins: { [CRI]: cri } });
  return { effective: dump(applyMerge(usual, own)), defaults: dump(usual) };
}

export function findContainerd(
  model: Model,
  machine: Machine,
  { version: wanted }: ContainerdQuery,
): ContainerdInstall {
  const { kind } = machine.install;
  const version = versionOn(machine);
  let settings: ContainerdSettings | undefined;
  try {
    settings = settingsOf(machine, version);
  } catch {
    // The file is not TOML.
  }
  const units = filesIn(machine, DROP_INS).map(({ content }) => content);
  return {
    kind,
    packages: { apt: ["containerd", "runc"], dnf: ["containerd.io"], yum: ["containerd.io"], binary: [] }[kind],
    version,
    runningVersion: version,
    offers: offersIn(model).filter((offer) => kind !== "binary" || !wanted || `${offer}.`.startsWith(`${wanted}.`)),
    configFile: CONFIG,
    settings,
    killMode: units.join("\n").match(/^KillMode=(.*)/m)?.[1] ?? "process",
    schema1Images: model.index
      .podsOn(machine.nodeName)
      .flatMap(({ spec }) => spec.containers.flatMap(({ image = "" }) => (image.includes("schema1") ? image : []))),
  };
}

export function askContainerd(machine: Machine, version: string): ContainerdReply {
  if (machine.containerdStage?.version !== version)
    throw new KuberollError(`containerd ${version} has not been staged`);
  return { installed: settingsOf(machine, versionOn(machine)), staged: settingsOf(machine, version) };
}

function stage({ model, machine }: Run, version: string): void {
  if (!offersIn(model).includes(version)) throw new JobFailure(`no repository offers containerd ${version}`);
  if (!machine.containerdStage?.isBegun) machine.containerdStage = { version, kept: versionOn(machine) };
}

/** Between its two steps the runtime is down, and a crash leaves it so. */
function change(staged: string, isBack: boolean): Step[] {
  const setActive = ({ services }: Machine, active: boolean): void => {
    services.containerd = { enabled: true, ...services.containerd, active };
  };
  return [
    ({ machine }) => {
      const { containerdStage: stage } = machine;
      if (isBack && !stage?.isBegun) return "done";
      if (stage?.version !== staged) throw new JobFailure(`${staged} has not been staged`);
      stage.isBegun = true;
      setActive(machine, false);
      return 4 * SECOND;
    },
    ({ model, machine }) => {
      const { containerdStage: stage, brokenContainerd, nodeName } = machine;
      if (!stage) throw new JobFailure(`${staged} has not been staged`);
      machine.runtime = `containerd://${isBack ? stage.kept : staged}`;
      if (!isBack && brokenContainerd === "no-start")
        throw new JobFailure(`containerd ${staged} does not serve the CRI`);
      setActive(machine, true);
      if (brokenContainerd)
        setSickness(model, machine, !isBack && brokenContainerd === "no-pods" ? "no-pods" : undefined);
      stage.isBegun = !isBack;
      // A real one that restarts may take a live sandbox for a leaked one, and the kubelet then starts that pod anew.
      stopStaticPods(model, machine, Object.values(machine.staticPods));
      const node = model.tables.nodes.get(nodeName);
      const nodeInfo = node && { ...node.status.nodeInfo, containerRuntimeVersion: machine.runtime };
      if (nodeInfo) model.tables.nodes.put({ ...node, status: { ...node.status, nodeInfo } });
      return "done";
    },
  ];
}

export function containerdSteps({ kind, version }: ContainerdJob): Step[] {
  if (kind !== "stage-containerd") return change(version, kind === "restore-containerd");
  return [
    () => 8 * SECOND,
    (run) => {
      stage(run, version);
      return "done";
    },
  ];
}
