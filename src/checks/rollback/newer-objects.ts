import { releaseOf } from "../../kube/releases/lookup.js";
import type { NewerObjects } from "../../survey/read-newer-objects.js";
import { listOf } from "../../util/text.js";
import { minorOf, seriesOf } from "../../util/version.js";
import { unchecked } from "../findings.js";
import type { CheckInput, Finding } from "../types.js";
export function unreadableObjects({ kind, resource, names }: NewerObjects, target: string): Finding {
  const series = seriesOf(target);
  return {
    id: "object-unreadable",
    severity: "blocker",
    subject: resource,
    message: `${series} cannot read ${kind} ${listOf(names, 10)}.`,
    fix: `Save them with \`kubectl get ${resource} -A -o yaml\`, stop what uses them, and delete them.`,
    ifAccepted: `They stay in etcd, where nothing sees or deletes them until the cluster is past ${series} again. What depends on them stops working.`,
  };
}

/** The minors that the changing API servers leave, and of which the release data does not tell what they added. */
function unknownMinors({ survey, changing }: CheckInput, target: string): string[] {
  const running = changing.flatMap(({ components }) => components["kube-apiserver"] ?? []);
  const left = running.filter((version) => minorOf(version) > minorOf(target));
  return [...new Set(left.filter((version) => !releaseOf(survey.releases, version)?.added).map(seriesOf))];
}

export function checkNewerObjects(input: CheckInput): Finding[] {
  const [target] = input.path;
  const reading = input.survey.newerObjects;
  if (!target || !reading) return [];
  const what = `for objects that ${seriesOf(target)} cannot read`;
  const unknown = unknownMinors(input, target);
  if (unknown.length > 0) return [unchecked(what, `the release data does not say what ${listOf(unknown)} added`)];
  return reading.value?.map((objects) => unreadableObjects(objects, target)) ?? [unchecked(what, `${reading.error}`)];
}
