import { posix } from "node:path";
import type { HostFacts } from "../host/facts.js";
import type { HostReader } from "../host/types.js";
import { NoteKey } from "../plan/schedule-types.js";
import { isUnended } from "../run/jobs.js";
import { digestOf } from "../util/digest.js";
import { attempt } from "../util/reading.js";
import { COMPONENTS } from "./components.js";
import type { ReadOnlySite } from "./contact.js";
import type { UnfinishedRun } from "./journal.js";
import type { Member } from "./types.js";

/** What the journal shows of an unfinished run's own doing. Nothing else is put down to that run. */

/** Set while the node is not as it was: from its first disruptive step until it is back in service. */
export const DISTURBED_NOTE = "disturbed";
/** The digest of each manifest, by file name, as it was when kubeadm was started. */
export const MANIFESTS_NOTE = "manifests";

/** The keys of the turns that the run had begun on the host, and not ended. One that is done over makes a second. */
export function turnsUnderWay(unfinished: UnfinishedRun | undefined, host: string): string[] {
  if (!unfinished?.inProgress.some((it) => it.host === host)) return [];
  const prefix = NoteKey.turn("");
  return [...unfinished.notes]
    .filter(([key, state]) => state === "begun" && key.startsWith(prefix) && key.endsWith(`/${host}`))
    .map(([key]) => key.slice(prefix.length));
}

/** A note of those turns'. */
export function turnNote<T>(unfinished: UnfinishedRun | undefined, host: string, name: string): T | undefined {
  const values = turnsUnderWay(unfinished, host).map((turn) => unfinished?.notes.get(NoteKey.turnNotes(turn) + name));
  return values.find((value) => value !== undefined) as T | undefined;
}

/**
 * Of the backups of missing manifests, those that an interrupted kubeadm had just made. kubeadm takes one component at a
 * time, so a manifest that is missing although it had gone on to the next was removed by someone else.
 */
export async function justMovedAway(
  host: HostReader,
  backups: readonly string[],
  before: Readonly<Record<string, string>> | undefined,
): Promise<string[]> {
  if (!backups[0]) return [];
  const files = await host.readFolder(posix.dirname(backups[0]));
  const inOrder = COMPONENTS.flatMap((name) => files.find(({ path }) => path.endsWith(`/${name}.yaml`)) ?? []);
  return inOrder
    .slice(inOrder.findLastIndex(({ path }) => !backups.includes(path)) + 1)
    .filter(({ path, content }) => !before || before[posix.basename(path)] === digestOf(content))
    .map(({ path }) => path);
}

/** The same, for the kubeadm of the unfinished run. */
export async function movedAwayByRun(
  host: HostReader,
  { node, jobs }: Pick<HostFacts, "node" | "jobs">,
  unfinished: UnfinishedRun | undefined,
): Promise<string[]> {
  const backups = node?.kubeadmBackups ?? [];
  const wasAtKubeadm = unfinished?.inProgress.some((it) => it.host === host.name && it.step === "kubeadm_upgrade");
  if (!wasAtKubeadm || backups.length === 0) return [];
  const runs = jobs.filter(({ id }) => id.startsWith("kubeadm-upgrade-")).map(({ id }) => host.jobStatus(id));
  if (!(await Promise.all(runs)).some(isUnended)) return [];
  return justMovedAway(host, backups, turnNote(unfinished, host.name, MANIFESTS_NOTE));
}

export async function findMovedAway(
  site: ReadOnlySite,
  controlPlanes: readonly Member[],
  unfinished: UnfinishedRun | undefined,
): Promise<Map<string, string[]>> {
  const found = controlPlanes.map(async ({ name, facts }): Promise<[string, string[]][]> => {
    const { value } = await attempt(async () => facts && movedAwayByRun(site.host(name), facts, unfinished));
    return value?.length ? [[name, value]] : [];
  });
  return new Map((await Promise.all(found)).flat());
}
