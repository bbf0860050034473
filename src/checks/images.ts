import { etcdWaypoints } from "../survey/etcd-path.js";
import { listOf } from "../util/text.js";
import { CLUSTER, skipped } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

export function checkImages({ survey, path, target }: CheckInput): Finding[] {
  const what = "that the images are on offer";
  if (!target?.images.value) return [skipped(what, target?.images.error ?? "they were not looked up")];
  const etcds = survey.goesBack ? [] : etcdWaypoints(survey, path);
  const images = Object.entries(target.images.value).filter(([image]) => !etcds.includes(image));
  const thatAre = (state: string): string[] => images.filter(([, found]) => found === state).map(([image]) => image);
  const [missing, unknown] = [thatAre("missing"), thatAre("unknown")];
  const findings = unknown.length > 0 ? [skipped(what, `the registry gave no answer for ${listOf(unknown, 3)}`)] : [];
  if (missing.length === 0) return findings;
  return [
    ...findings,
    {
      id: "image-missing",
      severity: "blocker",
      subject: CLUSTER,
      message: `Neither the control plane nor its registry has ${listOf(missing, 8)}.`,
      fix: "Push the images to the registry that imageRepository in kubeadm-config names, or load them on the hosts.",
      ifAccepted: "The pull is tried all the same, and the run fails while staging if it does not succeed.",
    },
  ];
}
