import { createHash } from "node:crypto";
import { posix } from "node:path";
import { STATE_DIR } from "../../host/facts.js";
import { type ScopedEntry, taskEntry } from "../../survey/journal-entries.js";
import { MINUTE } from "../../util/duration.js";
import type { StepContext } from "../context.js";
import { requireSpareEtcd } from "../modules/spare-etcd.js";
import { StepError } from "../step-error.js";
import { nodeFacts } from "../upgrade/packages.js";
import { returnWithEtcd, stopApiServer } from "../upgrade/stop-api-server.js";
import type { Condition } from "../waiting.js";
import { waitAtMost } from "../waiting.js";
import { type DeclaredPod, declaredPod, declareTheSame, podKey } from "./manifest.js";
import { requireRunningKubelet, timeFor } from "./restart.js";
import { snapshotEtcd } from "./snapshot.js";
import { isKubeadmPod } from "./target.js";
import { evidenceOf, type PodState, podIsGone, podIsUp, stateOf, troubleOf } from "./watch.js";

const BACKUP_DIR = `${STATE_DIR}/manifests`;
const CHANGE = taskEntry<Change>("change");
/** Long enough for the kubelet to have tried a few times. */
const TROUBLE_MS = MINUTE;

export interface Wanted {
  path: string;
  /** Absent for removing a file that declares no pod. */
  pod?: DeclaredPod;
  /** Absent for a removal. */
  content?: string;
}

/** Recorded after the backup is made and before the manifest is touched. */
export interface Change {
  path: string;
  pod?: DeclaredPod;
  digest: string;
  /** Absent if there was no such file. */
  backup?: { path: string; mode: string };
  before?: PodState;
  keepsHash: boolean;
  rollingBack?: boolean;
}

/** The kubelet would run a backup that lay in its folder. */
export function backupOf(path: string, runId: string): string {
  return `${BACKUP_DIR}/${posix.basename(path)}.${runId}`;
}

/** Undoes what an earlier run left half done, unless it is the very change that is wanted, and returns that. */
export async function pickUpChange(
  context: StepContext,
  content: string | undefined,
  entry = CHANGE,
): Promise<Wanted | undefined> {
  const change = context.journal.get(entry);
  if (!change) return undefined;
  if (!change.rollingBack && change.digest === sha256Of(content))
    return { path: change.path, pod: change.pod, content };
  const awaited = await rollBack(context, change, entry);
  if (awaited) throw stillDown(change, awaited);
  return undefined;
}

/** Returns where the old file is kept. If the pod does not come up, or go, the old file is put back. */
export async function makeChange(context: StepContext, wanted: Wanted, entry = CHANGE): Promise<string | undefined> {
  const { host, journal, cluster, hostName } = context;
  const { path, content } = wanted;
  const change = await journal.remember(entry, () => prepare(context, wanted));
  cluster.avoid(hostName);
  if (content === undefined) await host.removeFile(path);
  else if ((await host.readFile(path))?.content !== content) {
    const stopped = interruptsApi(change) ? await stopApiServer(context, await nodeFacts(context)) : undefined;
    await host.writeFile(path, content, { mode: change.backup?.mode ?? "600" });
    if (stopped && change.pod?.name === "etcd") await returnWithEtcd(context, stopped);
    else if (stopped) await host.stopContainer(stopped.apiServer);
  }

  const { pod, before } = change;
  if (!pod || !before) return change.backup?.path;
  const awaited =
    content === undefined
      ? await waitAtMost(context, podIsGone(context, pod, before.apiUp), timeFor(context, pod))
      : await awaitNewPod(context, pod, before, change.keepsHash ? [] : before.hashes);
  if (awaited === undefined) return change.backup?.path;

  const logs = await evidenceOf(context, pod);
  const failure = `${podKey(pod)} did not ${content === undefined ? "go" : "come up"}: gave up waiting for ${awaited}`;
  const unmet = await rollBack(context, change, entry);
  if (unmet) {
    const { message, fix } = stillDown(change, unmet);
    throw new StepError(failure, { details: [`${message}.`], logs, fix });
  }
  throw new StepError(failure, {
    details: [`${undone(change)}${change.backup && before.running ? ", and its pod is running" : ""}.`],
    logs,
    fix:
      content === undefined
        ? "See whether the node needs this pod."
        : "Fix the manifest, then run the same command again.",
  });
}

