import { posix } from "node:path";
import type { HostFacts } from "../host/facts.js";
import { isUnended } from "../host/job-status.js";
import type { HostReader } from "../host/types.js";
import { digestOf } from "../util/digest.js";
import { attempt } from "../util/reading.js";
import { COMPONENTS } from "./components.js";
import type { ReadOnlySite } from "./contact.js";
import type { UnfinishedRun } from "./journal.js";
import { recordedOn } from "./journal.js";
import { playEntry } from "./journal-entries.js";
import type { Member } from "./types.js";

/** The digest of each manifest, by file name, as it was when kubeadm was started. */
export const MANIFESTS = playEntry<Record<string, string>>("manifests");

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

/** The same, on a host where the unfinished run stopped in kubeadm. */
export async function movedAwayByRun(
  host: HostReader,
  { node, jobs }: Pick<HostFacts, "node" | "jobs">,
  unfinished: UnfinishedRun | undefined,
): Promise<string[]> {
  const backups = node?.kubeadmBackups ?? [];
  if (backups.length === 0) return [];
  const runs = jobs.filter(({ id }) => id.startsWith("kubeadm-upgrade-")).map(({ id }) => host.jobStatus(id));
  if (!(await Promise.all(runs)).some(isUnended)) return [];
  return justMovedAway(host, backups, recordedOn(unfinished, host.name, MANIFESTS));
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
