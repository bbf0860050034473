import { newestKnownMinor } from "../kube/releases/lookup.js";
import { isOlder, minorOf, oldest, seriesOf } from "../util/version.js";
import { CLUSTER } from "./findings.js";
import { controlPlanePath, enters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkReleases(input: CheckInput): Finding[] {
  const { survey, path, changing } = input;
  const from = oldest(changing.map(({ kubeletVersion }) => kubeletVersion));
  const notes = survey.releases.minors
    .filter(({ minor }) => changing.length > 0 && enters(path, from, minor))
    .flatMap(({ minor, notes }) =>
      notes.map(
        ({ text, fix }): Finding => ({
          id: "release-note",
          severity: "info",
          subject: CLUSTER,
          message: `In 1.${minor}, ${text}`,
          fix,
        }),
      ),
    );
  return [...badReleases(input), ...beyondTable(input), ...notes];
}

function badReleases(input: CheckInput): Finding[] {
  const path = controlPlanePath(input);
  const from = oldest(input.changing.map(({ components }) => components["kube-apiserver"]));
  return input.survey.releases.badReleases.flatMap(({ versions, when, problem, fix }): Finding[] => {
    const finding = { id: "bad-release", subject: CLUSTER, fix };
    const visited = path.find((step) => versions.includes(step));
    if (when === "entering" && visited) {
      const ifAccepted = "The run installs that release all the same.";
      return [{ ...finding, severity: "blocker", message: `${visited} ${problem}`, ifAccepted }];
    }
    const left = [from, ...path].find((step) => step && versions.includes(step) && isOlder(step, path.at(-1) ?? step));
    return when === "leaving" && left ? [{ ...finding, severity: "warning", message: `${left} ${problem}` }] : [];
  });
}

function beyondTable({ survey, path }: CheckInput): Finding[] {
  const newest = newestKnownMinor(survey.releases);
  const unknown = path.find((step) => minorOf(step) > newest);
  if (!unknown) return [];
  return [
    {
      id: "version-unknown",
      severity: "blocker",
      subject: CLUSTER,
      message: `This kuberoll knows releases up to 1.${newest}, so it cannot tell what ${seriesOf(unknown)} and later remove or need.`,
      fix: "Use a newer kuberoll, or read the release's urgent upgrade notes.",
      ifAccepted: "The run goes ahead without those checks.",
    },
  ];
}
