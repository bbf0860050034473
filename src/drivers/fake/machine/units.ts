import { KUBELET_INSTANCE_CONFIG } from "../../../host/facts.js";
import { documentIn } from "../../../kube/yaml.js";
import { minorOf } from "../../../util/version.js";
import { writeYaml } from "../memo.js";
import type { StoredFile } from "../state.js";
import { KUBELET_CONFIG, KUBELET_DEFAULTS, KUBELET_DROP_IN, KUBELET_FLAGS, KUBELET_UNIT } from "./files.js";
import { instanceConfig } from "./runtime-socket.js";

export const PACKAGED_UNIT =
  "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n\n[Install]\nWantedBy=multi-user.target\n";

export const PACKAGED_DROP_IN = [
  "[Service]",
  'Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"',
  `Environment="KUBELET_CONFIG_ARGS=--config=${KUBELET_CONFIG}"`,
  `EnvironmentFile=-${KUBELET_FLAGS}`,
  `EnvironmentFile=-${KUBELET_DEFAULTS}`,
  "ExecStart=",
  "ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
  "",
].join("\n");

export function kubeletFiles(version: string, config: string, socket: string): Record<string, StoredFile> {
  const hasInstanceConfig = minorOf(version) >= 34;
  const flags = [
    ...(hasInstanceConfig ? [] : [`--container-runtime-endpoint=${socket}`]),
    ...(minorOf(version) < 35 ? ["--pod-infra-container-image=registry.k8s.io/pause:3.10"] : []),
  ];
  const file = (content: string): StoredFile => ({ content, mode: "644" });
  return {
    [KUBELET_UNIT]: file(PACKAGED_UNIT),
    [KUBELET_DROP_IN]: file(PACKAGED_DROP_IN),
    [KUBELET_FLAGS]: file(`KUBELET_KUBEADM_ARGS="${flags.join(" ")}"\n`),
    [KUBELET_CONFIG]: file(
      hasInstanceConfig ? writeYaml({ ...documentIn(config), containerRuntimeEndpoint: socket }) : config,
    ),
    ...(hasInstanceConfig && { [KUBELET_INSTANCE_CONFIG]: file(instanceConfig(socket)) }),
  };
}
