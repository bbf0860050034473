import { MINOR_DOWNGRADE } from "../checks/rollback/versions.js";
import { controlPlaneVersions } from "../survey/components.js";
import { hasManifestsShortOf, isKubeletShortOf, isShortOf } from "../survey/direction.js";
import { controlPlanesOf } from "../survey/members.js";
import type { Member, Survey } from "../survey/types.js";
import { quote } from "../util/shell.js";
import { minorOf, newest, oldest } from "../util/version.js";
import type { PlanParts } from "./describe.js";
/** Where a run comes from, and the command that returns there. */

export interface WayBack {
  command: string;
  /** Where the command does not undo all of the upgrade, or needs consent. */
  note?: string;
}

/** The control plane's version before the run if that changes, and else the newest of the kubelets that do. */
export function originOf(survey: Survey, changing: readonly Member[], target: string | undefined): string | undefined {
  if (!target) return undefined;
  if (survey.unfinished?.from) return survey.unfinished.from;
  const short = (versions: (string | undefined)[]): (string | undefined)[] =>
    versions.filter((version) => isShortOf(survey, version, target));
  const components = short(changing.filter(({ isControlPlane }) => isControlPlane).flatMap(controlPlaneVersions));
  const kubelets = short(changing.map(({ kubeletVersion }) => kubeletVersion));
  return (survey.goesBack ? newest(components) : oldest(components)) ?? newest(kubelets);
}

export function wayBackFrom(
  { survey, path, request }: Pick<PlanParts, "survey" | "path" | "request">,
  from: string | undefined,
): WayBack | undefined {
  const target = path.at(-1);
  if (!from || !target || survey.goesBack) return undefined;
  const command = (...flags: (string | false | undefined)[]): string =>
    ["kuberoll rollback", ...flags, request.accessFlags].filter(Boolean).join(" ");
  const controlPlanes = controlPlanesOf(survey);
  const begun = new Set(survey.unfinished?.hosts);
  const movesControlPlanes = controlPlanes.some(
    (member) =>
      begun.has(member.name) ||
      (member.selected && (hasManifestsShortOf(survey, member, target) || isKubeletShortOf(survey, member, target))),
  );
  if (!movesControlPlanes) {
    const spared = controlPlanes.filter(({ selected }) => selected).map(({ name }) => `!${name}`);
    return { command: command(`--to ${from}`, `--limit ${quote([request.limit ?? "all", ...spared].join(","))}`) };
  }
  const accept = `--accept ${MINOR_DOWNGRADE}`;
  if (minorOf(target) === minorOf(from)) return { command: command(`--to ${from}`) };
  if (minorOf(target) - minorOf(from) === 1) {
    const note = "Kubernetes does not promise that a control plane can go back a minor. Workers can: add --limit.";
    return { command: command(`--to ${from}`, accept), note };
  }
  const note = `A control plane goes back one minor at most, so not to v${from}. Workers can: add --limit.`;
  return { command: command(`--to ${path.at(-2)}`, accept), note };
}
