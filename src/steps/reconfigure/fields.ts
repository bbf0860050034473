import type { SECTIONS } from "../../kube/kubeadm-config.js";

export const KINDS = ["ClusterConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"] as const;
export type Kind = (typeof KINDS)[number];

/** `named` is a list whose items merge by name. `any` is left to the program, or to the rule that it stays. */
export type Type = "text" | "number" | "boolean" | "list" | "texts" | "booleans" | "named" | "any";
export interface Shape {
  [field: string]: Type | Shape;
}

export interface Schema {
  configMap: string;
  key: string;
  apiVersions: string[];
  shape: Shape;
  /** The fields that must stay as they are, each with why and the next move. */
  fixed: Record<string, [why: string, fix: string]>;
}

function all<T>(value: T, names: string): Record<string, T> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));
}

function fixed(names: string, why: string, fix = "Take it out of the file."): Schema["fixed"] {
  return all([why, fix], names);
}

const COMPONENT = all<Type>("named", "extraArgs extraEnvs extraVolumes");
const LOGGING: Shape = { format: "text", verbosity: "number", vmodule: "list", flushFrequency: "any", options: "any" };
const SYNC = all<Type>("text", "syncPeriod minSyncPeriod");
const MASQUERADE: Shape = { masqueradeBit: "number", masqueradeAll: "boolean" };
const BY_HAND =
  "Take it out of the file. To have it from the next upgrade on, edit ConfigMap kube-system/kubeadm-config.";

const VOLUME: Shape = { ...all("text", "name hostPath mountPath pathType"), readOnly: "boolean" };
export const ITEMS: Record<string, Shape> = {
  extraArgs: all("text", "name value"),
  extraEnvs: {
    ...all("text", "name value"),
    valueFrom: {
      fieldRef: all("text", "apiVersion fieldPath"),
      resourceFieldRef: { ...all("text", "containerName resource"), divisor: "any" },
    },
  },
  extraVolumes: VOLUME,
};

