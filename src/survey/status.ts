import { posix } from "node:path";
import { type HostFile, UNREADABLE } from "../host/facts.js";
import type { EtcdHealth, LockState } from "../host/types.js";
import { isOurCordon } from "../kube/marks.js";
import { isMirror, isReady } from "../kube/objects.js";
import type { Node, Pod } from "../kube/types.js";
import { documentIn, mapsAt, textAt } from "../kube/yaml.js";
import { groupBy } from "../util/collections.js";
import { imageTag } from "../util/version.js";
import { healthJudge } from "./health.js";
import type { UnfinishedRun } from "./journal.js";
import { PROGRESS, type PutOff } from "./journal-entries.js";
import { type RunningVersion, runningVersions } from "./running-versions.js";
import { CONTROL_PLANE_COMPONENTS, type Member, type Survey } from "./types.js";

const STATUS_FORMAT = 1;

export interface StaticPodStatus {
  name: string;
  /** Its first container's image tag. */
  tag?: string;
  /** Absent when the API does not show the pod. */
  ready?: boolean;
  /** A control plane component whose manifest is gone. */
  missing?: boolean;
}

export interface NodeStatus {
  host: string;
  node: string;
  role: "control-plane" | "worker";
  /** `skipped` is outside `--limit`. */
  access: "reached" | "unreachable" | "skipped" | "not-in-inventory";
  kubelet?: string;
  /** Absent unless the host was reached. */
  kubeletActive?: boolean;
  components: Member["components"];
  /** These two are absent while the API is down. */
  ready?: boolean;
  cordoned?: boolean;
  cordonedBy?: "kuberoll" | "other";
  /** What a run, or `abort`, would wait for before calling it healthy. */
  awaiting?: string;
  staticPods: StaticPodStatus[];
}

export interface RunStatus {
  lock?: { holder: string; command: string; since: string; reason?: string };
  /** Under way if there is a lock too, and else stopped. */
  run?: Pick<UnfinishedRun, "playbook" | "path" | "startedAt" | "startedBy" | "command" | "reason" | "inProgress"> & {
    id: string;
    putOff?: PutOff[];
    /** `overdue` means that the work under way has outrun its estimate, so `secondsLeft` no longer holds. */
    progress?: { done: number; total: number; secondsLeft: number; overdue?: boolean };
  };
}

/** Plain data with no secrets: what `status --json` prints. */
export interface ClusterStatus extends RunStatus {
  format: typeof STATUS_FORMAT;
  takenAt: string;
  clusterId?: string;
  api: { reachable: boolean; error?: string };
  etcd: Partial<EtcdHealth> & { error?: string };
  versions: RunningVersion[];
  /** Of the hosts that were reached, the first to expire first. `expires` is null for one that cannot be read. */
  certificates: { host: string; name: string; expires: string | null; authority: boolean }[];
  nodes: NodeStatus[];
  unreachable: { host: string; message: string; fix?: string }[];
  notNodes: { host: string; reason: string }[];
}

export function statusOf(survey: Survey): ClusterStatus {
  const { cluster, etcd, contacts, members } = survey;
  const mirrors = groupBy(cluster.value?.pods.filter(isMirror) ?? [], (pod) => pod.spec.nodeName);
  const unreachable = contacts.flatMap(({ host, failure }) =>
    failure ? [{ host: host.name, message: failure.message, fix: failure.fix }] : [],
  );
  const failed = new Set(unreachable.map(({ host }) => host));
  const awaited = healthJudge(survey);
  const memberNames = new Set(members.map((member) => member.name));
  return {
    format: STATUS_FORMAT,
    takenAt: new Date(survey.takenAt).toISOString(),
    clusterId: survey.clusterId,
    api: { reachable: cluster.error === undefined, error: cluster.error },
    etcd: etcd.value ?? { error: etcd.error },
    versions: runningVersions(survey),
    certificates: certificatesOf(members),
    nodes: members.map((member) => ({
      ...nodeStatusOf(member, mirrors.get(member.nodeName) ?? [], failed),
      awaiting: awaited(member),
    })),
    unreachable,
    notNodes: contacts.flatMap(({ host, facts }) => {
      if (!facts || memberNames.has(host.name)) return [];
      const other = facts.otherDistribution && `it runs ${facts.otherDistribution}`;
      return { host: host.name, reason: other || (facts.node ? "its kubelet belongs to no Node here" : "no kubelet") };
    }),
    ...runStatusOf(survey, survey.takenAt),
  };
}

