import { hasFinished, ownerSubject } from "../kube/objects.js";
import { enters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export function checkRemovedVolumes({ survey, changing, path }: CheckInput): Finding[] {
  return survey.releases.minors.flatMap(({ minor, volumeTypes }) =>
    volumeTypes.flatMap(({ type, consequence }) => {
      if (!changing.some(({ kubeletVersion }) => enters(path, kubeletVersion, minor))) return [];
      const pods = (survey.cluster.value?.pods ?? []).filter(
        (pod) => !hasFinished(pod) && pod.spec.volumes?.some((volume) => type in volume),
      );
      return [...new Set(pods.map(ownerSubject))].map(
        (subject): Finding => ({
          id: "removed-volume-type",
          severity: "blocker",
          subject,
          message: `${subject} has a ${type} volume. From 1.${minor}, ${consequence}.`,
          fix: "Move the workload to another kind of volume first.",
          ifAccepted: "Its pods may not start again once they have been evicted.",
        }),
      );
    }),
  );
}
