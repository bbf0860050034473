# What upstream does not publish as data, and corrections to what it does. See docs/releases.md.
# Entries of one minor add up. A gate that is named here is removed or locked when this file says, whatever its page on
# kubernetes.io says. "The programs" are those releases' own, as test/lab/release-data.ts asks them.

minors:
  - minor: 23
    source: The programs of 1.23.6, which refuse these a minor before their pages say
    removedGates: [BoundServiceAccountTokenVolume, CronJobControllerV2, EnableEquivalenceClassCache, NodeLease,
      ServiceAccountIssuerDiscovery, StartupProbe, SupportNodePidsLimit, SupportPodPidsLimit, VolumeSubpathEnvExpansion,
      AllowInsecureBackendProxy]

  - minor: 24
    source: The programs of 1.23.6 and 1.24.3
    removedFlags:
      kubelet: [network-plugin, docker, docker-*, experimental-check-node-capabilities-before-mount,
        experimental-logging-sanitization, really-crash-for-testing, network-plugin-mtu, cni-conf-dir, cni-bin-dir,
        cni-cache-dir, image-pull-progress-deadline, experimental-dockershim-root-directory, dynamic-config-dir,
        non-masquerade-cidr]
      kube-apiserver: [address, insecure-bind-address, insecure-port, port, deserialization-cache-size,
        enable-swagger-ui, experimental-encryption-provider-config, experimental-logging-sanitization, target-ram-mb]
      kube-controller-manager: [address, port, deployment-controller-sync-period, experimental-logging-sanitization]
      kube-scheduler: [address, port, experimental-logging-sanitization]
    flagsKubeadmDrops: [network-plugin, insecure-port, port]
    removedGates: [HugePageStorageMediumSize, ImmutableEphemeralVolumes, RuntimeClass, SetHostnameAsFQDN,
      StreamingProxyRedirects, ValidateProxyRedirects, WarningHeaders, csiMigrationRBD]

  - minor: 25
    source: The programs of 1.24.3 and 1.25.3
    removedFlags:
      kubelet: [experimental-kernel-memcg-notification]
      kube-apiserver: [service-account-api-audiences]
      kube-controller-manager:
        [experimental-cluster-signing-duration, deleting-pods-qps, deleting-pods-burst, register-retry-count]
    removedGates: [CSIVolumeFSGroupPolicy, ConfigurableFSGroupPolicy, PodDisruptionBudget, SelectorIndex]
    lockedGates: { CSIMigrationAzureDisk: true }
    removedAdmissionPlugins: [PodSecurityPolicy]

  - minor: 26
    source: https://github.com/kubernetes/kubernetes/pull/112120
    removedFlags:
      kubelet:
        &klog [
          add-dir-header,
          alsologtostderr,
          log-backtrace-at,
          log-dir,
          log-file,
          log-file-max-size,
          logtostderr,
          one-output,
          skip-headers,
          skip-log-headers,
          stderrthreshold,
        ]
      kube-apiserver: *klog
      kube-controller-manager: *klog
      kube-scheduler: *klog
      kube-proxy: *klog
  - minor: 26
    source: The programs of 1.25.3 accept these and those of 1.29.4 do not. The reference pages of 1.26 dropped them
    removedFlags:
      kube-apiserver: [identity-lease-duration-seconds, identity-lease-renew-interval-seconds]
      kube-proxy: [udp-timeout]
  - minor: 26
    source: https://github.com/kubernetes/apiserver/blob/v0.26.0/pkg/features/kube_features.go
    lockedGates: { DryRun: true, ServerSideApply: true }
  - minor: 26
    source: https://github.com/kubernetes/kubernetes/pull/110618
    containerd: 1.6.0

  - minor: 27
    source: &between The programs of 1.25.3 accept these and those of 1.29.4 do not. The minor is from kuberoll 0.1.0
    removedFlags:
      kubelet: [container-runtime, master-service-namespace]
      kube-apiserver: [master-service-namespace]
      kube-controller-manager: [pod-eviction-timeout, enable-taint-manager]
    flagsKubeadmDrops: [container-runtime]
  - minor: 27
    source: https://github.com/kubernetes/apiserver/blob/v0.27.0/pkg/features/kube_features.go
    lockedGates: { AdvancedAuditing: true }
  - minor: 27
    source: https://github.com/kubernetes/kubernetes/pull/120192
    lockedGates: { LegacyServiceAccountTokenNoAutoGeneration: true }

  - minor: 28
    source: *between
    removedFlags:
      kube-scheduler: [lock-object-name, lock-object-namespace]
    removedGates: [KubeletCredentialProviders]

  - minor: 30
    source: The programs of 1.29.4 and 1.30.3
    removedFlags:
      kubelet: [azure-container-registry-config]
    lockedGates: { ConsistentHTTPGetHandlers: true }
    removedAdmissionPlugins: [SecurityContextDeny]

  - minor: 31
    source: The programs of 1.30.3 and 1.31.4
    removedFlags:
      kubelet: [keep-terminated-pod-volumes, iptables-masquerade-bit, iptables-drop-bit]
      kube-apiserver: [cloud-provider-gce-l7lb-src-cidrs, cloud-provider-gce-lb-src-cidrs]
      kube-controller-manager: [volume-host-cidr-denylist, volume-host-allow-local-loopback,
        horizontal-pod-autoscaler-upscale-delay, horizontal-pod-autoscaler-downscale-delay,
        cloud-provider-gce-lb-src-cidrs]
      kube-proxy: [proxy-port-range]
    removedAdmissionPlugins: [PersistentVolumeLabel]
  - minor: 31
    source: https://github.com/kubernetes/kubernetes/issues/129385
    notes:
      - text: a new kubelet restarts every container that is still on its node, those of DaemonSets included.
        fix: Nothing, for nodes that are drained.

  - minor: 32
    source: The programs of 1.31.4 and 1.32.3
    lockedGates: { AllowServiceLBStatusOnNonLB: false }

  - minor: 33
    source: The programs of 1.32.3 and 1.33.4
    removedFlags:
      kube-apiserver: [cloud-provider, cloud-config]
    lockedGates: { WatchFromStorageWithoutResourceVersion: false }
  - minor: 33
    source: https://github.com/kubernetes/kubernetes/pull/129401
    kernel: 4.19.0

  - minor: 34
    source: The programs of 1.33.4 and 1.34.3
    removedFlags:
      kubelet: [cloud-config, register-schedulable]
    flagsKubeadmDrops: [container-runtime-endpoint]
    removedGates: [ElasticIndexedJob, LegacySidecarContainers, StatefulSetStartOrdinal]
    lockedGates: { MultiCIDRServiceAllocator: true }

  - minor: 35
    source: https://github.com/kubernetes/kubernetes/pull/133779
    removedFlags:
      kubelet: [pod-infra-container-image]
    flagsKubeadmDrops: [pod-infra-container-image]
  - minor: 35
    source: https://github.com/kubernetes/kubernetes/pull/134744
    needsCgroupV2: true
  - minor: 35
    # A gate's removal shows there only as its absence. Its minor, up to 1.36, is from kuberoll 0.1.0.
    source: &list https://github.com/kubernetes/kubernetes/blob/master/test/compatibility_lifecycle/reference/versioned_feature_list.yaml
    removedGates: [CronJobsScheduledAnnotation, PodIndexLabel, StatefulSetAutoDeletePVC, StrictCostEnforcementForVAP,
      StrictCostEnforcementForWebhooks]
    lockedGates: { AggregatedDiscoveryRemoveBetaType: true, AllowOverwriteTerminationGracePeriodSeconds: false,
      DisableAllocatorDualWrite: true, ExecProbeTimeout: true, SupplementalGroupsPolicy: true, SystemdWatchdog: true }

  - minor: 36
    source: *list
    removedGates: [InPlacePodVerticalScalingAllocatedStatus, MemoryManager, ServiceTrafficDistribution,
      StructuredAuthorizationConfiguration, TopologyAwareHints, WatchFromStorageWithoutResourceVersion]
    lockedGates: { DisableNodeKubeProxyVersion: true, GitRepoVolumeDriver: false, SeparateCacheWatchRPC: false,
      VolumeAttributesClass: true }
  - minor: 36
    source: https://github.com/kubernetes/kubernetes/pull/136380
    lockedGates: { TopologyManagerPolicyOptions: true }
  - minor: 36
    source: &client https://github.com/kubernetes/client-go/blob/master/features/known_features.go
    lockedGates: { InOrderInformers: true }
  - minor: 36
    source: https://github.com/kubernetes/kubernetes/pull/136400
    volumeTypes: [{ type: gitRepo, consequence: the kubelet starts no pod that has one }]
  - minor: 36
    source: https://github.com/kubernetes/kubernetes/pull/136423
    volumeTypes:
      - { type: flexVolume, consequence: kubeadm no longer mounts FlexVolume's drivers into the controller manager }

  - minor: 37
    source: https://github.com/kubernetes/website/pull/55932
    releaseDate: 2026-08-26
    endOfLife: 2027-10-28
  - minor: 37
    source: https://github.com/kubernetes/kubernetes/blob/master/CHANGELOG/CHANGELOG-1.37.md
    newestPatch: 1.37.3
    removedFlags:
      kubelet: [containerd, containerd-namespace, container-hints, boot-id-file, machine-id-file,
        global-housekeeping-interval, application-metrics-count-limit, enable-load-reader, event-storage-age-limit,
        event-storage-event-limit, log-cadvisor-usage, storage-driver-*]
      kube-controller-manager: [concurrent-service-syncs]
    removedGates: [APIServerTracing, AnyVolumeDataSource, BtreeWatchCache, ConsistentListFromCache, GangScheduling,
      OrderedNamespaceDeletion, PreventStaticPodAPIReferences, RelaxedDNSSearchValidation,
      ResilientWatchCacheInitialization, RetryGenerateName, SidecarContainers, StreamingCollectionEncodingToJSON,
      StreamingCollectionEncodingToProtobuf, WorkloadAwarePreemption]
    removedKubeadmGates: [PublicKeysECDSA]
    notes:
      - text: "eventRecordQPS: 0 in a kubelet's configuration means no limit, and a static pod may not refer to a Secret or ConfigMap."
        fix: Look for both in your kubelet settings and your own static pods.
      - text: SELinuxMount is on, so pods with different SELinux labels may no longer be able to share a volume.
        fix: Nothing, without SELinux. With it, read the release's urgent upgrade notes.
  - minor: 37
    source: *list
    removedGates: [AnonymousAuthConfigurableEndpoints, AuthorizeNodeWithSelectors, AuthorizeWithSelectors,
      JobBackoffLimitPerIndex, JobPodReplacementPolicy, JobSuccessPolicy, LogarithmicScaleDown, PodLifecycleSleepAction,
      PodLifecycleSleepActionAllowZero, SchedulerQueueingHints, StructuredAuthenticationConfiguration]
    lockedGates: { DeclarativeValidationTakeover: false, DisableCPUQuotaWithExclusiveCPUs: true,
      DRAExtendedResource: true, DRAPrioritizedList: true, DRAResourceClaimDeviceStatus: true, HostnameOverride: true,
      HPAConfigurableTolerance: true, InPlacePodVerticalScalingInitContainers: true, NodeDeclaredFeatures: true,
      PLEGOnDemandRelist: true, PodReadyToStartContainersCondition: true, RelaxedServiceNameValidation: true,
      WatchCacheInitializationPostStartHook: true }
  - minor: 37
    source: https://github.com/kubernetes/kubernetes/pull/138645
    removedKubeadmGates: [NodeLocalCRISocket]
  - minor: 37
    source: https://github.com/kubernetes/kubernetes/pull/136016
    removedKubeadmApis: [kubeadm.k8s.io/v1beta3]
  - minor: 37
    source: https://github.com/kubernetes/kubernetes/pull/139427
    flagsKubeadmDrops: [experimental-initial-corrupt-check, experimental-watch-progress-notify-interval]
  - minor: 37
    source: https://github.com/kubernetes/kubernetes/pull/139121
    notes:
      - text: the kubelet works with containerd 1.x for what is planned to be the last time.
        fix: Where a node has containerd 1.x, move it to 2.x before 1.38.

# Stable, but not locked.
  # What each minor added, for going back from it. A gate here is new when this file says, whatever its page says.
  - minor: 30
    source: The programs of 1.30.3, which know it already
    added:
      gates: [StrictCostEnforcementForWebhooks]
  - minor: 31
    source: The programs of 1.30.3 and 1.31.4
    added:
      flags:
        kubelet: [fail-cgroupv1]
        kube-apiserver: [disable-http2-serving, emulated-version, storage-initialization-timeout]
        kube-controller-manager: [disable-http2-serving, emulated-version]
        kube-scheduler: [disable-http2-serving, emulated-version]
      gates: [DRAControlPlaneController]
      kubeadmGates: [ControlPlaneKubeletLocalMode]
  - minor: 32
    source: The programs of 1.31.4 and 1.32.3
    added:
      flags:
        kube-apiserver: [requestheader-uid-headers, service-account-signing-endpoint]
        kube-controller-manager: [concurrent-daemonset-syncs, requestheader-uid-headers]
        kube-scheduler: [requestheader-uid-headers]
      gates: [AllowOverwriteTerminationGracePeriodSeconds, ClientsAllowCBOR, ClientsPreferCBOR, OrderedNamespaceDeletion]
      kubeadmGates: [NodeLocalCRISocket]
      admissionPlugins: [MutatingAdmissionPolicy]
  - minor: 33
    source: The programs of 1.32.3 and 1.33.4
    added:
      flags:
        kube-apiserver: [emulation-forward-compatible, runtime-config-emulation-forward-compatible]
      gates: [AggregatedDiscoveryRemoveBetaType, LegacySidecarContainers]
      admissionPlugins: [PodTopologyLabels]
  - minor: 34
    source: The programs of 1.33.4 and 1.34.3
    added:
      flags:
        kube-apiserver:
          [coordinated-leadership-lease-duration, coordinated-leadership-renew-deadline, coordinated-leadership-retry-period]
      gates: [StatefulSetSemanticRevisionComparison]

unlockedGates:
  - source: The programs of 1.24.3 and 1.25.3
    gates: [ExpandCSIVolumes, ExpandInUsePersistentVolumes, ExpandPersistentVolumes]
  - source: *list
    gates: [MutatingAdmissionPolicy]
  - source: *client
    gates: [InformerResourceVersion]

badReleases:
  - versions: [1.28.0, 1.28.1, 1.28.2]
    source: https://github.com/kubernetes/kubeadm/issues/2957
    when: leaving
    severity: warning
    problem: wrote an etcd manifest that can make the next kubeadm time out while it waits for etcd to restart.
    fix: If that happens, run `kubeadm upgrade` there with --etcd-upgrade=false, then the same command again.
  - versions: [1.30.0]
    source: https://github.com/kubernetes/kubeadm/issues/3049, https://github.com/kubernetes/kubeadm/issues/3050
    when: entering
    severity: blocker
    problem: has a kubeadm that resets the kubelets' configuration, and fails on a drained single node.
    fix: Choose a later patch of 1.30.
  - versions: [1.34.0, 1.34.1]
    source: https://github.com/kubernetes/kubeadm/issues/3244
    when: entering
    onlyIf: worker-named-otherwise
    severity: blocker
    problem: has a kubeadm that fails on a worker whose Node's name is not its host name.
    fix: Choose 1.34.2 or later.
  - versions: [1.35.0]
    source: &empty https://github.com/kubernetes/kubeadm/issues/3279
    when: entering
    onlyIf: no-kubelet-flags
    severity: blocker
    problem: has a kubeadm that fails where kubeadm-flags.env holds no flag.
    fix: Choose 1.35.1 or later.
  - versions: [1.35.0]
    source: *empty
    when: entering
    onlyIf: only-dropped-kubelet-flags
    severity: warning
    problem: has a kubeadm that takes the last flag out of kubeadm-flags.env, and then fails if it has to run there again.
    fix: Choose 1.35.1 or later.

etcd:
  - series: "3.6"
    source: https://etcd.io/docs/v3.7/upgrades/upgrade_3_6/, https://github.com/kubernetes/kubernetes/blob/release-1.36/cmd/kubeadm/app/phases/etcd/local.go
    comingFrom: 3.5.32
    neededFrom: 36
    removedFlags: [enable-v2, experimental-enable-v2v3, proxy*]
  - series: "3.7"
    source: https://etcd.io/docs/v3.7/upgrades/upgrade_3_7/, https://github.com/etcd-io/etcd/blob/v3.7.0/server/embed/config.go
    comingFrom: 3.6.11
    removedFlags: [discovery, discovery-proxy, experimental-*]

networkPlugins:
  - name: Calico
    source: The requirements in each release's manual, as kuberoll 0.1.0 recorded them
    newestListed: { "3.22": 23, "3.23": 24, "3.24": 25, "3.25": 28, "3.26": 28, "3.27": 29, "3.28": 30, "3.29": 32 }
  - name: Cilium
    source: The requirements in each release's manual, as kuberoll 0.1.0 recorded them
    newestListed: { "1.11": 23, "1.12": 24, "1.13": 26, "1.14": 27, "1.15": 29, "1.16": 30, "1.17": 32, "1.18": 33 }