/** The fields of every release up to 1.37. Each host's own kubelet is asked which of them it has. */
export const SCHEMAS: Record<Kind, Schema> = {
  ClusterConfiguration: {
    configMap: "kubeadm-config",
    key: "ClusterConfiguration",
    apiVersions: ["kubeadm.k8s.io/v1beta4", "kubeadm.k8s.io/v1beta3"],
    shape: {
      apiServer: { ...COMPONENT, certSANs: "list", timeoutForControlPlane: "text" },
      controllerManager: COMPONENT,
      scheduler: COMPONENT,
      etcd: {
        local: {
          ...all("named", "extraArgs extraEnvs"),
          ...all("text", "dataDir imageRepository imageTag"),
          ...all("list", "serverCertSANs peerCertSANs"),
        },
        external: "any",
      },
      networking: all("text", "serviceSubnet podSubnet dnsDomain"),
      dns: { ...all("text", "imageRepository imageTag"), disabled: "boolean" },
      proxy: { disabled: "boolean" },
      featureGates: "booleans",
      ...all(
        "text",
        `kubernetesVersion controlPlaneEndpoint certificatesDir imageRepository clusterName encryptionAlgorithm
        certificateValidityPeriod caCertificateValidityPeriod`,
      ),
    },
    fixed: {
      ...fixed("kubernetesVersion", "that is an upgrade", "Take it out of the file, and use `kuberoll upgrade --to`."),
      ...fixed("networking", "Services, Nodes and certificates hold what was made from it"),
      ...fixed("controlPlaneEndpoint clusterName", "the kubeconfig of every node holds it"),
      ...fixed("certificatesDir", "the certificates would not be there"),
      ...fixed("etcd.local.dataDir etcd.external", "the cluster would be left without its data"),
      ...fixed(
        "apiServer.certSANs etcd.local.serverCertSANs etcd.local.peerCertSANs",
        "it takes a new certificate, and renewing one keeps its names",
        "Edit ConfigMap kube-system/kubeadm-config. Then, on each control plane in turn, move that certificate and its key away, and make them anew with `kubeadm init phase certs`.",
      ),
      ...fixed(
        "imageRepository dns proxy etcd.local.imageRepository etcd.local.imageTag",
        "images and add-ons change only with an upgrade",
        BY_HAND,
      ),
      ...fixed(
        "featureGates",
        "these are kubeadm's own, and act only when it runs",
        "For a gate of Kubernetes, set feature-gates in that component's extraArgs. For one of kubeadm, edit ConfigMap kube-system/kubeadm-config.",
      ),
      ...fixed(
        "encryptionAlgorithm certificateValidityPeriod caCertificateValidityPeriod apiServer.timeoutForControlPlane",
        "it has no effect on what runs",
        BY_HAND,
      ),
    },
  },
  KubeletConfiguration: {
    configMap: "kubelet-config",
    key: "kubelet",
    apiVersions: ["kubelet.config.k8s.io/v1beta1"],
    shape: {
      ...all(
        "text",
        `address cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxSize
        containerLogMonitorInterval containerRuntimeEndpoint contentType cpuCFSQuotaPeriod cpuManagerPolicy
        cpuManagerReconcilePeriod evictionPressureTransitionPeriod fileCheckFrequency hairpinMode healthzBindAddress
        httpCheckFrequency imageMaximumGCAge imageMinimumGCAge imagePullCredentialsVerificationPolicy
        imageServiceEndpoint kubeReservedCgroup kubeletCgroups memoryManagerPolicy memoryReservationPolicy
        nodeStatusReportFrequency nodeStatusUpdateFrequency podCIDR podLogsDir providerID reservedSystemCPUs resolvConf
        runtimeRequestTimeout showHiddenMetricsForVersion shutdownGracePeriod shutdownGracePeriodCriticalPods
        staticPodPath staticPodURL streamingConnectionIdleTimeout syncFrequency systemCgroups systemReservedCgroup
        tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir
        volumeStatsAggPeriod`,
      ),
      ...all(
        "number",
        `containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
        imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
        kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods memoryThrottlingFactor nodeLeaseDurationSeconds
        nodeStatusMaxImages oomScoreAdj podPidsLimit podsPerCore port readOnlyPort registryBurst registryPullQPS`,
      ),
      ...all(
        "boolean",
        `cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
        enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
        failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
        mergeDefaultEvictionSettings protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault
        serializeImagePulls serverTLSBootstrap singleProcessOOMKill`,
      ),
      ...all(
        "list",
        `allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist registerWithTaints
        reservedMemory shutdownGracePeriodByPodPriority tlsCipherSuites tlsCurvePreferences`,
      ),
      ...all(
        "texts",
        `cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved
        qosReserved systemReserved topologyManagerPolicyOptions`,
      ),
      authentication: {
        anonymous: { enabled: "boolean" },
        webhook: { enabled: "boolean", cacheTTL: "text" },
        x509: { clientCAFile: "text" },
      },
      authorization: { mode: "text", webhook: all("text", "cacheAuthorizedTTL cacheUnauthorizedTTL") },
      crashLoopBackOff: { maxContainerRestartPeriod: "text" },
      featureGates: "booleans",
      logging: LOGGING,
      memorySwap: { swapBehavior: "text" },
      staticPodURLHeader: "any",
      tracing: { endpoint: "text", samplingRatePerMillion: "number" },
      userNamespaces: { idsPerPod: "number" },
    },
    fixed: {
      ...fixed(
        "cgroupDriver",
        "it must be the container runtime's, and every container must start anew",
        "Change both by hand, on one drained node at a time.",
      ),
      ...fixed("cgroupRoot cgroupsPerQOS", "the pods that a drain leaves would lose their cgroups"),
      ...fixed("containerRuntimeEndpoint providerID podCIDR", "it is each node's own"),
      ...fixed("staticPodPath runOnce", "the control plane would stop"),
      ...fixed("clusterDomain", "CoreDNS and the API server's certificate hold it too"),
      ...fixed("authentication.x509.clientCAFile", "the API server could no longer reach the kubelets"),
      ...fixed("rotateCertificates", "kubeadm always turns it on"),
      ...fixed("registerNode registerWithTaints", "it acts only when a node joins", "Use `kubectl taint` instead."),
    },
  },
  KubeProxyConfiguration: {
    configMap: "kube-proxy",
    key: "config.conf",
    apiVersions: ["kubeproxy.config.k8s.io/v1alpha1"],
    shape: {
      ...all(
        "text",
        `bindAddress clusterCIDR configSyncPeriod detectLocalMode healthzBindAddress hostnameOverride
        metricsBindAddress mode portRange showHiddenMetricsForVersion`,
      ),
      ...all("boolean", "bindAddressHardFail enableProfiling windowsRunAsService"),
      clientConnection: { ...all("text", "kubeconfig acceptContentTypes contentType"), ...all("number", "qps burst") },
      conntrack: {
        ...all("number", "maxPerCore min"),
        ...all("text", "tcpEstablishedTimeout tcpCloseWaitTimeout udpTimeout udpStreamTimeout"),
        tcpBeLiberal: "boolean",
      },
      detectLocal: all("text", "bridgeInterface interfaceNamePrefix"),
      featureGates: "booleans",
      iptables: { ...SYNC, ...MASQUERADE, localhostNodePorts: "boolean" },
      ipvs: {
        ...SYNC,
        ...all("text", "scheduler tcpTimeout tcpFinTimeout udpTimeout"),
        excludeCIDRs: "list",
        strictARP: "boolean",
      },
      logging: LOGGING,
      nftables: { ...SYNC, ...MASQUERADE },
      nodePortAddresses: "list",
      oomScoreAdj: "number",
      winkernel: "any",
    },
    fixed: {
      ...fixed("clusterCIDR", "it must stay the cluster's pod subnet"),
      ...fixed("clientConnection.kubeconfig", "kube-proxy would lose its way to the API"),
      ...fixed("hostnameOverride", "it is each node's own"),
    },
  },
};

/** Flags that stand for a fixed field, or say which host this is. With most of them a pod would come up, and do harm. */
export const FIXED_FLAGS: Record<keyof typeof SECTIONS, Record<string, string>> = {
  "kube-apiserver": {
    ...all("it decides which data the cluster has", "etcd-servers etcd-servers-overrides etcd-prefix storage-backend"),
    ...all("every client knows the API server by it", "advertise-address secure-port"),
    "service-cluster-ip-range": "Services have their addresses from it",
  },
  "kube-controller-manager": all(
    "Nodes and Services have their addresses from it",
    "cluster-cidr service-cluster-ip-range node-cidr-mask-size node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6",
  ),
  "kube-scheduler": {},
  etcd: {
    ...all("the member would be left without its data or its peers", "data-dir wal-dir force-new-cluster config-file"),
    ...all(
      "it is each member's own",
      "name advertise-client-urls initial-advertise-peer-urls initial-cluster initial-cluster-state initial-cluster-token",
    ),
  },
};

/** The paths of the fields that a kubelet or kube-proxy says it passes over. */
export function unknownFieldsIn(output: string): (string | number)[][] {
  return [...output.matchAll(/unknown field \\?"([\w.[\]]+)/g)].map(([, field = ""]) =>
    (field.match(/\w+/g) ?? []).map((key) => (/^\d+$/.test(key) ? Number(key) : key)),
  );
}
