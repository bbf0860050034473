import { isSilent } from "../kube/objects.js";
import type { Member, Survey } from "../survey/types.js";
import { isOlder, minorOf } from "../util/version.js";
import type { CheckInput } from "./types.js";

export function isInProgress({ unfinished }: Survey, member: Pick<Member, "name">): boolean {
  return unfinished?.inProgress.some(({ host }) => host === member.name) ?? false;
}

export function hasExpiredCertificate({ facts }: Member): boolean {
  return facts?.node.certificates.some(({ expires }) => expires <= facts.clock.hostTime) ?? false;
}

/** The members that change, and the control planes, on which every change depends. */
export function involved({ survey, changing }: CheckInput): Member[] {
  const names = new Set(changing.map(({ name }) => name));
  return survey.members.filter(({ name, isControlPlane }) => isControlPlane || names.has(name));
}

/** The versions on the path that something now at `version` has yet to reach. */
export function ahead(path: readonly string[], version: string | undefined): string[] {
  return path.filter((step) => isOlder(version, step));
}

/** Whether something now at `version` enters that minor on this path. */
export function enters(path: readonly string[], version: string | undefined, minor: number): boolean {
  const last = path.at(-1);
  if (!last || minorOf(last) < minor) return false;
  return version === undefined ? path.some((step) => minorOf(step) === minor) : minorOf(version) < minor;
}

/** Whether something now at `version` leaves that minor in a rollback. */
export function leaves(path: readonly string[], version: string | undefined, minor: number): boolean {
  return version !== undefined && minorOf(version) >= minor && path.some((target) => minorOf(target) < minor);
}

/** The versions that some changing API server has yet to reach. */
export function controlPlanePath({ path, changing }: CheckInput): string[] {
  const controlPlanes = changing.filter(({ isControlPlane }) => isControlPlane);
  return path.filter((step) => controlPlanes.some(({ components }) => isOlder(components["kube-apiserver"], step)));
}

export function controlPlaneEnters({ path, changing }: CheckInput, minor: number): boolean {
  return changing.some((member) => member.isControlPlane && enters(path, member.components["kube-apiserver"], minor));
}

/** The members whose pods are really evicted. */
export function drained({ survey, draining, settingsOf }: CheckInput): Member[] {
  return survey.members.length > 1
    ? draining.filter((member) => settingsOf(member).drain && !(survey.goesBack && isSilent(member.node)))
    : [];
}
