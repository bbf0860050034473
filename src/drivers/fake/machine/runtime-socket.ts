import { KUBELET_INSTANCE_CONFIG } from "../../../host/facts.js";
import { DEFAULT_CRI_SOCKET, SOCKET_ANNOTATION } from "../../../kube/cri-socket.js";
import { flagValue } from "../../../kube/flags.js";
import { documentIn, textAt } from "../../../kube/yaml.js";
import { minorOf } from "../../../util/version.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { fileAt, KUBELET_CONFIG, KUBELET_FLAGS, setFile } from "./files.js";
import { JobFailure } from "./program.js";

const FLAG = / ?--container-runtime-endpoint=([^\s"]*)/;

export const CRIO_SOCKET = "unix:///var/run/crio/crio.sock";

export function socketOf({ runtimeSocket }: Pick<Machine, "runtimeSocket">): string {
  return runtimeSocket ?? "unix:///var/run/containerd/containerd.sock";
}

export function instanceConfig(socket: string): string {
  return `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncontainerRuntimeEndpoint: "${socket}"\n`;
}

/** Where a kubelet with these flags looks for its runtime. */
export function configuredSocket(machine: Machine, args: readonly string[]): string {
  const configured = textAt(documentIn(fileAt(machine, KUBELET_CONFIG)?.content), "containerRuntimeEndpoint");
  return flagValue(args, "container-runtime-endpoint") || configured || `unix://${DEFAULT_CRI_SOCKET}`;
}

/** What kubeadm lays over the shared configuration. It looks for the socket only in its own flags. */
export function instanceSettings(model: Model, machine: Machine, version: string): object {
  const node = model.tables.nodes.get(machine.nodeName);
  const { [SOCKET_ANNOTATION]: annotated, ...annotations } = node?.metadata.annotations ?? {};
  if (minorOf(version) < 34) {
    // Only a node that 1.34 has been at can lack it.
    if (annotated || !fileAt(machine, KUBELET_INSTANCE_CONFIG)) return {};
    throw new JobFailure(`node ${machine.nodeName} doesn't have ${SOCKET_ANNOTATION} annotation`);
  }
  if (node && annotated) model.tables.nodes.put({ ...node, metadata: { ...node.metadata, annotations } });
  if (!fileAt(machine, KUBELET_INSTANCE_CONFIG)) {
    if (minorOf(version) >= 37) throw new JobFailure(`open ${KUBELET_INSTANCE_CONFIG}: no such file or directory`);
    const flags = fileAt(machine, KUBELET_FLAGS)?.content;
    setFile(model, machine, KUBELET_INSTANCE_CONFIG, instanceConfig(flags?.match(FLAG)?.[1] ?? ""));
    setFile(model, machine, KUBELET_FLAGS, flags?.replace(FLAG, ""));
  }
  const { containerRuntimeEndpoint } = documentIn(fileAt(machine, KUBELET_INSTANCE_CONFIG)?.content) ?? {};
  return { containerRuntimeEndpoint };
}
