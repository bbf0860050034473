import { hasFlag } from "../kube/releases/lookup.js";
import type { Program, Release } from "../kube/releases/schema.js";
import type { Member } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { oldest } from "../util/version.js";
import { type Draft, perHost } from "./findings.js";
import { clusterPlaces, hostPlaces, type Place } from "./setting-places.js";
import { enters } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

interface Removal {
  id: "removed-flag" | "removed-feature-gate" | "removed-admission-plugin";
  setting: string;
  minor: number;
}

function versionOf(program: Program, member: Member): string | undefined {
  if (program === "kubelet") return member.kubeletVersion;
  const { components } = member;
  return (
    (program === "kube-controller-manager" || program === "kube-scheduler" ? components[program] : undefined) ??
    components["kube-apiserver"]
  );
}

export function checkRemovedSettings({ survey, changing, path }: CheckInput): Finding[] {
  const crossed = (version: string | undefined): Release[] =>
    survey.releases.minors.filter(({ minor }) => enters(path, version, minor));
  const reported = new Set<string>();
  const shared = clusterPlaces(survey).flatMap((place) => {
    const users = changing.filter((member) =>
      place.program === "kubelet" ? member.facts?.node.builder !== "kubespray" : member.isControlPlane,
    );
    if (users.length === 0) return [];
    const removals = removalsIn(place, crossed(oldest(users.map((member) => versionOf(place.program, member)))));
    for (const { setting } of removals) reported.add(`${place.program} ${setting}`);
    const subject = place.where.slice(place.where.lastIndexOf(" ") + 1);
    return draftsFor(place, removals).map((draft) => ({ ...draft, subject }));
  });
  const local = perHost(changing, (node, member) =>
    hostPlaces(node).flatMap((place) => {
      const removals = removalsIn(place, crossed(versionOf(place.program, member)));
      const isCopy = ({ setting }: Removal): boolean =>
        !!place.isGenerated && reported.has(`${place.program} ${setting}`);
      return draftsFor(
        place,
        removals.filter((removal) => !isCopy(removal)),
      );
    }),
  );
  return [...shared, ...local];
}

function removalsIn(place: Place, releases: readonly Release[]): Removal[] {
  const { program, isGenerated } = place;
  return releases.flatMap(
    ({ minor, removedFlags, flagsKubeadmDrops, removedAdmissionPlugins, removedKubeadmGates, removedGates }) => {
      const gates = program === "kubeadm" ? removedKubeadmGates : program === "etcd" ? [] : removedGates;
      return [
        ...place.flags
          .filter((flag) => hasFlag(removedFlags[program], flag) && !(isGenerated && hasFlag(flagsKubeadmDrops, flag)))
          .map((flag): Removal => ({ id: "removed-flag", setting: `--${flag}`, minor })),
        ...place.gates
          .filter((gate) => gates.includes(gate))
          .map((gate): Removal => ({ id: "removed-feature-gate", setting: `feature gate ${gate}`, minor })),
        ...place.admissionPlugins
          .filter((plugin) => removedAdmissionPlugins.includes(plugin))
          .map((plugin): Removal => ({ id: "removed-admission-plugin", setting: `admission plugin ${plugin}`, minor })),
      ];
    },
  );
}

function draftsFor({ program, where }: Place, removals: readonly Removal[]): Draft[] {
  return [...new Set(removals.map(({ id }) => id))].map((id) => {
    const settings = [
      ...new Set(
        removals.filter((each) => each.id === id).map(({ setting, minor }) => `${setting} (gone in 1.${minor})`),
      ),
    ];
    return {
      id,
      severity: "blocker",
      message: `${where} gives ${program} ${listOf(settings, 20)}, so the new ${program} would not start.`,
      fix: `Remove that from ${where}.`,
      ifAccepted: `The run fails when the new ${program} does not start, unless the setting has gone by then.`,
    };
  });
}
