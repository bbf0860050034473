import type { HostFile } from "../../../host/facts.js";
import type { Job } from "../../../host/types.js";
import { applyPatches, asPatches } from "../../../kube/patches.js";
import type { Labels } from "../../../kube/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { DAY, MINUTE, SECOND } from "../../../util/duration.js";
import { messageOf } from "../../../util/errors.js";
import { isNewer, isOlder, minorOf, seriesOf } from "../../../util/version.js";
import {
  ADDONS,
  bindBootstrapRoles,
  clusterConfiguration,
  configData,
  installAddon,
  uploadConfiguration,
} from "../cluster/addons.js";
import { reportsLocally } from "../cluster/connections.js";
import { componentOf, isMet, isWorking, servesApi } from "../cluster/control-plane.js";
import { writeYaml } from "../memo.js";
import { timestampOf } from "../model.js";
import {
  BACKUP_PREFIX,
  ETCD_COPY_PREFIX,
  fileAt,
  filesIn,
  KUBELET_CONFIG,
  KUBELET_FLAGS,
  manifestPath,
  setFile,
} from "./files.js";
import { apiServerVersions, readConfiguration, requireFitness, takeFault } from "./kubeadm-preflight.js";
import { CERTIFICATES_OF, COMPONENTS, type Component, renderManifest } from "./manifests.js";
import { isUnreported, probeAfresh } from "./mirrors.js";
import { JobFailure, type Run, type Step, say } from "./program.js";
import { instanceSettings } from "./runtime-socket.js";
import { putOffStart, stopStaticPods, versionIn } from "./static-pods.js";

type Upgrade = Extract<Job, { kind: "kubeadm-upgrade" }>;

const COMPONENT_TIMEOUT_MS = 5 * MINUTE;
const SAFE_ETCDS: Labels = { "3.6": "3.5.26", "3.7": "3.6.11" };
export const CERTIFICATE_LIFE_MS = 365 * DAY;

export function kubeadmSteps(job: Upgrade): Step[] {
  return [
    () => SECOND,
    (run) => begin(run, job),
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

function begin(run: Run, job: Upgrade): number | "done" {
  const { model, machine, record } = run;
  takeFault(run);
  if (record.notes.fault === "exit-0-without-upgrading") return "done";
  const configured = readConfiguration(run, job.version);
  const isControlPlane = fileAt(machine, manifestPath("kube-apiserver")) !== undefined;
  if (job.action === "apply" && !isControlPlane)
    throw new JobFailure(`${manifestPath("kube-apiserver")} does not exist`);
  record.notes.target = job.action === "apply" ? job.version : configured;
  record.notes.backup = BACKUP_PREFIX + timestampOf(model.now).slice(0, -1).replace(/[T:]/g, "-");
  if (isControlPlane) record.notes.isControlPlane = "yes";
  if (!job.skipPhases.includes("preflight")) requireFitness(model, machine, job);
  return (isControlPlane ? 10 : 1) * SECOND;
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
  const { nodeName, address, hasFlexVolumes } = machine;
  const rendering = {
    config,
    nodeName,
    address,
    hasFlexVolumes,
    patches: patchesFor(run, job),
    proxyEnvironment: job.proxyEnvironment,
  };
  return patching(() => renderManifest(component, rendering));
}

export function renewCertificates({ model, machine }: Run, component: Component): void {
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
  if (component === "etcd" && isNewer(versionIn(old), versionIn(incoming) ?? "0.0.0")) {
    say(run, "[upgrade/etcd] The desired etcd version is older than the installed one. Skipping etcd upgrade");
    return 0;
  }
  if (component === "etcd") noteEtcdLeap(run, incoming);
  const restartsForCertificates = component === "etcd" && minorOf(job.version) >= 31 && isApiChanging();
  say(run, `[upgrade/staticpods] Preparing for "${component}" upgrade`);
  if (incoming === old && !restartsForCertificates) {
    say(run, `[upgrade/staticpods] Current and new manifests of ${component} are equal, skipping upgrade`);
    return 0;
  }
  renewCertificates(run, component);
  record.notes.incoming = incoming;
  if (component === "etcd")
    setFile(
      model,
      machine,
      `${record.notes.backup?.replace(BACKUP_PREFIX, ETCD_COPY_PREFIX)}/etcd/member/snap/db`,
      "data",
      "600",
    );
  setFile(model, machine, `${record.notes.backup}/${component}.yaml`, old, "600");
  setFile(model, machine, path, undefined);
  const running = componentOf(machine, component);
  if (running && machine.kubelet.running) stopStaticPods(model, machine, [running]);
  return 2 * SECOND;
}

/** etcd starts all the same, and the damage shows later, if at all. */
function noteEtcdLeap({ model, machine }: Run, incoming: string): void {
  const safeFrom = SAFE_ETCDS[seriesOf(versionIn(incoming) ?? "")];
  const members = model.controlPlanes.map((it) => versionIn(fileAt(it, manifestPath("etcd"))?.content ?? ""));
  if (safeFrom && members.some((version) => version && isOlder(version, safeFrom)))
    model.recordHarm("etcd-unsafe-upgrade", machine.name);
}

function moveIn(run: Run, component: Component): number {
  const { model, machine, record } = run;
  if (!record.notes.incoming) return 0;
  putOffStart(model, machine, component);
  setFile(model, machine, manifestPath(component), record.notes.incoming, "600");
  say(run, "[upgrade/staticpods] Waiting for the kubelet to restart the component");
  return 2 * SECOND;
}

function awaitComponent(run: Run, component: Component): number | "again" {
  const { model, machine, record } = run;
  if (!record.notes.incoming) return 0;
  const isNew = componentOf(machine, component)?.content === record.notes.incoming;
  const isReported = component === "etcd" && !reportsLocally(machine) ? isMet(model, "api") : servesApi(model, machine);
  if (
    isNew &&
    isWorking(model, machine, component) &&
    isReported &&
    !isUnreported(model, componentOf(machine, component))
  ) {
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
  bindBootstrapRoles(run.model);
  return SECOND;
}

function writeKubeletConfig(run: Run, job: Upgrade): number | "again" {
  const { model, machine } = run;
  if (lacksApi(run)) return "again";
  const shared = {
    ...documentIn(configData(model, "kubelet-config")?.kubelet),
    ...instanceSettings(model, machine, job.version),
  };
  const config = patching(() => applyPatches(shared, "kubeletconfiguration", asPatches(patchesFor(run, job))));
  setFile(model, machine, KUBELET_CONFIG, writeYaml(config));
  if (minorOf(job.version) === 35) {
    const flags = fileAt(machine, KUBELET_FLAGS)?.content.replace(/ ?--pod-infra-container-image=[^\s"]*/, "");
    setFile(model, machine, KUBELET_FLAGS, flags);
  }
  if (run.record.notes.isControlPlane && minorOf(job.version) >= 33) probeAfresh(model, machine);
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
