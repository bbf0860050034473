import type { HostFile } from "../../host/facts.js";
import type { Member } from "../../survey/types.js";

export interface UnitEdit {
  file: HostFile;
  /** The file's settings, and the package's. The package's own copy is not on the host, so it is the usual one. */
  settings: string[];
  stock: string[];
}

function stockSettings(path: string, isRpm: boolean): string[] {
  if (path.endsWith("/10-kubeadm.conf")) {
    return [
      "[Service]",
      'Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"',
      'Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"',
      "EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env",
      `EnvironmentFile=-/etc/${isRpm ? "sysconfig" : "default"}/kubelet`,
      "ExecStart=",
      "ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
    ];
  }
  if (!path.endsWith("/kubelet.service")) return [];
  return [
    "[Unit]",
    "Description=kubelet: The Kubernetes Node Agent",
    "Documentation=https://kubernetes.io/docs/",
    "Wants=network-online.target",
    "After=network-online.target",
    "[Service]",
    "ExecStart=/usr/bin/kubelet",
    "Restart=always",
    "StartLimitInterval=0",
    "RestartSec=10",
    "[Install]",
    "WantedBy=multi-user.target",
  ];
}

/** The kubelet's unit files that the packages would replace, and that differ from theirs by more than comments. */
export function unitEdits({ facts }: Member): UnitEdit[] {
  if (!facts) return [];
  const { kubelet, install } = facts.node;
  return kubelet.unitFiles
    .filter(({ path }) => kubelet.editedPackageFiles.includes(path))
    .map((file) => ({
      file,
      settings: file.content
        .split("\n")
        .map((line) => line.trim())
        .filter((line) => !/^([#;]|$)/.test(line)),
      stock: stockSettings(file.path, install.kind !== "apt"),
    }))
    .filter(({ settings, stock }) => settings.join("\n") !== stock.join("\n"));
}
