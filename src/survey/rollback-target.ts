import { BlockedError, InputError } from "../util/errors.js";
import { isOlder, newest, seriesOf } from "../util/version.js";
import { newestControlPlane } from "./direction.js";
import type { PastRun } from "./history.js";
import { versionsOn } from "./running-versions.js";
import type { Survey } from "./types.js";
import { fulfils, offeredPatch, type PathInput } from "./version-path.js";

/** Where a rollback goes. The history on the control planes tells where the last upgrade came from. */

/** An upgrade may take several runs, and one that only had the add-ons left came from nowhere. */
function lastOrigin(history: readonly PastRun[]): string | undefined {
  const upgrades = history.filter(({ path, goesBack }) => path.length > 0 && !goesBack);
  const reached = upgrades.at(-1)?.path.at(-1);
  return upgrades.findLast(({ path, from }) => from && path.at(-1) === reached)?.from;
}

/** The version that a rollback without `--to` returns to. */
export function rememberedTarget({ unfinished, history }: Survey): string {
  const found = unfinished?.goesBack ? unfinished.path.at(-1) : lastOrigin(history?.value ?? []);
  if (found) return found;
  const fix = "Give the version to return to, as in --to 1.32.3.";
  if (history?.error !== undefined) throw new BlockedError(history.error, { fix });
  throw new InputError("The cluster's history does not tell what it ran before its last upgrade", { fix });
}

/** The newest that the API servers are known to have run, and so to have written the data in. */
export function newestEver(survey: Survey): string | undefined {
  const rolledBack = survey.history?.value?.filter(({ goesBack }) => goesBack) ?? [];
  return newest([newestControlPlane(survey), ...rolledBack.map(({ from }) => from)]);
}

/** A rollback has one stop. A minor means the patch that the cluster came from, or has, or else its newest. */
export async function rollbackPath({ survey, wanted, pinned, findRelease }: PathInput): Promise<string[]> {
  const running = survey.members.flatMap(versionsOn);
  const known = [...pinned, lastOrigin(survey.history?.value ?? []), newestControlPlane(survey)];
  const settled = known.find((version) => version !== undefined && fulfils(version, wanted));
  const target = settled ?? (wanted === seriesOf(wanted) ? await offeredPatch(wanted, wanted, findRelease) : wanted);
  const foremost = newest(running);
  if (!foremost || !isOlder(foremost, target)) return [target];
  throw new InputError(`v${target} is newer than anything in the cluster, which is at v${foremost} at most`, {
    fix: `To go there, run \`kuberoll upgrade --to ${target}\`.`,
  });
}
