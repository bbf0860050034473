import { describeSupport, endsSoon, supportOf } from "../kube/releases/lookup.js";
import { runningVersions } from "../survey/running-versions.js";
import { minorOf, seriesOf } from "../util/version.js";
import type { CheckInput, Finding } from "./types.js";

const FURTHER = "`kuberoll versions` shows the way to a later minor.";

export function checkSupport({ survey, path }: CheckInput): Finding[] {
  const { releases, takenAt } = survey;
  const target = path.at(-1);
  if (!target) return [];
  const finding = (version: string, role: string, fix: string): Finding => {
    const support = supportOf(releases, version, takenAt);
    return {
      id: support.supported ? "end-of-life-near" : "end-of-life",
      severity: support.supported ? "info" : "warning",
      subject: seriesOf(version),
      message: `${seriesOf(version)}, ${role}, is ${describeSupport(support)}.`,
      fix,
    };
  };
  const [current] = runningVersions(survey);
  const goal = supportOf(releases, target, takenAt);
  const isLeft = current && !current.supported && minorOf(current.version) < minorOf(target);
  return [
    ...(isLeft ? [finding(current.version, "which runs now", "It gets no more security fixes, so upgrade soon.")] : []),
    ...(!goal.supported || endsSoon(goal, takenAt) ? [finding(target, "the target", FURTHER)] : []),
  ];
}
