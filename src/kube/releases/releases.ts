import type { BadRelease, Release } from "./types.js";

function names(text: string): string[] {
  return text.trim().split(/\s+/);
}

const KLOG_FLAGS = names(`add-dir-header alsologtostderr log-backtrace-at log-dir log-file log-file-max-size
  logtostderr one-output skip-headers skip-log-headers stderrthreshold`);
const FLOW_CONTROL = ["flowschemas", "prioritylevelconfigurations"];

/** One row for each minor, oldest first. Removed feature gates are in feature-gates.ts. */
export const RELEASES: readonly Release[] = [
  {
    minor: 24,
    flags: {
      kubelet: names(`network-plugin network-plugin-mtu cni-conf-dir cni-bin-dir cni-cache-dir docker-endpoint
        image-pull-progress-deadline experimental-dockershim-root-directory dynamic-config-dir non-masquerade-cidr`),
      "kube-apiserver": names("address insecure-bind-address insecure-port port"),
      "kube-controller-manager": names("address port"),
      "kube-scheduler": names("address port"),
    },
    flagsKubeadmDrops: names("network-plugin insecure-port port"),
  },
  {
    minor: 25,
    flags: {
      "kube-apiserver": ["service-account-api-audiences"],
      "kube-controller-manager": names(
        "experimental-cluster-signing-duration deleting-pods-qps deleting-pods-burst register-retry-count",
      ),
    },
    admissionPlugins: ["PodSecurityPolicy"],
    apis: {
      "batch/v1beta1": ["cronjobs"],
      "discovery.k8s.io/v1beta1": ["endpointslices"],
      "events.k8s.io/v1beta1": ["events"],
      "autoscaling/v2beta1": ["horizontalpodautoscalers"],
      "policy/v1beta1": ["poddisruptionbudgets", "podsecuritypolicies"],
      "node.k8s.io/v1beta1": ["runtimeclasses"],
    },
  },
  {
    minor: 26,
    flags: {
      kubelet: KLOG_FLAGS,
      "kube-apiserver": KLOG_FLAGS,
      "kube-controller-manager": KLOG_FLAGS,
      "kube-scheduler": KLOG_FLAGS,
    },
    kubeadmGates: ["UnversionedKubeletConfigMap"],
    apis: { "autoscaling/v2beta2": ["horizontalpodautoscalers"], "flowcontrol.apiserver.k8s.io/v1beta1": FLOW_CONTROL },
    containerd: "1.6.0",
  },
  {
    minor: 27,
    flags: {
      kubelet: ["container-runtime", "master-service-namespace"],
      "kube-apiserver": ["master-service-namespace"],
      "kube-controller-manager": ["pod-eviction-timeout", "enable-taint-manager"],
    },
    flagsKubeadmDrops: ["container-runtime"],
    apis: { "storage.k8s.io/v1beta1": ["csistoragecapacities"] },
  },
  { minor: 28, flags: { "kube-scheduler": ["lock-object-name", "lock-object-namespace"] } },
  { minor: 29, apis: { "flowcontrol.apiserver.k8s.io/v1beta2": FLOW_CONTROL } },
  { minor: 30, flags: { kubelet: ["azure-container-registry-config"] }, admissionPlugins: ["SecurityContextDeny"] },
  {
    minor: 31,
    flags: {
      kubelet: names("keep-terminated-pod-volumes iptables-masquerade-bit iptables-drop-bit"),
      "kube-apiserver": names("cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs"),
      "kube-controller-manager": names(`volume-host-cidr-denylist volume-host-allow-local-loopback
        horizontal-pod-autoscaler-upscale-delay horizontal-pod-autoscaler-downscale-delay
        cloud-provider-gce-lb-src-cidrs`),
    },
    admissionPlugins: ["PersistentVolumeLabel"],
    kubeadmGates: ["UpgradeAddonsBeforeControlPlane"],
    notes: [
      {
        text: "a new kubelet restarts every container that is still on its node, those of DaemonSets included.",
        fix: "Nothing, for nodes that are drained.",
      },
    ],
  },
  { minor: 32, apis: { "flowcontrol.apiserver.k8s.io/v1beta3": FLOW_CONTROL } },
  {
    minor: 33,
    flags: { "kube-apiserver": ["cloud-provider", "cloud-config"] },
    kubeadmGates: ["EtcdLearnerMode"],
    apis: { "authentication.k8s.io/v1beta1": ["selfsubjectreviews"] },
    kernel: "4.19.0",
  },
  {
    minor: 34,
    flags: {
      kubelet: ["cloud-config", "register-schedulable"],
      etcd: ["enable-v2", "experimental-enable-v2v3", "proxy*"],
    },
    apis: {
      "admissionregistration.k8s.io/v1beta1": ["validatingadmissionpolicies", "validatingadmissionpolicybindings"],
    },
    etcd: { series: "3.6", comingFrom: "3.5.32" },
  },
  {
    minor: 35,
    flags: { kubelet: ["pod-infra-container-image"] },
    flagsKubeadmDrops: ["pod-infra-container-image"],
    apis: { "storagemigration.k8s.io/v1alpha1": ["storageversionmigrations"] },
    needsCgroupV2: true,
  },
  {
    minor: 36,
    volumeTypes: [
      { type: "gitRepo", consequence: "the kubelet starts no pod that has one" },
      { type: "flexVolume", consequence: "kubeadm no longer mounts FlexVolume's drivers into the controller manager" },
    ],
  },
  {
    minor: 37,
    flags: {
      kubelet: names(`containerd containerd-namespace container-hints boot-id-file machine-id-file
        global-housekeeping-interval application-metrics-count-limit enable-load-reader event-storage-age-limit
        event-storage-event-limit log-cadvisor-usage storage-driver-*`),
      etcd: ["experimental-*"],
    },
    flagsKubeadmDrops: ["experimental-initial-corrupt-check", "experimental-watch-progress-notify-interval"],
    kubeadmGates: ["PublicKeysECDSA", "NodeLocalCRISocket"],
    apis: {
      "networking.k8s.io/v1beta1": ["ipaddresses", "servicecidrs"],
      "storage.k8s.io/v1beta1": ["volumeattributesclasses"],
    },
    etcd: { series: "3.7", comingFrom: "3.6.11" },
    notes: [
      {
        text: "eventRecordQPS: 0 in a kubelet's configuration means no limit, and a static pod may not refer to a Secret or ConfigMap.",
        fix: "Look for both in your kubelet settings and your own static pods.",
      },
    ],
  },
];

export const NEWEST_KNOWN_MINOR = Math.max(...RELEASES.map(({ minor }) => minor));

export const BAD_RELEASES: readonly BadRelease[] = [
  {
    versions: ["1.28.0", "1.28.1", "1.28.2"],
    when: "leaving",
    problem: "wrote an etcd manifest that can make the next kubeadm time out while it waits for etcd to restart.",
    fix: "If that happens, run `kubeadm upgrade` there with --etcd-upgrade=false, then the same command again.",
  },
  {
    versions: ["1.30.0"],
    when: "entering",
    problem: "has a kubeadm that resets the kubelets' configuration, and fails on a drained single node.",
    fix: "Choose a later patch of 1.30.",
  },
];
