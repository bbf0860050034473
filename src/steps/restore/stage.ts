import { z } from "zod";
import { restoreFolder, type SnapshotContent, type SnapshotFile } from "../../host/etcd.js";
import type { HostReader } from "../../host/types.js";
import { stampOf } from "../../util/duration.js";
import { InputError, KuberollError } from "../../util/errors.js";
import { attempt } from "../../util/reading.js";
import { formatBytes } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { defineStep, readingOf } from "../step.js";
import { asStepError, StepError } from "../step-error.js";
import { checkRestore } from "./check.js";
import { consequencesOf } from "./consequences.js";
import {
  canBumpRevision,
  type EtcdMember,
  etcdMembersOf,
  initialCluster,
  keyPrefix,
  refusePartialRestore,
} from "./members.js";
import {
  hasReached,
  isAsAsked,
  markerIn,
  REPLACED,
  RESTORE,
  type Restore,
  STAGE_SNAPSHOT,
  snapshotIn,
} from "./progress.js";
import { removeRestorePod, runRestorePod } from "./restore-pod.js";

const args = z.strictObject({ src: z.string().describe("An etcd snapshot on the admin host.") });
type Args = z.infer<typeof args>;

const USUAL_BUMP = 1e9;

/**
 * Clients drop their caches only if the revision is above any that they have seen, which may be that of an earlier
 * restore. The time in microseconds always is.
 */
function revisionBump({ revision }: SnapshotContent, now: number): number {
  const toNow = Math.floor(now) * 1000 - revision;
  return toNow > 0 ? toNow : USUAL_BUMP;
}

/** The members stage at once, and the first to get here decides for all. */
async function agreeOnRestore(context: StepContext, snapshot: SnapshotContent): Promise<Restore> {
  const { journal, survey, clock, admin } = context;
  const known = journal.get(RESTORE);
  if (isAsAsked(known, survey)) return known;
  const members = etcdMembersOf(survey);
  const restore = {
    id: `${stampOf(clock.now())}-${admin.uniqueId().slice(-6)}`,
    sha256: snapshot.sha256,
    initialCluster: initialCluster(members),
    revisionBump: canBumpRevision(members) ? revisionBump(snapshot, clock.now()) : undefined,
    notes: consequencesOf(snapshot, survey).map(({ message, fix }) => `${message} ${fix}`),
  };
  await journal.set(RESTORE, restore);
  return restore;
}

/** Whether the member has the data of this restore, waiting or in place. */
export async function hasRestoredData(host: HostReader, { dataDir }: EtcdMember, { id }: Restore): Promise<boolean> {
  const markers = [`${restoreFolder(dataDir)}/data`, dataDir].map((folder) => host.readFile(markerIn(folder)));
  return (await Promise.all(markers)).some((marker) => marker?.content === id);
}

export const stageSnapshot = defineStep<Args>({
  name: STAGE_SNAPSHOT,
  summary: "Restore the snapshot beside etcd's data.",
  phase: "prepare",
  args,
  role: "task",
  effect: "prepares",
  worksOffline: true,
  goesAlone: true,
  typicalSeconds: ({ survey }) => 5 + (snapshotIn(survey)?.bytes ?? 0) / 20e6,
  appliesTo: ({ member }) => member?.isControlPlane === true,
  read({ admin, args, member }) {
    if (!admin.readSnapshot) throw new KuberollError("This backend cannot read snapshots");
    return admin.readSnapshot(args.src, keyPrefix(member));
  },
  describe(context) {
    const { src } = context.args;
    const fix = "Name a snapshot from `kuberoll run backup`, an upgrade or etcdctl, as in -e snapshot=etcd.db.";
    if (src === "") throw new InputError("No snapshot to restore", { fix });
    refusePartialRestore(context);
    const { value, error } = readingOf<SnapshotFile>(STAGE_SNAPSHOT, context) ?? {};
    if (error !== undefined) throw new InputError(error, { fix });
    if (hasReached(REPLACED, context.survey)) return { detail: "done already" };
    return { detail: value?.content && `${formatBytes(value.content.bytes)}; nothing is stopped yet` };
  },
  check: checkRestore,
  async apply(context) {
    const { host, hostName, survey, admin, run, journal } = context;
    const snapshot = snapshotIn(survey);
    const member = etcdMembersOf(survey).find((it) => it.host === hostName);
    if (!snapshot || !member) throw new StepError("The plan could not check this snapshot, so it is not restored");
    const restore = await agreeOnRestore(context, snapshot);
    if (journal.get(REPLACED) === restore.id) return { changed: false };

    const folder = restoreFolder(member.dataDir);
    await removeRestorePod(context);
    if (await hasRestoredData(host, member, restore)) return { changed: false };
    try {
      const send = async (): Promise<void> =>
        host.receiveSnapshot?.(member.dataDir, admin.readFile(context.args.src), snapshot.sha256);
      await run.persist(send).catch(asStepError);
      await runRestorePod(context, member, restore, snapshot.bytes);
    } finally {
      await attempt(() => removeRestorePod(context));
      await attempt(() => host.removeFile(`${folder}/snapshot.db`));
    }
    await host.writeFile(markerIn(`${folder}/data`), restore.id);
    return { changed: true };
  },
});
