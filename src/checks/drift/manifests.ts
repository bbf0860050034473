import { isDeepStrictEqual } from "node:util";
import type { HostFile } from "../../host/facts.js";
import { flagValue } from "../../kube/flags.js";
import { extraArgs, SECTIONS } from "../../kube/kubeadm-config.js";
import { type Doc, mapAt, mapsAt, parseDocument, valueAt, withValue } from "../../kube/yaml.js";
import { mainContainer } from "../../survey/components.js";
import type { Component, Member } from "../../survey/types.js";
import { KuberollError } from "../../util/errors.js";
import { minorOf } from "../../util/version.js";
import { type Change, mergePatchOf } from "./changes.js";
import type { Subject } from "./compare.js";
import { FlagRules, type Flags, keepsPositions, PROGRAM } from "./flags.js";
import { containerObstacle, fromPodForm, PROBES, repositoryOf, toPodForm } from "./pod-form.js";

/** They matter only when a member first starts, and differ between `init`, `join` and `upgrade`. */
const ETCD_BOOTSTRAP_FLAGS = ["--initial-cluster", "--initial-cluster-state"];
/** Flags that one kubeadm gives etcd and another does not, with the value that it gives. */
const ETCD_VERSIONED_FLAGS: Flags = {
  "--experimental-initial-corrupt-check": ["true"],
  "--experimental-watch-progress-notify-interval": ["5s"],
  "--feature-gates": ["InitialCorruptCheck=true"],
  "--watch-progress-notify-interval": ["5s"],
};
/** kubeadm mounts those of these folders that the host has at the time. */
const HOST_DEPENDENT_MOUNTS = new Map([
  ["etc-pki", "/etc/pki"],
  ["etc-pki-ca-trust", "/etc/pki/ca-trust"],
  ["etc-pki-tls-certs", "/etc/pki/tls/certs"],
  ["etc-ca-certificates", "/etc/ca-certificates"],
  ["usr-share-ca-certificates", "/usr/share/ca-certificates"],
  ["usr-local-share-ca-certificates", "/usr/local/share/ca-certificates"],
]);

const FLEX_VOLUME_FOLDER = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec";

function commandOf(container: Doc | undefined): string[] {
  return Array.isArray(container?.command) ? container.command.map(String) : [];
}

/** Whether it is about one of these mounts, and only one of the two pods has that. */
function isOneSided(mounts: ReadonlyMap<string, string>, { path }: Change, pods: readonly Doc[]): boolean {
  return [...mounts].some(([name, folder]) => {
    const isAboutIt = path[1] === "volumes" ? path[2] === name : path[3] === "volumeMounts" && path[4] === folder;
    const volumes = isAboutIt ? pods.flatMap((pod) => mapsAt(pod, "spec", "volumes")) : [];
    const [only, ...others] = volumes.filter((volume) => volume.name === name);
    return others.length === 0 && valueAt(only, "hostPath", "path") === folder;
  });
}

/** `field` is the path inside the main container. */
function differsBetweenVersions([field = "", ...rest]: readonly string[], { from, to }: Change): boolean {
  if (field === "command") {
    const usual = ETCD_VERSIONED_FLAGS[rest[0] ?? ""];
    return usual !== undefined && [from, to].every((value) => value === undefined || isDeepStrictEqual(value, usual));
  }
  if (!PROBES.includes(field)) return false;
  if (rest.length === 0) return field === "readinessProbe" && to === undefined;
  return rest.at(-1) === "path" && /^\/(healthz|livez|readyz|health(\?.*)?)$/.test(String(to));
}

/** Kubespray gives each control plane its own etcd client certificate and a longer start, outside the ConfigMap. */
function isKubesprays(field: readonly string[], { from, to }: Change): boolean {
  if (field.join(".") === "startupProbe.failureThreshold") return true;
  return /^--etcd-(cert|key)file$/.test(field[1] ?? "") && [from, to].every((file) => /\/node-[^/]+$/.test(`${file}`));
}

export interface ManifestInput {
  member: Member;
  component: Component;
  file: HostFile;
  rendered: HostFile;
  configuration: Doc;
  path: readonly string[];
}

