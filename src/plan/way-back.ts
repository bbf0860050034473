import { MINOR_DOWNGRADE } from "../checks/rollback/versions.js";
import { controlPlaneVersions } from "../survey/components.js";
import { hasManifestsShortOf, isKubeletShortOf, isShortOf, newestControlPlane } from "../survey/direction.js";
import { controlPlanesOf } from "../survey/members.js";
import type { RunOrigin } from "../survey/run-origin.js";
import type { Member, Survey } from "../survey/types.js";
import { quote } from "../util/shell.js";
import { isOlder, minorOf, newest, oldest } from "../util/version.js";
import type { PlanRequest } from "./request.js";
import type { Plan } from "./types.js";
/** Where a run comes from, and the command that returns there. */

export interface WayBack {
  command: string;
  /** Where the command does not undo all of the upgrade, or needs consent. */
  note?: string;
}

const MOST_NAMED = 12;

/** A resumed run's is that of its first attempt. */
export function originOf(survey: Survey, changing: readonly Member[], target: string | undefined): RunOrigin {
  if (!target) return {};
  const short = (versions: (string | undefined)[]): (string | undefined)[] =>
    versions.filter((version) => isShortOf(survey, version, target));
  const components = short(changing.filter(({ isControlPlane }) => isControlPlane).flatMap(controlPlaneVersions));
  const kubelets = short(changing.map(({ kubeletVersion }) => kubeletVersion));
  const { from, controlPlaneFrom } = survey.unfinished ?? {};
  return {
    from: from ?? (survey.goesBack ? newest(components) : oldest(components)) ?? newest(kubelets),
    controlPlaneFrom: controlPlaneFrom ?? newestControlPlane(survey),
  };
}

/** The workers that the run moves, by name while they are few. */
function limitTo(survey: Survey, request: PlanRequest, target: string): string {
  const begun = new Set(survey.unfinished?.hosts);
  const selected = survey.members.filter(({ selected }) => selected);
  const moved = selected.filter(
    (it) => !it.isControlPlane && (begun.has(it.name) || isKubeletShortOf(survey, it, target)),
  );
  const spared = selected.filter(({ isControlPlane }) => isControlPlane).map(({ name }) => `!${name}`);
  return (moved.length <= MOST_NAMED ? moved.map(({ name }) => name) : [request.limit ?? "all", ...spared]).join(",");
}

/** From an upgrade that has come as far as `path` leads. */
export function wayBackFrom(
  survey: Survey,
  request: PlanRequest,
  { from, controlPlaneFrom, path }: Pick<Plan, "from" | "controlPlaneFrom" | "path">,
): WayBack | undefined {
  const target = path.at(-1);
  if (!from || !target || survey.goesBack) return undefined;
  const command = (...flags: string[]): string =>
    ["kuberoll rollback", ...flags, request.accessFlags ?? []].flat().join(" ").trimEnd();
  const isMoved = (member: Member): boolean =>
    member.selected && (hasManifestsShortOf(survey, member, target) || isKubeletShortOf(survey, member, target));
  if (!isOlder(controlPlaneFrom, target) && !controlPlanesOf(survey).some(isMoved))
    return { command: command(`--to ${from}`, `--limit ${quote(limitTo(survey, request, target))}`) };

  const accept = `--accept ${MINOR_DOWNGRADE}`;
  if (minorOf(target) === minorOf(from)) return { command: command(`--to ${from}`) };
  if (minorOf(target) - minorOf(from) === 1) {
    const note = "Kubernetes does not promise that a control plane can go back a minor. Workers can: add --limit.";
    return { command: command(`--to ${from}`, accept), note };
  }
  const note = `A control plane goes back one minor at most, so not to v${from}. Workers can: add --limit.`;
  return { command: command(`--to ${path.at(-2)}`, accept), note };
}

/** The part of the path that a run has set out on, given its newest API server. */
export function pathSoFar({ path, from }: Plan, apiServer: string | undefined): string[] {
  const reached = Math.max(minorOf(apiServer ?? "1.0"), minorOf(from ?? "1.0") + 1);
  return path.filter((version) => minorOf(version) <= reached);
}
