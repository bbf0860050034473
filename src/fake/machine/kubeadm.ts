import type { HostFile } from "../../host/facts.js";
import type { Job } from "../../host/types.js";
import { isReady, kubeletVersionOf } from "../../kube/objects.js";
import { DAY, MINUTE, SECOND } from "../../util/duration.js";
import { messageOf } from "../../util/errors.js";
import { compareVersions, imageVersion, minorOf, oldest, plainVersion } from "../../util/version.js";
import { ADDONS, clusterConfiguration, configData, installAddon, uploadConfiguration } from "../cluster/addons.js";
import { componentOf, isMet, isWorking, servesApi } from "../cluster/control-plane.js";
import { readYaml, writeYaml } from "../memo.js";
import { type Model, timestampOf } from "../model.js";
import type { Machine } from "../state.js";
import { BACKUP_PREFIX, fileAt, filesIn, KUBELET_CONFIG, KUBELET_FLAGS, manifestPath, setFile } from "./files.js";
import { applyPatches, CERTIFICATES_OF, COMPONENTS, type Component, renderManifest } from "./manifests.js";
import { JobFailure, type Run, type Step, say } from "./program.js";
import { stopStaticPods } from "./static-pods.js";

type Upgrade = Extract<Job, { kind: "kubeadm-upgrade" }>;

const COMPONENT_TIMEOUT_MS = 5 * MINUTE;
export const CERTIFICATE_LIFE_MS = 365 * DAY;

export function kubeadmSteps(job: Upgrade): Step[] {
  return [
    () => SECOND,
    (run) => preflight(run, job),
    ...COMPONENTS.flatMap((component): Step[] => [
      (run) => moveOut(run, job, component),
      (run) => moveIn(run, component),
      (run) => awaitComponent(run, component),
    ]),
    (run) => uploadConfig(run, job),
    (run) => writeKubeletConfig(run, job),
    (run) => upgradeAddons(run, job),
    finish,
  ];
}

/** Asked of the mirror pods, as kubeadm does. */
function apiServerVersions(model: Model): (string | undefined)[] {
  const mirrors = model.index.podsMatching("kube-system", { matchLabels: { component: "kube-apiserver" } });
  return mirrors.map((pod) => imageVersion(pod.spec.containers[0]?.image));
}

function preflight(run: Run, job: Upgrade): number | "done" {
  const { model, machine, record } = run;
  if (!machine.staged.includes(job.version)) throw new JobFailure(`kubeadm ${job.version} has not been staged`, 127);
  record.notes.fault = machine.kubeadmFaults.shift() ?? "";
  if (record.notes.fault === "exit-0-without-upgrading") return "done";
  if (record.notes.fault === "exit-1-in-preflight")
    throw new JobFailure("error execution phase preflight: injected fault");
  say(run, '[upgrade] Reading configuration from the "kubeadm-config" ConfigMap in namespace "kube-system"...');
  const configured = isMet(model, "api") && plainVersion(clusterConfiguration(model)?.kubernetesVersion);
  if (!configured) throw new JobFailure("unable to fetch the kubeadm-config ConfigMap: connection refused");
  if ((machine.certificates["admin.conf"] ?? Infinity) <= model.now) throw new JobFailure("Unauthorized");
  const isControlPlane = fileAt(machine, manifestPath("kube-apiserver")) !== undefined;
  if (job.action === "apply" && !isControlPlane)
    throw new JobFailure(`${manifestPath("kube-apiserver")} does not exist`);
  record.notes.target = job.action === "apply" ? job.version : configured;
  record.notes.backup = BACKUP_PREFIX + timestampOf(model.now).slice(0, -1).replace(/[T:]/g, "-");
  if (isControlPlane) record.notes.isControlPlane = "yes";

  const ignored = job.ignorePreflightErrors.map((name) => name.toLowerCase());
  const errors = preflightErrors(model, machine, job).filter(([name]) => !ignored.includes(name.toLowerCase()));
  if (errors.length && !ignored.includes("all")) {
    const lines = errors.map(([name, reason]) => `\t[ERROR ${name}]: ${reason}`);
    throw new JobFailure(["[preflight] Some fatal errors occurred:", ...lines].join("\n"));
  }
  const refusal = job.action === "apply" ? skewRefusal(model, job.version) : undefined;
  if (refusal) throw new JobFailure(`the --version argument is invalid due to these errors:\n\t- ${refusal}`);
  return (isControlPlane ? 10 : 1) * SECOND;
}