/** The minors of every kubeadm that a patch made on this host now must suit. */
export function minorsAhead({ facts }: Member, path: readonly string[]): number[] {
  return [facts?.node.versions.kubeadm, ...path].filter((version) => version !== undefined).map(minorOf);
}

export function manifestSubject({ member, component, file, rendered, configuration, path }: ManifestInput): Subject {
  const plain = parseDocument(rendered.content, `kubeadm's ${component}.yaml`);
  const live = parseDocument(file.content, file.path);
  if (!mainContainer(live, component)) throw new KuberollError(`${file.path} has no container named ${component}`);
  const main = ["spec", "containers", component];
  const inMain = ({ path }: Change): readonly string[] =>
    main.every((key, at) => path[at] === key) ? path.slice(3) : [];
  const rules = new FlagRules(component, commandOf(mainContainer(plain, component)));
  const isFlag = (change: Change): boolean => inMain(change)[0] === "command";
  const isByAnotherKubeadm =
    member.facts?.node.versions.kubeadm !== member.components[component === "etcd" ? "kube-apiserver" : component] ||
    mainContainer(plain, component)?.image !== mainContainer(live, component)?.image;

  // Until 1.36 kubeadm mounts this into the controller manager.
  const flexVolumes = flagValue(commandOf(mainContainer(plain, component)), "flex-volume-plugin-dir");
  const mounts = new Map(HOST_DEPENDENT_MOUNTS);
  if (isByAnotherKubeadm) mounts.set("flexvolume-dir", flexVolumes ?? FLEX_VOLUME_FOLDER);

  function form(pod: Doc): Doc {
    const container = mainContainer(pod, component);
    const result = withValue(toPodForm(pod), [...main, "command"], rules.read(commandOf(container)));
    return withValue(result, [...main, "image"], repositoryOf(container?.image));
  }

  return {
    target: component,
    label: file.path,
    plain,
    live,
    patchable: true,
    form,
    readable(doc) {
      const flags = Object.entries(mapAt(doc, ...main, "command") as Flags).sort(([a], [b]) => (a < b ? -1 : 1));
      const command = flags.flatMap(([name, items]) => rules.words(name, items));
      return fromPodForm(withValue(doc, [...main, "command"], command));
    },
    isNoise(change) {
      const field = inMain(change);
      if (change.path[0] === "status" || change.path[1] === "creationTimestamp") return true;
      if (change.path[1] === "annotations" && change.path[2]?.startsWith("kubeadm.kubernetes.io/")) return true;
      if (component === "etcd" && isFlag(change) && ETCD_BOOTSTRAP_FLAGS.includes(field[1] ?? "")) return true;
      if (member.facts?.node.builder === "kubespray" && isKubesprays(field, change)) return true;
      return isOneSided(mounts, change, [plain, live]) || (isByAnotherKubeadm && differsBetweenVersions(field, change));
    },
    isPending(change) {
      const [field, key = ""] = inMain(change);
      const section = SECTIONS[component];
      const lists = (list: string, id: string, value: unknown): boolean =>
        mapsAt(configuration, ...section, list).some((item) => item[id] === value);
      if (change.to !== undefined) return false;
      if (field === "command") return Object.hasOwn(extraArgs(configuration, section), key.slice(2));
      if (field === "env") return lists("extraEnvs", "name", key);
      if (field === "volumeMounts") return lists("extraVolumes", "mountPath", key);
      return change.path[1] === "volumes" && lists("extraVolumes", "name", change.path[2]);
    },
    obstacle(change) {
      const field = inMain(change);
      if (!isFlag(change)) return containerObstacle(mapAt(form(plain), ...main), field);
      if (field[1] === PROGRAM) return "a patch of the program itself would freeze the whole command";
      if (rules.appendix(change) || keepsPositions(component, minorsAhead(member, path))) return undefined;
      return `kubeadm's ${field[1]} can be removed only by its position, which may shift on this path: set it under extraArgs in kubeadm-config`;
    },
    patches(changes, base) {
      const at = mapsAt(base, "spec", "containers").findIndex(({ name }) => name === component);
      const command = commandOf(mainContainer(base, component));
      return {
        json: rules.operations(changes.filter(isFlag), command, `/spec/containers/${at}/command`),
        strategic: fromPodForm(mergePatchOf(changes.filter((change) => !isFlag(change)))),
      };
    },
  };
}
