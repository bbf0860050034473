export type Program =
  "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kube-proxy" | "kubelet" | "kubeadm" | "etcd";

/** What a minor removes, or is the first to need. */
export interface Release {
  minor: number;
  /** Without the dashes. A trailing `*` stands for any ending. */
  flags?: Partial<Record<Program, readonly string[]>>;
  /** Those of `flags` that kubeadm wrote itself, and takes out of its own files in the upgrade. */
  flagsKubeadmDrops?: readonly string[];
  admissionPlugins?: readonly string[];
  kubeadmGates?: readonly string[];
  /** Resources, by group and version. */
  apis?: Record<string, readonly string[]>;
  volumeTypes?: readonly { type: "gitRepo" | "flexVolume"; consequence: string }[];
  /** The oldest that its kubelet works with. */
  containerd?: string;
  /** The oldest that its kubeadm accepts in an upgrade. */
  kernel?: string;
  needsCgroupV2?: boolean;
  /** The series that kubeadm moves etcd to, and the oldest release from which etcd advises that move. */
  etcd?: { series: string; comingFrom: string };
  notes?: readonly { text: string; fix: string }[];
}

export interface BadRelease {
  versions: readonly string[];
  when: "entering" | "leaving";
  /** Follows the version, to make a sentence. */
  problem: string;
  fix: string;
}
