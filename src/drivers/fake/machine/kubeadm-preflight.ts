import type { Job } from "../../../host/types.js";
import { isReady, kubeletVersionOf } from "../../../kube/objects.js";
import { SECOND } from "../../../util/duration.js";
import { compareVersions, imageVersion, minorOf, oldest, plainVersion } from "../../../util/version.js";
import { clusterConfiguration } from "../cluster/addons.js";
import { isAdministeredLocally } from "../cluster/connections.js";
import { isMet, servesApi } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import { LEADERS, type Machine } from "../state.js";
import { JobFailure, type Run, type Step, say } from "./program.js";
import { kubeadmRefusal } from "./programs.js";

type Checked = Pick<Extract<Job, { kind: "kubeadm-upgrade" }>, "action" | "version" | "ignorePreflightErrors">;

export function preflightSteps(job: Extract<Job, { kind: "kubeadm-preflight" }>): Step[] {
  const check = (run: Run): number => {
    const { model, machine } = run;
    if (minorOf(job.version) < 32) throw new JobFailure('unknown command "phase" for "kubeadm upgrade apply"');
    if (machine.kubeadmFaults[0] === "exit-1-in-preflight") takeFault(run);
    readConfiguration(run, job.version);
    requireFitness(model, machine, { ...job, action: "apply" });
    return 4 * SECOND;
  };
  return [() => SECOND, check];
}

/** Asked of the mirror pods, as kubeadm does. */
export function apiServerVersions(model: Model): (string | undefined)[] {
  const mirrors = model.index.podsMatching("kube-system", { matchLabels: { component: "kube-apiserver" } });
  return mirrors.map((pod) => imageVersion(pod.spec.containers[0]?.image));
}

export function takeFault({ machine, record }: Run): void {
  record.notes.fault = machine.kubeadmFaults.shift() ?? "";
  if (record.notes.fault === "exit-1-in-preflight")
    throw new JobFailure("error execution phase preflight: injected fault");
}

/** Returns the version in kubeadm-config. */
export function readConfiguration(run: Run, version: string): string {
  const { model, machine } = run;
  if (!machine.staged.includes(version)) throw new JobFailure(`kubeadm ${version} has not been staged`, 127);
  say(run, '[upgrade] Reading configuration from the "kubeadm-config" ConfigMap in namespace "kube-system"...');
  const asksItself = machine.role === "control-plane" && isAdministeredLocally(machine);
  const isAnswered = asksItself ? servesApi(model, machine) : isMet(model, "api");
  const configured = isAnswered && plainVersion(clusterConfiguration(model)?.kubernetesVersion);
  if (!configured) throw new JobFailure("unable to fetch the kubeadm-config ConfigMap: connection refused");
  const refusal = kubeadmRefusal(version, { apiVersion: clusterConfiguration(model)?.apiVersion });
  if (refusal) throw new JobFailure(refusal);
  if ((machine.certificates["admin.conf"] ?? Infinity) <= model.now) throw new JobFailure("Unauthorized");
  return configured;
}

export function requireFitness(model: Model, machine: Machine, job: Checked): void {
  const ignored = job.ignorePreflightErrors.map((name) => name.toLowerCase());
  const errors = preflightErrors(model, machine, job).filter(([name]) => !ignored.includes(name.toLowerCase()));
  if (errors.length && !ignored.includes("all")) {
    const lines = errors.map(([name, reason]) => `\t[ERROR ${name}]: ${reason}`);
    throw new JobFailure(["[preflight] Some fatal errors occurred:", ...lines].join("\n"));
  }
  const refusal = job.action === "apply" ? skewRefusal(model, job.version) : undefined;
  if (refusal) throw new JobFailure(`the --version argument is invalid due to these errors:\n\t- ${refusal}`);
}

function preflightErrors(model: Model, machine: Machine, job: Checked): [string, string][] {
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
  const canRunJob = !model.state.noNetworkPlugin && LEADERS.every((leader) => isMet(model, leader));
  if (job.action === "apply" && !canRunJob) errors.push(["CreateJob", "the health check Job did not complete in 15s"]);
  const [major = 0, minor = 0] = machine.kernel.split(".").map((part) => Number.parseInt(part, 10));
  if (minorOf(job.version) === 33 && major * 1000 + minor < 4019) {
    errors.push(["SystemVerification", `kernel release ${machine.kernel} is unsupported`]);
  }
  if (machine.cgroupVersion === 1 && minorOf(job.version) >= 35 && minorOf(machine.versions.kubelet) >= 35)
    errors.push(["SystemVerification", "cgroups v1 support is deprecated"]);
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
