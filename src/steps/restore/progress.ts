import type { SnapshotContent, SnapshotFile } from "../../host/etcd.js";
import { type Entry, runEntry } from "../../survey/journal-entries.js";
import type { Survey } from "../../survey/types.js";
import type { HostContext } from "../context.js";
import { anyReadingOf } from "../step.js";
import { StepError } from "../step-error.js";
import { etcdMembersOf, initialCluster } from "./members.js";

export const STAGE_SNAPSHOT = "stage_snapshot";

/** One snapshot on its way to one set of members. A run that is resumed with others begins a new one. */
export interface Restore {
  /** It marks all data that was restored for it, and gives their cluster its identity. */
  id: string;
  sha256: string;
  initialCluster: string;
  /** Absent where etcd's tools are too old for that. */
  revisionBump?: number;
  /** For the summary. */
  notes: string[];
}

export const RESTORE = runEntry<Restore>("restore");

/** Each holds the id of the restore that has come so far. */
export const REPLACED = runEntry<string>("restore/replaced");
export const STARTED = runEntry<string>("restore/started");
export const restartedEntry = (hostName: string): Entry<string> => runEntry(`restore/restarted/${hostName}`);

export function snapshotIn(survey: Survey): SnapshotContent | undefined {
  return anyReadingOf<SnapshotFile>(STAGE_SNAPSHOT, survey)?.value?.content;
}

export function isAsAsked(restore: Restore | undefined, survey: Survey): restore is Restore {
  return (
    restore !== undefined &&
    restore.sha256 === snapshotIn(survey)?.sha256 &&
    restore.initialCluster === initialCluster(etcdMembersOf(survey))
  );
}

/** Whether the run being resumed had come so far, with the snapshot and the members that this one has. */
export function hasReached(milestone: Entry<string>, survey: Survey): boolean {
  const restore = RESTORE.in(survey.unfinished);
  return isAsAsked(restore, survey) && milestone.in(survey.unfinished) === restore.id;
}

/** For the steps that follow `stage_snapshot`, and the one that sets `milestone`. */
export function requireRestore({ journal }: HostContext, milestone?: Entry<string>): Restore {
  const restore = journal.get(RESTORE);
  if (restore && (!milestone || journal.get(milestone) === restore.id)) return restore;
  throw new StepError("The earlier steps of a restore have not run", {
    fix: "Keep the steps of the built-in playbook restore, in its order.",
  });
}

/** It lies among the restored data, and so moves with it. */
export function markerIn(dataDir: string): string {
  return `${dataDir}/member/restored-by-kuberoll`;
}
