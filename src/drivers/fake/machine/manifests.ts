import type { HostFile } from "../../../host/facts.js";
import { flagValue } from "../../../kube/flags.js";
import { applyPatches, asPatches } from "../../../kube/patches.js";
import type { Labels } from "../../../kube/types.js";
import { isOlder, minorOf, plainVersion } from "../../../util/version.js";
import { writeYaml } from "../memo.js";
import { companionsOf } from "../releases.js";

interface ComponentSettings {
  /** A list from v1beta4, and a map before. */
  extraArgs?: { name: string; value: string }[] | Labels;
  extraEnvs?: { name: string; value?: string }[];
  extraVolumes?: { name: string; hostPath: string; mountPath: string; readOnly?: boolean; pathType?: string }[];
}

export interface ClusterConfiguration {
  apiVersion?: string;
  kubernetesVersion?: string;
  imageRepository?: string;
  controlPlaneEndpoint?: string;
  networking?: { podSubnet?: string; serviceSubnet?: string };
  apiServer?: ComponentSettings;
  controllerManager?: ComponentSettings;
  scheduler?: ComponentSettings;
  etcd?: { local?: ComponentSettings & { imageTag?: string }; external?: { endpoints?: string[] } };
  dns?: { disabled?: boolean };
  proxy?: { disabled?: boolean };
}

export interface Rendering {
  /** The version of the kubeadm that renders, if it is not the one in `config`. */
  kubeadm?: string;
  hasFlexVolumes?: boolean;
  config: ClusterConfiguration;
  nodeName: string;
  address: string;
  patches: HostFile[];
  proxyEnvironment: Labels;
}

export const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;
export type Component = (typeof COMPONENTS)[number];

/** The first is the one that the component loads as it starts. */
export const CERTIFICATES_OF = new Map([
  ["etcd", ["etcd/server", "etcd/peer", "etcd/healthcheck-client"]],
  [
    "kube-apiserver",
    ["apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client", "admin.conf"],
  ],
  ["kube-controller-manager", ["controller-manager.conf"]],
  ["kube-scheduler", ["scheduler.conf"]],
]);

const PKI = "/etc/kubernetes/pki";
const FLEX_VOLUMES = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec";

interface Recipe {
  settings?: ComponentSettings;
  tag: string;
  flags: Labels;
  cpu: string;
  port: number;
  mounts: Labels;
  annotations?: Labels;
}

function kubeconfigFlags(path: string): Labels {
  const common = { "bind-address": "127.0.0.1", "leader-elect": "true" };
  return { ...common, kubeconfig: path, "authentication-kubeconfig": path, "authorization-kubeconfig": path };
}

