/** By the first minor that refuses to start with them. The programs of a release share one set of gates. */
const GATES: Record<number, string> = {
  24: `NamespaceDefaultLabelName NodeLease`,
  25: `CSIServiceAccountToken CSIVolumeFSGroupPolicy ConfigurableFSGroupPolicy EndpointSlice EndpointSliceNodeName
    EndpointSliceProxying GenericEphemeralVolume HugePageStorageMediumSize ImmutableEphemeralVolumes
    IngressClassNamespacedParams PodDisruptionBudget RuntimeClass SelectorIndex SetHostnameAsFQDN
    StorageObjectInUseProtection StreamingProxyRedirects TTLAfterFinished ValidateProxyRedirects VolumeSubpath
    WarningHeaders WindowsEndpointSliceProxying`,
  26: `CSIMigrationOpenStack CSRDuration DefaultPodTopologySpread DynamicKubeletConfig IndexedJob
    NonPreemptingPriority PodAffinityNamespaceSelector PodOverhead PreferNominatedNode ServiceLBNodePortControl
    ServiceLoadBalancerClass SuspendJob`,
  27: `CSIInlineVolume CSIMigration CSIMigrationAWS CSIMigrationAzureDisk ControllerManagerLeaderMigration
    DaemonSetUpdateSurge EphemeralContainers ExpandCSIVolumes ExpandInUsePersistentVolumes
    ExpandPersistentVolumes IPv6DualStack IdentifyPodOS LocalStorageCapacityIsolation NetworkPolicyEndPort
    StatefulSetMinReadySeconds`,
  28: `AdvancedAuditing CSIMigrationGCE CSIStorageCapacity DelegateFSGroupToCSIDriver DevicePlugins
    DisableAcceleratorUsageMetrics DryRun EndpointSliceTerminatingCondition KubeletCredentialProviders
    MixedProtocolLBService NetworkPolicyStatus PodHasNetworkCondition PodSecurity ServiceIPStaticSubrange
    ServiceInternalTrafficPolicy UserNamespacesStatelessPodsSupport WindowsHostProcessContainers`,
  29: `CSIMigrationvSphere CronJobTimeZone DownwardAPIHugePages GRPCContainerProbe
    JobMutableNodeSchedulingDirectives JobTrackingWithFinalizers LegacyServiceAccountTokenNoAutoGeneration
    MultiCIDRRangeAllocator OpenAPIV3 ProbeTerminationGracePeriod RetroactiveDefaultStorageClass SeccompDefault
    TopologyManager`,
  30: `APISelfSubjectReview CSIMigrationAzureFile ExpandedDNSConfig ExperimentalHostUserNamespaceDefaulting
    IPTablesOwnershipCleanup KubeletPodResources KubeletPodResourcesGetAllocatable
    LegacyServiceAccountTokenTracking MinimizeIPTablesRestore ProxyTerminatingEndpoints RemoveSelfLink
    SecurityContextDeny`,
  31: `APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret ConsistentHTTPGetHandlers
    CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates InTreePluginAWSUnregister
    InTreePluginAzureDiskUnregister InTreePluginAzureFileUnregister InTreePluginGCEUnregister
    InTreePluginOpenStackUnregister InTreePluginRBDUnregister InTreePluginvSphereUnregister JobReadyPods
    ReadWriteOncePod ServiceNodePortStaticSubrange SkipReadOnlyValidationGCE`,
  32: `CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF
    LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction
    NodeOutOfServiceVolumeDetach PodHostIPs ServerSideApply ServerSideFieldValidation StableLoadBalancerNodeSet
    ValidatingAdmissionPolicy ZeroLimitedNominalConcurrencyShares`,
  33: `APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor AppArmorFields
    CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders EfficientWatchResumption
    JobPodFailurePolicy KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy
    PersistentVolumeLastPhaseTransitionTime RemainingItemCount VolumeCapacityPriority WatchBookmark`,
  34: `DevicePluginCDIDevices ElasticIndexedJob LegacySidecarContainers PodDisruptionConditions
    StatefulSetStartOrdinal`,
  35: `AllowServiceLBStatusOnNonLB ComponentSLIs CronJobsScheduledAnnotation LoadBalancerIPMode PodIndexLabel
    SizeMemoryBackedVolumes StatefulSetAutoDeletePVC StrictCostEnforcementForVAP
    StrictCostEnforcementForWebhooks UserNamespacesPodSecurityStandards`,
  36: `CSIMigrationPortworx HonorPVReclaimPolicy InPlacePodVerticalScalingAllocatedStatus
    InTreePluginPortworxUnregister MemoryManager ServiceTrafficDistribution StructuredAuthorizationConfiguration
    TopologyAwareHints WatchFromStorageWithoutResourceVersion`,
  37: `APIServerTracing AnyVolumeDataSource BtreeWatchCache ConsistentListFromCache OrderedNamespaceDeletion
    ResilientWatchCacheInitialization RetryGenerateName StreamingCollectionEncodingToJSON
    StreamingCollectionEncodingToProtobuf`,
};

export const REMOVED_GATES: Partial<Record<number, readonly string[]>> = Object.fromEntries(
  Object.entries(GATES).map(([minor, gates]) => [minor, gates.split(/\s+/)]),
);
