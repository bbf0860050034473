export const PACKAGE_NAMES = ["kubeadm", "kubelet", "kubectl"] as const;
export type PackageName = (typeof PACKAGE_NAMES)[number];

export const MANIFESTS_DIR = "/etc/kubernetes/manifests";
/** The only kubelet configuration that kubeadm writes. */
export const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";
export const KUBELET_FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
export const KUBELET_INSTANCE_CONFIG = "/var/lib/kubelet/instance-config.yaml";
export const STATE_DIR = "/var/lib/kuberoll";
/** The expiry of a kubelet's client certificate that is missing or damaged, which needs the same cure as an old one. */
export const UNREADABLE = 0;

/** Contents may hold secrets: they stay in memory. */
export interface HostFile {
  path: string;
  content: string;
  /** In octal, such as `600`. */
  mode?: string;
}

/** What is gathered from a host. Versions are plain, as `1.33.4`; times are milliseconds since 1970. */
export interface HostFacts {
  hostname: string;
  bootId: string;
  /** The host's clock, and this machine's at about the same moment. */
  clock: { hostTime: number; adminTime: number; uncertaintyMs: number };
  /** From os-release: `ID`, `PRETTY_NAME`, `ID_LIKE`, `VERSION_ID` with its minor version, and `VERSION_CODENAME`. */
  os: { id: string; name: string; like?: string; version?: string; codename?: string };
  /** Of the host's time zone, as `+0100`. */
  utcOffset?: string;
  /** The host's end of its IPv4 default route. */
  defaultRoute?: { address: string; interface: string; gateway?: string };
  kernel: string;
  /** As Go names it: `amd64`, `arm64`. */
  architecture: string;
  cgroupVersion: 1 | 2;
  rebootRequired: boolean;
  /** Docker's or the like, as a kind node is. LXC's are not counted, since they boot as machines do. */
  isContainer?: boolean;
  /** A Kubernetes that kubeadm did not build: `k3s`, `RKE2`, `k0s`, `MicroK8s`. */
  otherDistribution?: string;
  /** kuberoll's jobs that have a record here. */
  jobs: { id: string; running: boolean }[];
  /** Absent on a host with no kubelet. */
  node?: NodeFacts;
}

export interface NodeFacts {
  /** From the kubelet's certificate or, if that is lost, its other settings. Absent if the kubelet has joined no cluster. */
  name?: string;
  /** The SHA-256 of the cluster CA's public key. */
  clusterId?: string;
  /** The server in `kubelet.conf`. */
  apiServer?: string;
  /** The server in `admin.conf`, which is the one that kubeadm asks. */
  adminApiServer?: string;
  builder: "kubeadm" | "kubespray" | "kind";
  /** True also while an interrupted kubeadm or restore has left no API server manifest. */
  isControlPlane: boolean;
  install: InstallFacts;
  /** Of the installed binaries. */
  versions: Partial<Record<PackageName, string>>;
  kubelet: KubeletFacts;
  runtime: { name?: string; version?: string; socket?: string; hasCrictl: boolean };
  /** Every file that the kubelet reads as a static pod. */
  manifests: HostFile[];
  /** Those of kubeadm's that a restore has taken away, if any. */
  stoppedManifests?: HostFile[];
  /** For each of kubeadm's manifests that is missing, the path of its copy in kubeadm's newest backup. */
  kubeadmBackups: string[];
  /** Whether any `kubeadm upgrade` is running, ours or not. */
  kubeadmRunning: boolean;
  /** kubeadm patches in `/etc/kubernetes/patches`. */
  patches: HostFile[];
  /** kubeadm's certificates and kubeconfigs, named as `apiserver`, `etcd/server`, `admin.conf` or `ca`, and `kubelet-client`. */
  certificates: { name: string; expires: number; isAuthority: boolean }[];
  hasCaKey: boolean;
  /** For `/var/lib`, `/etc/kubernetes`, the binaries' folders and the runtime's. Equal mounts are one file system. */
  disks: Disk[];
  boot?: BootFacts;
  /** The size of stacked etcd's data, which kubeadm copies. */
  etcdDataBytes?: number;
}

export interface Disk {
  path: string;
  mount: string;
  freeBytes: number;
  totalBytes: number;
  holdsBinaries?: boolean;
  readOnly?: boolean;
}

/** What the host would be like after a reboot. */
export interface BootFacts {
  /** What turns swap on at boot, as `/swap.img in /etc/fstab`, unless something then turns it off again. */
  swap: string[];
  swapIsOn: boolean;
  /** Of the kubelet's and the runtime's units, those that nothing starts at boot. */
  disabledUnits: string[];
}

export interface InstalledPackages {
  versions: NodeFacts["versions"];
  install: Pick<InstallFacts, "held" | "interrupted">;
}

export interface InstallFacts {
  /** What owns the kubelet's binary. */
  kind: "apt" | "dnf" | "yum" | "binary";
  /** By `apt-mark hold` or versionlock. */
  held: PackageName[];
  /** A package transaction was cut short. */
  interrupted: boolean;
  /** Absent when no enabled repository offers the packages. The URL has no credentials. `keyExpires` is absent where expiry is not enforced. */
  repository?: { file: string; url: string; legacy: boolean; keyExpires?: number };
}

export interface KubeletFacts {
  active: boolean;
  /** Of the process, which differs from the installed one until a restart. */
  runningVersion?: string;
  /** The flags of the process or, when it is down, those that its unit would give it. */
  args: string[];
  /** Those that its unit would give it at its next start. Absent if the unit starts it through another program. */
  nextArgs?: string[];
  /** The file that `--config` names. */
  config?: HostFile;
  /** The unit, its drop-ins, and the environment files that they name. */
  unitFiles: HostFile[];
  /** Those unit files that a package owns and would replace, and that no longer match it. */
  editedPackageFiles: string[];
}

/** The environment file in which kubeadm keeps its own flags for the kubelet. */
export function kubeadmFlagsFile({ unitFiles }: KubeletFacts): HostFile | undefined {
  return unitFiles.find(({ path }) => path === KUBELET_FLAGS);
}