function preflightErrors(model: Model, machine: Machine, job: Upgrade): [string, string][] {
  const errors: [string, string][] = [];
  const unready = model.controlPlanes.filter(({ nodeName }) => {
    const node = model.tables.nodes.get(nodeName);
    return node && !isReady(node);
  });
  if (job.action === "apply" && unready.length) {
    errors.push([
      "ControlPlaneNodesReady",
      `there are NotReady control-planes in the cluster: [${unready.map((it) => it.nodeName)}]`,
    ]);
  }
  if (job.action === "apply" && model.state.noNetworkPlugin)
    errors.push(["CreateJob", "the health check Job did not complete in 15s"]);
  const [major = 0, minor = 0] = machine.kernel.split(".").map((part) => Number.parseInt(part, 10));
  if (minorOf(job.version) === 33 && major * 1000 + minor < 4019) {
    errors.push(["SystemVerification", `kernel release ${machine.kernel} is unsupported`]);
  }
  return errors;
}

function skewRefusal(model: Model, target: string): string | undefined {
  const current = oldest(apiServerVersions(model)) ?? target;
  if (Math.abs(minorOf(target) - minorOf(current)) > 1) {
    const direction = compareVersions(target, current) > 0 ? "high" : "low";
    return `Specified version "v${target}" is too ${direction}; kubeadm can move only 1 minor version at a time`;
  }
  const kubelet = oldest(model.tables.nodes.all().map(kubeletVersionOf)) ?? target;
  const isTooOld = minorOf(target) - minorOf(kubelet) > (minorOf(target) <= 28 ? 1 : 3);
  return isTooOld
    ? `There are kubelets in this cluster that are too old that have these versions [v${kubelet}]`
    : undefined;
}

function patchesFor({ machine }: Run, { patchesDir }: Upgrade): HostFile[] {
  return patchesDir ? filesIn(machine, patchesDir) : [];
}

function patching<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new JobFailure(`could not apply the patches: ${messageOf(error)}`);
  }
}

function rendered(run: Run, job: Upgrade, component: Component): string {
  const { model, machine, record } = run;
  const config = { ...clusterConfiguration(model), kubernetesVersion: record.notes.target };
  const { nodeName, address } = machine;
  const rendering = {
    config,
    nodeName,
    address,
    patches: patchesFor(run, job),
    proxyEnvironment: job.proxyEnvironment,
  };
  return patching(() => renderManifest(component, rendering));
}

function renewCertificates({ model, machine }: Run, component: Component): void {
  for (const name of CERTIFICATES_OF.get(component) ?? []) {
    if (name in machine.certificates) machine.certificates[name] = model.now + CERTIFICATE_LIFE_MS;
  }
}

function moveOut(run: Run, job: Upgrade, component: Component): number {
  const { model, machine, record } = run;
  record.notes.incoming = "";
  if (!record.notes.isControlPlane || (component === "etcd" && (!job.upgradeEtcd || model.state.externalEtcd)))
    return 0;
  const path = manifestPath(component);
  const old = fileAt(machine, path)?.content;
  if (old === undefined) throw new JobFailure(`open ${path}: no such file or directory`);
  const incoming = rendered(run, job, component);
  const isApiChanging = (): boolean =>
    rendered(run, job, "kube-apiserver") !== fileAt(machine, manifestPath("kube-apiserver"))?.content;
  const restartsForCertificates = component === "etcd" && minorOf(job.version) >= 31 && isApiChanging();
  say(run, `[upgrade/staticpods] Preparing for "${component}" upgrade`);
  if (incoming === old && !restartsForCertificates) {
    say(run, `[upgrade/staticpods] Current and new manifests of ${component} are equal, skipping upgrade`);
    return 0;
  }
  renewCertificates(run, component);
  record.notes.incoming = incoming;
  setFile(model, machine, `${record.notes.backup}/${component}.yaml`, old, "600");
  setFile(model, machine, path, undefined);
  const running = componentOf(machine, component);
  if (running && machine.kubelet.running) stopStaticPods(model, machine, [running]);
  return 2 * SECOND;
}

