import { z } from "zod";

/** Rises only when an older kuberoll would misread a file. It ignores keys that it does not know. */
export const RELEASE_DATA_FORMAT = 1;

export type Program =
  "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kube-proxy" | "kubelet" | "kubeadm" | "etcd";

const NUMBER = "(0|[1-9]\\d{0,3})";
const version = z
  .string()
  .regex(new RegExp(`^${NUMBER}(\\.${NUMBER}){2}(-(alpha|beta|rc)\\.${NUMBER})?$`), "expected a version, as 1.33.4");
const series = z.string().regex(new RegExp(`^${NUMBER}\\.${NUMBER}$`), "expected a series, as 3.6");
const date = z.iso.date("expected a date, as 2026-04-22");
const names = z.array(z.string().min(1));

/** What the minor before does not know, which matters for going back to that. */
const addedSchema = z.object({
  flags: z.record(z.string(), names).default({}),
  gates: names.default([]),
  kubeadmGates: names.default([]),
  admissionPlugins: names.default([]),
  apiVersions: names.default([]),
  /** The minor before serves none of these kinds, unless `--runtime-config` turns on one of their earlier betas. */
  kinds: z.array(z.object({ apiVersion: z.string(), kind: z.string(), earlierBetas: names.default([]) })).default([]),
});

/** What a minor removes, or is the first to need. */
export const releaseSchema = z.object({
  minor: z.int().nonnegative(),
  releaseDate: date.optional(),
  endOfLife: date.optional(),
  newestPatch: version.optional(),
  /** The upstream data is older than this release, so what is known of it was curated. */
  provisional: z.boolean().optional(),
  /** By program, without the dashes. A trailing `*` stands for any ending. */
  removedFlags: z.record(z.string(), names).default({}),
  /** Flags that kubeadm wrote itself, and takes out of its own files in the upgrade. */
  flagsKubeadmDrops: names.default([]),
  /** The programs of a release share one set of gates. */
  removedGates: names.default([]),
  /** The gates that this minor locks, each with the one value that it can have from then on. */
  lockedGates: z.record(z.string(), z.boolean()).default({}),
  removedKubeadmGates: names.default([]),
  /** Of its own configuration. */
  removedKubeadmApis: names.default([]),
  removedAdmissionPlugins: names.default([]),
  /** Kinds, by `apiVersion`. */
  removedApis: z.record(z.string(), names).default({}),
  /** The API server does not start if `--runtime-config` names one, even to turn it off. */
  droppedApiVersions: names.default([]),
  added: addedSchema.optional(),
  volumeTypes: z.array(z.object({ type: z.string(), consequence: z.string() })).default([]),
  /** The oldest that its kubelet works with. */
  containerd: version.optional(),
  /** The oldest release of each series that containerd lists for this minor. */
  containerdListed: z.array(version).default([]),
  /** The oldest that its kubeadm accepts in an upgrade. */
  kernel: version.optional(),
  needsCgroupV2: z.boolean().optional(),
  notes: z.array(z.object({ text: z.string(), fix: z.string() })).default([]),
});

export const badReleaseSchema = z.object({
  versions: z.array(version),
  when: z.enum(["entering", "leaving"]),
  /** A condition of checks/releases.ts, which some host must meet. One that it does not know counts as met. */
  onlyIf: z.string().optional(),
  severity: z.enum(["blocker", "warning"]),
  /** Follows the version, to make a sentence. */
  problem: z.string(),
  fix: z.string(),
});

/** What kubeadm deploys, from one release of Kubernetes to another of the same minor. */
export const bundledSchema = z.object({ first: version, last: version, etcd: version, coreDns: version });

export const etcdSeriesSchema = z.object({
  series,
  /** The oldest release from which etcd advises the move to this series. */
  comingFrom: version,
  /** The first minor whose kubeadm writes flags that no earlier series knows. */
  neededFrom: z.int().optional(),
  /** As a minor's. */
  removedFlags: names.default([]),
});

/** `newestListed` is by release series: the newest minor that its makers list. An absent series has no known limit. */
export const networkPluginSchema = z.object({ name: z.string(), newestListed: z.record(series, z.int()) });

/** Each list is oldest first. */
export const releaseDataSchema = z.object({
  format: z.literal(RELEASE_DATA_FORMAT),
  /** The date of the upstream data. */
  asOf: date,
  minors: z
    .array(releaseSchema)
    .min(1)
    .refine(
      (minors) => minors.every(({ minor }, at) => minor - at === minors[0]?.minor),
      "expected each minor once, oldest first, with none left out",
    ),
  badReleases: z.array(badReleaseSchema),
  bundled: z.array(bundledSchema),
  etcd: z.array(etcdSeriesSchema),
  networkPlugins: z.array(networkPluginSchema),
});

export type ReleaseData = z.output<typeof releaseDataSchema>;
export type Release = z.output<typeof releaseSchema>;
export type BadRelease = z.output<typeof badReleaseSchema>;
export type EtcdSeries = z.output<typeof etcdSeriesSchema>;