function interruptsApi({ pod, before, keepsHash }: Change): boolean {
  return (pod?.name === "etcd" || pod?.name === "kube-apiserver") && before?.running === true && !keepsHash;
}

async function prepare(context: StepContext, { path, pod, content }: Wanted): Promise<Change> {
  await requireRunningKubelet(context);
  if (pod?.name === "etcd") await requireSpareEtcd(context);
  const old = await context.host.readFile(path);
  const keepsHash = old !== undefined && content !== undefined && declareTheSame(old.content, content);
  if (pod?.name === "etcd" && isKubeadmPod(pod) && !keepsHash) await snapshotEtcd(context);
  const backup = old && { path: backupOf(path, context.run.id), mode: old.mode ?? "600" };
  if (backup) await context.host.writeFile(backup.path, old.content, { mode: "600" });
  return {
    path,
    pod,
    digest: sha256Of(content),
    backup,
    before: pod && (await stateOf(context, (old && declaredPod(old.content)) ?? pod)),
    keepsHash,
  };
}

/** Gives up early on a pod that keeps failing, so that the old one is not missed for the whole timeout. */
async function awaitNewPod(
  context: StepContext,
  pod: DeclaredPod,
  before: PodState,
  staleHashes: readonly string[],
): Promise<string | undefined> {
  const isUp = podIsUp(context, pod, { staleHashes, needsApi: before.apiUp || pod.name === "kube-apiserver" });
  let firstTrouble: number | undefined;
  let hopeless: string | undefined;
  const condition: Condition = async () => {
    const awaited = await isUp();
    if (awaited === undefined || !troubleOf(context, pod, staleHashes)) return awaited;
    firstTrouble ??= context.clock.now();
    if (context.clock.now() - firstTrouble < TROUBLE_MS) return awaited;
    hopeless = awaited;
    return undefined;
  };
  return (await waitAtMost(context, condition, context.timeoutMs ?? timeFor(context, pod))) ?? hopeless;
}

/** Returns what it waited for in vain, if anything. */
async function rollBack(context: StepContext, change: Change, entry: ScopedEntry<Change>): Promise<string | undefined> {
  const { host, journal } = context;
  const { path, backup, pod, before } = change;
  await journal.set(entry, { ...change, rollingBack: true });
  if (backup) {
    const old = await host.readFile(backup.path);
    if (!old) {
      await journal.set(entry, undefined);
      throw new StepError(`${path} cannot be put back: ${backup.path} is gone`, {
        fix: "Run the same command again with a manifest that works.",
      });
    }
    await host.writeFile(path, old.content, { mode: backup.mode });
  } else await host.removeFile(path);

  const condition = pod && before && asBefore(context, change, pod, before);
  const awaited = condition && (await waitAtMost(context, condition, timeFor(context, pod)));
  await journal.set(entry, undefined);
  return awaited;
}

function asBefore(context: StepContext, { backup }: Change, pod: DeclaredPod, before: PodState): Condition | undefined {
  if (!backup) return podIsGone(context, pod, false);
  if (!before.running) return undefined;
  const oldPod = { ...pod, containers: before.containerNames };
  return podIsUp(context, oldPod, { onlyHashes: before.hashes, needsApi: before.apiUp, mayBeUnready: !before.ready });
}

function undone({ path, backup }: Change): string {
  return backup ? `The old ${path} is back` : `${path} is removed again`;
}

function stillDown(change: Change, awaited: string): StepError {
  return new StepError(`${undone(change)}, but the wait for ${awaited} ran out`, {
    fix: "Look at the kubelet's log on the host before anything else: journalctl -u kubelet",
  });
}

function sha256Of(content: string | undefined): string {
  return content === undefined ? "absent" : createHash("sha256").update(content).digest("hex");
}
