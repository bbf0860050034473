import type { ReleaseOffer } from "../host/types.js";
import { InputError } from "../util/errors.js";
import { listOf } from "../util/text.js";
import { isOlder, minorOf, newest, oldest, seriesOf } from "../util/version.js";
import { controlPlaneVersions } from "./components.js";
import { controlPlanesOf } from "./members.js";
import type { Member, Survey } from "./types.js";

/** `1.33.4` or `1.33`, from what the user typed. */
export function parseTarget(text: string, place = ""): string {
  const found = text.trim().match(/^v?(1\.(?:0|[1-9]\d{0,2})(?:\.(?:0|[1-9]\d{0,2}))?)$/)?.[1];
  if (found) return found;
  throw new InputError(`${place}"${text}" is not a Kubernetes version`, {
    fix: "Write it as 1.33.4, v1.33.4, or 1.33 for its newest patch.",
  });
}

/** Whether `version` is what `--to wanted` can mean. */
export function fulfils(version: string, wanted: string): boolean {
  return version === wanted || seriesOf(version) === wanted;
}

export interface PathInput {
  survey: Survey;
  /** The members that may be changed. */
  eligible: readonly Member[];
  wanted: string;
  /** Versions that an unfinished run or a saved plan has chosen already. */
  pinned: readonly string[];
  findRelease(wanted: string): Promise<ReleaseOffer>;
}

export class DowngradeError extends InputError {}

function refuseDowngrade(survey: Survey, wanted: string): void {
  const isSeries = wanted === seriesOf(wanted);
  const newerThanWanted = (version: string | undefined): boolean =>
    version !== undefined && (isSeries ? minorOf(version) > minorOf(wanted) : isOlder(wanted, version));
  const ahead = survey.members
    .map((member) => ({
      member,
      version: newest([member.selected ? member.kubeletVersion : undefined, ...controlPlaneVersions(member)]),
    }))
    .filter(({ version }) => newerThanWanted(version));
  if (ahead.length === 0) return;
  throw new DowngradeError(`${wanted} would be a downgrade`, {
    details: [`Newer already: ${listOf(ahead.map(({ member, version }) => `${member.name} (v${version})`))}.`],
    fix: `Give --to ${newest(ahead.map(({ version }) => version))} or later. To go back, use \`kuberoll rollback\`.`,
  });
}

/** The newest release on offer that `asked` can mean, which is on the way to `wanted`. */
export async function offeredPatch(
  asked: string,
  wanted: string,
  findRelease: PathInput["findRelease"],
): Promise<string> {
  const { versions, source } = await findRelease(asked);
  const found = newest(versions.filter((version) => fulfils(version, asked)));
  if (found) return found;
  throw new InputError(`Unknown version: ${source} does not offer ${asked}`, {
    details: versions.length > 0 ? [`It offers ${listOf(versions, 20)}.`] : [],
    fix:
      asked === wanted
        ? "Check the version given to --to, and that the hosts' repository has it."
        : `The way to ${wanted} leads through ${asked}: add it to the hosts' repository.`,
  });
}

/** The versions to pass through, one a minor, so that no node skips one. */
export async function versionPath({ survey, eligible, wanted, pinned, findRelease }: PathInput): Promise<string[]> {
  refuseDowngrade(survey, wanted);
  const componentVersions = controlPlanesOf(survey).flatMap(controlPlaneVersions);
  const controlPlane = newest(componentVersions);
  const hindmostComponent = oldest([...componentVersions, survey.cluster.value?.configuredVersion]);
  const hindmost = oldest([hindmostComponent, ...eligible.map((member) => member.kubeletVersion)]);
  if (!controlPlane || !hindmost) return [...pinned];

  async function patchOf(asked: string): Promise<string> {
    const settled = [...pinned, controlPlane].find((version) => version !== undefined && fulfils(version, asked));
    return settled ?? offeredPatch(asked, wanted, findRelease);
  }

  const target = await patchOf(wanted);
  const stops: string[] = [];
  // Control planes that differ among themselves finish that upgrade before the next begins.
  const isUnfinished = hindmostComponent !== controlPlane || componentVersions.includes(undefined);
  for (let minor = minorOf(hindmost); minor < minorOf(target); minor++) {
    const isPinned = pinned.some((version) => minorOf(version) === minor);
    if (minor > minorOf(hindmost) || isPinned || (isUnfinished && minor === minorOf(controlPlane)))
      stops.push(`1.${minor}`);
  }
  return [...(await Promise.all(stops.map(patchOf))), target];
}