function recipeFor(component: Component, { config, nodeName, address, kubeadm, hasFlexVolumes }: Rendering): Recipe {
  const version = plainVersion(config.kubernetesVersion) ?? "";
  const minor = minorOf(kubeadm ?? version);
  const tag = `v${version}`;
  const services = config.networking?.serviceSubnet ?? "10.96.0.0/12";
  switch (component) {
    case "etcd": {
      const [client, peer] = [`https://${address}:2379`, `https://${address}:2380`];
      const settings = config.etcd?.local;
      const tag = settings?.imageTag ?? companionsOf(version).etcd;
      const hasOldFlags = minor < 34 || (minor < 36 && isOlder(plainVersion(tag), "3.6.0"));
      const flags = {
        "advertise-client-urls": client,
        "cert-file": `${PKI}/etcd/server.crt`,
        "client-cert-auth": "true",
        "data-dir": "/var/lib/etcd",
        [`${hasOldFlags ? "experimental-" : ""}watch-progress-notify-interval`]: "5s",
        "initial-advertise-peer-urls": peer,
        "initial-cluster": `${nodeName}=${peer}`,
        "key-file": `${PKI}/etcd/server.key`,
        "listen-client-urls": `https://127.0.0.1:2379,${client}`,
        "listen-metrics-urls": "http://127.0.0.1:2381",
        "listen-peer-urls": peer,
        name: nodeName,
        "trusted-ca-file": `${PKI}/etcd/ca.crt`,
      };
      const mounts = { "etcd-certs": `${PKI}/etcd`, "etcd-data": "/var/lib/etcd" };
      const annotations = { "kubeadm.kubernetes.io/etcd.advertise-client-urls": client };
      return {
        settings,
        tag,
        flags,
        cpu: "100m",
        port: 2381,
        mounts,
        annotations,
      };
    }
    case "kube-apiserver": {
      const flags = {
        "advertise-address": address,
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "client-ca-file": `${PKI}/ca.crt`,
        "enable-admission-plugins": "NodeRestriction",
        "etcd-cafile": `${PKI}/etcd/ca.crt`,
        "etcd-certfile": `${PKI}/apiserver-etcd-client.crt`,
        "etcd-keyfile": `${PKI}/apiserver-etcd-client.key`,
        "etcd-servers": config.etcd?.external?.endpoints?.join() ?? "https://127.0.0.1:2379",
        "secure-port": "6443",
        "service-account-key-file": `${PKI}/sa.pub`,
        "service-cluster-ip-range": services,
        "tls-cert-file": `${PKI}/apiserver.crt`,
        "tls-private-key-file": `${PKI}/apiserver.key`,
      };
      const annotations = { "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": `${address}:6443` };
      return {
        settings: config.apiServer,
        tag,
        flags,
        cpu: "250m",
        port: 6443,
        mounts: { "k8s-certs": PKI },
        annotations,
      };
    }
    case "kube-controller-manager": {
      const kubeconfig = "/etc/kubernetes/controller-manager.conf";
      const flags = {
        ...kubeconfigFlags(kubeconfig),
        "cluster-cidr": config.networking?.podSubnet ?? "",
        controllers: "*,bootstrapsigner,tokencleaner",
        "root-ca-file": `${PKI}/ca.crt`,
        "service-cluster-ip-range": services,
      };
      return {
        settings: config.controllerManager,
        tag,
        flags,
        cpu: "200m",
        port: 10257,
        mounts: {
          ...(hasFlexVolumes && minor < 36 && { "flexvolume-dir": FLEX_VOLUMES }),
          "k8s-certs": PKI,
          kubeconfig,
        },
      };
    }
    case "kube-scheduler": {
      const kubeconfig = "/etc/kubernetes/scheduler.conf";
      return {
        settings: config.scheduler,
        tag,
        flags: kubeconfigFlags(kubeconfig),
        cpu: "100m",
        port: 10259,
        mounts: { kubeconfig },
      };
    }
  }
}

/** Throws if a patch does not apply. */
export function renderManifest(component: Component, rendering: Rendering): string {
  const {
    settings: { extraArgs = {}, extraEnvs = [], extraVolumes = [] } = {},
    tag,
    flags,
    cpu,
    port,
    mounts,
    annotations,
  } = recipeFor(component, rendering);
  const extra = Array.isArray(extraArgs)
    ? extraArgs.map(({ name, value }) => [name, value])
    : Object.entries(extraArgs);
  const own = Object.entries(flags).filter(([flag]) => !extra.some(([name]) => name === flag));
  const args = [...own, ...extra].map(([name, value]) => `--${name}=${value}`);
  const bound = flagValue(args, "bind-address") ?? "127.0.0.1";
  const probed = component === "kube-apiserver" ? rendering.address : bound;
  const proxies = Object.entries(rendering.proxyEnvironment).filter(([name, value]) => /_proxy$/i.test(name) && value);
  const env = [...(component === "etcd" ? [] : proxies.sort().map(([name, value]) => ({ name, value }))), ...extraEnvs];
  const volumes: typeof extraVolumes = [
    ...Object.entries(mounts).map(([name, path]) => ({ name, hostPath: path, mountPath: path })),
    ...extraVolumes,
  ];
  const container = {
    name: component,
    image: `${rendering.config.imageRepository ?? "registry.k8s.io"}/${component}:${tag}`,
    command: [component, ...args.sort()],
    env: env.length ? env : undefined,
    livenessProbe: {
      httpGet: { host: probed, path: "/livez", port },
    },
    resources: { requests: { cpu } },
    volumeMounts: volumes.map(({ name, mountPath, readOnly }) => ({ name, mountPath, readOnly })),
  };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: component, namespace: "kube-system", labels: { component, tier: "control-plane" }, annotations },
    spec: {
      containers: [container],
      hostNetwork: true,
      priorityClassName: "system-node-critical",
      volumes: volumes.map(({ name, hostPath, pathType }) => ({ name, hostPath: { path: hostPath, type: pathType } })),
    },
  };
  return writeYaml(applyPatches(JSON.parse(JSON.stringify(pod)), component, asPatches(rendering.patches)));
}
