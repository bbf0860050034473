import { RESTORE_MANIFEST, restoreFolder } from "../../host/etcd.js";
import { SYSTEM_NAMESPACE } from "../../kube/paths.js";
import { mapAt, toYaml } from "../../kube/yaml.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { kubeletJournal, staticPodLog } from "../evidence.js";
import { StepError } from "../step-error.js";
import { waitAtMost } from "../waiting.js";
import { type EtcdMember, runsOlderThan } from "./members.js";
import type { Restore } from "./progress.js";

/** etcd's own tool runs as a static pod of the member's image, which needs no API, no shell and no runtime's client. */

const NAME = "kuberoll-restore";
const MOUNT = "/restore";
const SLOWEST_BYTES_A_MINUTE = 256 * 1024 ** 2;
const DONE = /^etcd Version: /m;
const FAILED = /^(Error|panic|fatal error): |\t(fatal|panic)\t|"level":"(fatal|panic)"/m;

function commandFor(member: EtcdMember, { id, initialCluster, revisionBump }: Restore): string[] {
  return [
    // Some images of 3.5 lack etcdutl, and from 3.6 etcdctl cannot restore.
    runsOlderThan(member, "3.6.0") ? "etcdctl" : "etcdutl",
    "snapshot",
    "restore",
    `${MOUNT}/snapshot.db`,
    `--data-dir=${MOUNT}/data`,
    `--name=${member.name}`,
    `--initial-advertise-peer-urls=${member.peerUrls.join(",")}`,
    `--initial-cluster=${initialCluster}`,
    // A member with any other data then belongs to another cluster, and is turned away.
    `--initial-cluster-token=kuberoll-${id}`,
    ...(revisionBump ? [`--bump-revision=${revisionBump}`, "--mark-compacted"] : []),
  ];
}

function manifestFor(name: string, member: EtcdMember, restore: Restore): string {
  const { image, imagePullPolicy, securityContext } = member.container;
  const common = { image, imagePullPolicy, securityContext };
  const volumeMounts = [{ name: "restore", mountPath: MOUNT }];
  return toYaml({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: SYSTEM_NAMESPACE },
    spec: {
      hostNetwork: true,
      restartPolicy: "Never",
      securityContext: mapAt(member.pod, "spec", "securityContext"),
      initContainers: [{ name: "restore", ...common, command: commandFor(member, restore), volumeMounts }],
      // Only the API would tell an exit code. This one runs just if that was 0, and its log says so.
      containers: [{ name: "done", ...common, command: ["etcd", "--version"] }],
      volumes: [{ name: "restore", hostPath: { path: restoreFolder(member.dataDir), type: "Directory" } }],
    },
  });
}

export async function removeRestorePod({ host }: StepContext): Promise<void> {
  await host.removeFile(RESTORE_MANIFEST);
  for (const { pod, id } of await host.staticContainers()) if (pod.startsWith(NAME)) await host.stopContainer(id);
}

/** Turns the snapshot in the member's restore folder into a data folder beside it. */
export async function runRestorePod(
  context: StepContext,
  member: EtcdMember,
  restore: Restore,
  snapshotBytes: number,
): Promise<void> {
  const { host, admin, settings } = context;
  // Logs go by the pod's name, and outlast the pod.
  const name = `${NAME}-${admin.uniqueId()}`;
  await host.writeFile(RESTORE_MANIFEST, manifestFor(name, member, restore), { mode: "600" });
  context.output(commandFor(member, restore).join(" "));
  let log = "";
  async function awaitedEnd(): Promise<string | undefined> {
    log = await host.staticPodLog(name, 50);
    if (DONE.test(log) || FAILED.test(log)) return undefined;
    return log === "" ? "the kubelet to start etcd's restore tool" : "etcd's restore tool to end";
  }
  const timeoutMs = settings.readyTimeoutMs + (snapshotBytes / SLOWEST_BYTES_A_MINUTE) * MINUTE;
  const awaited = await waitAtMost(context, awaitedEnd, timeoutMs, SECOND / 2);
  if (DONE.test(log)) return;
  throw new StepError(awaited ? `Gave up waiting for ${awaited}` : "etcd's restore tool failed", {
    details: ["Nothing was stopped or replaced for this snapshot."],
    logs: await (log === "" ? kubeletJournal(host) : staticPodLog(host, name)),
    fix: "Fix what the log shows, then run the same command again.",
  });
}