function moveIn(run: Run, component: Component): number {
  const { model, machine, record } = run;
  if (!record.notes.incoming) return 0;
  setFile(model, machine, manifestPath(component), record.notes.incoming, "600");
  say(run, "[upgrade/staticpods] Waiting for the kubelet to restart the component");
  return 2 * SECOND;
}

function awaitComponent(run: Run, component: Component): number | "again" {
  const { model, machine, record } = run;
  if (!record.notes.incoming) return 0;
  const isNew = componentOf(machine, component)?.content === record.notes.incoming;
  if (isNew && isWorking(model, machine, component) && servesApi(model, machine)) {
    say(run, `[upgrade/staticpods] Component "${component}" upgraded successfully!`);
    return 7 * SECOND;
  }
  if (model.now - record.stepSince < COMPONENT_TIMEOUT_MS) return "again";
  for (const name of COMPONENTS) {
    const backup = fileAt(machine, `${record.notes.backup}/${name}.yaml`);
    if (backup && (name !== "etcd" || component === "etcd"))
      setFile(model, machine, manifestPath(name), backup.content, "600");
  }
  throw new JobFailure(
    `couldn't upgrade control plane. kubeadm has tried to recover everything into the earlier state: ${component} did not start`,
  );
}

/** kubeadm's client retries for a minute. */
function lacksApi({ model, record }: Run): boolean {
  if (isMet(model, "api")) return false;
  if (model.now - record.stepSince < MINUTE) return true;
  throw new JobFailure("the API server did not answer: connection refused");
}

function uploadConfig(run: Run, job: Upgrade): number | "again" {
  if (job.action !== "apply") return 0;
  if (lacksApi(run)) return "again";
  uploadConfiguration(run.model, clusterConfiguration(run.model) ?? {}, job.version);
  return SECOND;
}

function writeKubeletConfig(run: Run, job: Upgrade): number | "again" {
  const { model, machine } = run;
  if (lacksApi(run)) return "again";
  const shared = readYaml(configData(model, "kubelet-config")?.kubelet ?? "");
  const config = patching(() => applyPatches(shared, "kubeletconfiguration", patchesFor(run, job)));
  setFile(model, machine, KUBELET_CONFIG, writeYaml(config));
  if (minorOf(job.version) === 35) {
    const flags = fileAt(machine, KUBELET_FLAGS)?.content.replace(/ ?--pod-infra-container-image=[^\s"]*/, "");
    setFile(model, machine, KUBELET_FLAGS, flags);
  }
  say(run, `[kubelet-start] Writing kubelet configuration to file "${KUBELET_CONFIG}"`);
  return SECOND;
}

function upgradeAddons(run: Run, job: Upgrade): number | "again" {
  const { model, record } = run;
  const { target = "", isControlPlane } = record.notes;
  const minor = minorOf(job.version);
  if (!isControlPlane) return 0;
  if (lacksApi(run)) return "again";
  const isDue = minor >= 28 ? apiServerVersions(model).every((version) => version === target) : job.action === "apply";
  if (!isDue) {
    say(run, "[upgrade/addon] Skipping the add-ons until every control plane has been upgraded");
    return 0;
  }
  const config = clusterConfiguration(model);
  for (const addon of ADDONS) {
    const isSkipped =
      minor >= 32 ? job.skipPhases.some((it) => it === "addon" || it === `addon/${addon}`) : !configData(model, addon);
    const isDisabled = minor >= 33 && (addon === "coredns" ? config?.dns : config?.proxy)?.disabled;
    if (isSkipped || isDisabled) continue;
    patching(() => installAddon(model, addon, target, minor >= 31 ? patchesFor(run, job) : []));
    say(run, `[addons] Applied essential addon: ${addon}`);
  }
  return SECOND;
}

function finish(run: Run): "done" {
  const { fault, target } = run.record.notes;
  if (fault === "exit-1-after-upgrading")
    throw new JobFailure("error execution phase post-upgrade: context deadline exceeded");
  say(run, `[upgrade] SUCCESS! This node was upgraded to "v${target}".`);
  return "done";
}