function certificatesOf(members: readonly Member[]): ClusterStatus["certificates"] {
  return members
    .flatMap(({ name: host, facts }) => facts?.node.certificates.map((certificate) => ({ host, ...certificate })) ?? [])
    .sort((a, b) => a.expires - b.expires)
    .map(({ host, name, expires, isAuthority }) => ({
      host,
      name,
      expires: expires === UNREADABLE ? null : new Date(expires).toISOString(),
      authority: isAuthority,
    }));
}

export function runStatusOf(
  { lock, unfinished }: { lock?: LockState; unfinished?: UnfinishedRun },
  now: number,
): RunStatus {
  const noted = PROGRESS.in(unfinished);
  const overdue = (lock && now > (noted?.dueAt ?? now)) || undefined;
  return {
    lock: lock && {
      holder: lock.record.holder,
      command: lock.record.command,
      since: lock.record.since,
      reason: lock.record.reason,
    },
    run: unfinished && {
      id: unfinished.run,
      playbook: unfinished.playbook,
      path: unfinished.path,
      startedAt: unfinished.startedAt,
      startedBy: unfinished.startedBy,
      command: unfinished.command,
      reason: unfinished.reason,
      inProgress: unfinished.inProgress,
      putOff: unfinished.putOff,
      progress: noted && { done: noted.done, total: noted.total, secondsLeft: noted.secondsLeft, overdue },
    },
  };
}

export function cordonOwnerOf(node: Node): NodeStatus["cordonedBy"] {
  if (!node.spec.unschedulable) return undefined;
  return isOurCordon(node) ? "kuberoll" : "other";
}

function nodeStatusOf(member: Member, mirrors: readonly Pod[], unreachable: ReadonlySet<string>): NodeStatus {
  const { node, facts } = member;
  const unreached = unreachable.has(member.name) ? "unreachable" : member.host ? "skipped" : "not-in-inventory";
  return {
    host: member.name,
    node: member.nodeName,
    role: member.isControlPlane ? "control-plane" : "worker",
    access: facts ? "reached" : unreached,
    kubelet: member.kubeletVersion,
    kubeletActive: facts?.node.kubelet.active,
    components: member.components,
    ready: node && isReady(node),
    cordoned: node && node.spec.unschedulable === true,
    cordonedBy: node && cordonOwnerOf(node),
    staticPods: staticPodsOf(member, mirrors),
  };
}

/** The manifests say what should run, and the mirror pods whether it does. Either is enough to list a pod. */
function staticPodsOf({ facts, nodeName, isControlPlane }: Member, mirrors: readonly Pod[]): StaticPodStatus[] {
  const pods = new Map((facts?.node.manifests ?? []).map(describeManifest).map((pod) => [pod.name, pod]));
  for (const name of facts && isControlPlane ? CONTROL_PLANE_COMPONENTS : []) {
    if (!pods.has(name)) pods.set(name, { name, missing: true });
  }
  for (const mirror of mirrors) {
    const fullName = mirror.metadata.name;
    const name = fullName.endsWith(`-${nodeName}`) ? fullName.slice(0, -nodeName.length - 1) : fullName;
    pods.set(name, {
      name,
      tag: imageTag(mirror.spec.containers[0]?.image),
      ...pods.get(name),
      ready: isReady(mirror),
    });
  }
  return [...pods.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function describeManifest({ path, content }: HostFile): StaticPodStatus {
  const pod = documentIn(content);
  const tag = imageTag(textAt(mapsAt(pod, "spec", "containers")[0], "image"));
  return { name: textAt(pod, "metadata", "name") ?? posix.parse(path).name, tag };
}
