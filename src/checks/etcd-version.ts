import { valueAt } from "../kube/yaml.js";
import { clusterConfiguration } from "../survey/configuration.js";
import { isOlder, minorOf, oldest, seriesOf } from "../util/version.js";
import { CLUSTER } from "./findings.js";
import { controlPlaneEnters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

/** A shortfall only warns, as kubeadm's own releases have shipped less than etcd now advises. */
export function checkEtcdVersion(input: CheckInput): Finding[] {
  const { survey } = input;
  const current = oldest(survey.members.map(({ components }) => components.etcd));
  if (!current || valueAt(clusterConfiguration(survey), "etcd", "local", "imageTag")) return [];
  return survey.releases.etcd.flatMap((etcd): Finding[] => {
    const first = survey.releases.bundled.find((each) => seriesOf(each.etcd) === etcd.series)?.first;
    const minor = first && minorOf(first);
    if (!minor || !controlPlaneEnters(input, minor) || !isOlder(current, `${etcd.series}.0`)) return [];
    if (!isOlder(current, etcd.comingFrom)) return [];
    const before = controlPlaneEnters(input, minor - 1)
      ? `whichever release 1.${minor - 1} brings (now ${current})`
      : current;
    return [
      {
        id: "etcd-version-path",
        severity: "warning",
        subject: CLUSTER,
        message: `1.${minor} takes etcd from ${before} to ${etcd.series}, and etcd advises being on ${etcd.comingFrom} or newer first.`,
        fix: `Go through the newest patch of 1.${minor - 1}, which has its newest etcd ${seriesOf(etcd.comingFrom)}, and keep the snapshot that the run takes.`,
      },
    ];
  });
}
