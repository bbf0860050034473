import { apiRemovedIn } from "../kube/releases/lookup.js";
import { groupBy } from "../util/collections.js";
import { listOf } from "../util/text.js";
import { minorOf } from "../util/version.js";
import { unchecked } from "./findings.js";
import { controlPlaneEnters, controlPlanePath } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkRemovedApis(input: CheckInput): Finding[] {
  if (!controlPlanePath(input).some((step) => controlPlaneEnters(input, minorOf(step)))) return [];
  const readings = [...(input.target?.deprecatedApis ?? [])];
  const what = "for requests to removed APIs";
  if (readings.length === 0) return [unchecked(what, "no API server's metrics were read")];
  const uses = readings.flatMap(([host, { value = [] }]) =>
    value.flatMap(({ group, version, resource, removedIn }) => {
      const api = `${group}/${version}`.replace(/^\//, "");
      const known = apiRemovedIn(input.survey.releases, api, resource);
      const minor = removedIn ? minorOf(removedIn) : known;
      return minor && controlPlaneEnters(input, minor) ? [{ host, minor, name: `${api}/${resource}` }] : [];
    }),
  );
  return [
    ...readings.flatMap(([host, { error }]) => (error === undefined ? [] : [unchecked(what, error, host)])),
    ...[...groupBy(uses, ({ name }) => name)].map(
      ([subject, group]): Finding => ({
        id: "removed-api",
        severity: "blocker",
        subject,
        message: `${subject} is gone in 1.${group[0]?.minor}, and has been requested since the API server on ${listOf([...new Set(group.map(({ host }) => host))])} started.`,
        fix: "Find the client in the audit log (annotation k8s.io/removed-release) and update it. The record stays until the API server restarts, so accept this once that is done.",
        ifAccepted: "A client that still asks for that version gets 404 afterwards.",
      }),
    ),
  ];
}
