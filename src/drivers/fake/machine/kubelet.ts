import { socketPath } from "../../../kube/cri-socket.js";
import { documentIn, mapAt } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { seriesOf } from "../../../util/version.js";
import { refreshControlPlane } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { CPU_STATE, fileAt, KUBELET_CONFIG, KUBELET_DEFAULTS, KUBELET_FLAGS, MEMORY_STATE } from "./files.js";
import { kubeletRefusal } from "./programs.js";
import { configuredSocket, socketOf } from "./runtime-socket.js";
import { abandonSandbox } from "./static-pods.js";

const FIRST_REPORT_MS = 2 * SECOND;
const FIRST_SYNC_MS = 6 * SECOND;
const GRACE_PERIOD_MS = 50 * SECOND;

export function kubeletArgs(machine: Machine): string[] {
  const fromFiles = [KUBELET_FLAGS, KUBELET_DEFAULTS].flatMap(
    (path) => fileAt(machine, path)?.content.match(/--[^\s"']+/g) ?? [],
  );
  return [
    "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
    "--kubeconfig=/etc/kubernetes/kubelet.conf",
    `--config=${KUBELET_CONFIG}`,
    ...fromFiles,
  ];
}

function policyIn(machine: Machine, stateFile: string): string | undefined {
  return fileAt(machine, stateFile)?.content.match(/"policyName": *"(\w+)"/)?.[1];
}

function startProblem(model: Model, machine: Machine): string | undefined {
  const version = machine.versions.kubelet;
  if ([version, seriesOf(version)].includes(machine.brokenKubelet ?? ""))
    return `kubelet v${version} cannot start on this host`;
  const config = documentIn(fileAt(machine, KUBELET_CONFIG)?.content);
  if (!config) return `failed to load kubelet config file, path: ${KUBELET_CONFIG}`;
  const refusal = kubeletRefusal(machine, version, kubeletArgs(machine), config);
  if (refusal) return refusal;
  const socket = configuredSocket(machine, kubeletArgs(machine));
  if (socketPath(socket) !== socketPath(socketOf(machine)))
    return `validate service connection: dial ${socket}: no such file or directory`;
  if (machine.swapIsOn && config.failSwapOn !== false && !kubeletArgs(machine).includes("--fail-swap-on=false"))
    return "running with swap on is not supported";
  const reserved =
    config.reservedSystemCPUs ?? mapAt(config, "kubeReserved").cpu ?? mapAt(config, "systemReserved").cpu;
  if (config.cpuManagerPolicy === "static" && !reserved)
    return "[cpumanager] unable to determine reserved CPU resources for static policy";
  if (![undefined, config.cpuManagerPolicy ?? "none"].includes(policyIn(machine, CPU_STATE)))
    return "start cpu manager error: could not restore state from checkpoint";
  if (machine.hasRebooted && policyIn(machine, MEMORY_STATE) === "Static")
    return "start memory manager error: the expected machine state is different from the real one";
  return (machine.certificates["kubelet-client"] ?? Infinity) <= model.now
    ? "the client certificate has expired"
    : undefined;
}

/** Its Node goes on reading Ready for the grace period. */
export function silenceKubelet(model: Model, machine: Machine): void {
  const { kubelet } = machine;
  kubelet.run = model.uniqueId();
  if (kubelet.stoppedAt !== undefined || machine.role === "none") return;
  kubelet.stoppedAt = model.now;
  model.later(GRACE_PERIOD_MS, { type: "node-goes-stale", subject: machine.name, token: String(model.now) });
}

export function stopKubelet(model: Model, machine: Machine): void {
  silenceKubelet(model, machine);
  machine.kubelet.running = undefined;
}

export function restartKubelet(model: Model, machine: Machine): void {
  if (machine.kubelet.running) abandonSandbox(model, machine);
  stopKubelet(model, machine);
  const { kubelet, name: subject } = machine;
  kubelet.problem = startProblem(model, machine);
  if (kubelet.problem || machine.role === "none") return;
  kubelet.running = machine.versions.kubelet;
  [machine.sickness, machine.latentSickness] = [machine.latentSickness ?? machine.sickness, undefined];
  kubelet.certificateExpires = machine.certificates["kubelet-client"] ?? 0;
  model.later(FIRST_REPORT_MS, { type: "kubelet-reports", subject, token: kubelet.run });
  model.once(FIRST_SYNC_MS, "sync-static-pods", subject);
}

export function certificatesExpire(model: Model): void {
  for (const machine of Object.values(model.state.machines)) {
    if (machine.kubelet.certificateExpires <= model.now) silenceKubelet(model, machine);
  }
  refreshControlPlane(model);
}

export function kubeletLog(model: Model, { kubelet, nodeName }: Machine): string[] {
  const line = (text: string): string => `${model.timestamp()} ${nodeName} ${text}`;
  if (!kubelet.problem)
    return [line(kubelet.running ? "kubelet: Started kubelet" : "systemd: Stopped kubelet.service")];
  return [
    line(`kubelet: "command failed" err="${kubelet.problem}"`),
    line("systemd: kubelet.service: Main process exited, code=exited, status=1/FAILURE"),
  ];
}
