import { BlockedError, InputError } from "../util/errors.js";
import { isNewer, isOlder, newest, seriesOf } from "../util/version.js";
import { newestControlPlane } from "./direction.js";
import type { PastRun } from "./history.js";
import { versionsOn } from "./running-versions.js";
import type { Survey } from "./types.js";
import { fulfils, offeredPatch, type PathInput } from "./version-path.js";

/** Where a rollback goes. The history on the control planes tells where the last upgrade came from. */

/** The runs of the last upgrade, which may have taken several windows. None if something else has upgraded since. */
function lastUpgrade(survey: Survey): PastRun[] {
  const upgrades = survey.history?.value?.filter(({ path, goesBack }) => path.length > 0 && !goesBack) ?? [];
  const reached = upgrades.at(-1)?.path.at(-1);
  if (!reached || isNewer(newestControlPlane(survey), reached)) return [];
  return upgrades.filter(({ path }) => path.at(-1) === reached);
}

function movedControlPlane({ controlPlaneFrom, path }: PastRun): boolean {
  return controlPlaneFrom !== undefined && isNewer(path.at(-1), controlPlaneFrom);
}

/** Where the selected control planes came from or, with none, the selected workers. */
function lastOrigin(survey: Survey): string | undefined {
  const runs = lastUpgrade(survey);
  const selected = survey.members.filter((member) => member.selected);
  if (selected.some(({ isControlPlane }) => isControlPlane)) return runs.findLast(movedControlPlane)?.controlPlaneFrom;
  const mayHaveChanged = ({ attempts }: PastRun, name: string): boolean =>
    attempts.some(({ hosts, hostCount }) => hosts.includes(name) || hosts.length < hostCount);
  const origins = selected.map(({ name }) => runs.findLast((run) => run.from && mayHaveChanged(run, name))?.from);
  return newest(origins) ?? runs.findLast(({ from }) => from)?.from;
}

/** The version that a rollback without `--to` returns to. */
export function rememberedTarget(survey: Survey): string {
  const { unfinished, history } = survey;
  const found = unfinished?.goesBack ? unfinished.path.at(-1) : lastOrigin(survey);
  if (found) return found;
  const fix = "Give the version to return to, as in --to 1.32.3.";
  if (history?.error !== undefined) throw new BlockedError(history.error, { fix });
  if (lastUpgrade(survey).some(({ from }) => from)) {
    throw new InputError("The last upgrade left the API servers as they were", {
      fix: "Name the workers to take back, with --limit. To take the control planes back too, give --to.",
    });
  }
  throw new InputError("The cluster's history does not tell what it ran before its last upgrade", { fix });
}

/** The newest that the API servers are known to have run, and so to have written the data in. */
export function newestEver(survey: Survey): string | undefined {
  const earlier = survey.history?.value?.map(({ controlPlaneFrom }) => controlPlaneFrom) ?? [];
  return newest([newestControlPlane(survey), ...earlier]);
}

/** A rollback has one stop. A minor means the patch that the cluster came from, or has, or else its newest. */
export async function rollbackPath({ survey, wanted, pinned, findRelease }: PathInput): Promise<string[]> {
  const running = survey.members.flatMap(versionsOn);
  const known = [...pinned, lastOrigin(survey), newestControlPlane(survey)];
  const settled = known.find((version) => version !== undefined && fulfils(version, wanted));
  const target = settled ?? (wanted === seriesOf(wanted) ? await offeredPatch(wanted, wanted, findRelease) : wanted);
  const foremost = newest(running);
  if (!foremost || !isOlder(foremost, target)) return [target];
  throw new InputError(`v${target} is newer than anything in the cluster, which is at v${foremost} at most`, {
    fix: `To go there, run \`kuberoll upgrade --to ${target}\`.`,
  });
}
