import { hasFlag, inReverse } from "../kube/releases/lookup.js";
import type { Program, Release } from "../kube/releases/schema.js";
import type { Member } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { newest, oldest } from "../util/version.js";
import { type Draft, perHost } from "./findings.js";
import { clusterPlaces, hostPlaces, type Place } from "./setting-places.js";
import { enters, leaves } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

interface Removal {
  id:
    | "removed-flag"
    | "removed-feature-gate"
    | "locked-feature-gate"
    | "removed-admission-plugin"
    | "removed-runtime-config";
  setting: string;
  reason: string;
}

interface Words {
  fate: string;
  age: string;
}

const FORWARD: Words = { fate: "gone", age: "new" };
const BACK: Words = { fate: "new", age: "earlier" };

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
    survey.goesBack
      ? survey.releases.minors.filter(({ minor }) => leaves(path, version, minor)).map(inReverse)
      : survey.releases.minors.filter(({ minor }) => enters(path, version, minor));
  const [furthest, words] = survey.goesBack ? [newest, BACK] : [oldest, FORWARD];
  const reported = new Set<string>();
  const shared = clusterPlaces(survey).flatMap((place) => {
    const users = changing.filter((member) =>
      place.program === "kubelet" ? member.facts?.node.builder !== "kubespray" : member.isControlPlane,
    );
    if (users.length === 0) return [];
    const removals = removalsIn(
      place,
      crossed(furthest(users.map((member) => versionOf(place.program, member)))),
      words,
    );
    for (const { setting } of removals) reported.add(`${place.program} ${setting}`);
    const subject = place.where.slice(place.where.lastIndexOf(" ") + 1);
    return draftsFor(place, removals, words).map((draft) => ({ ...draft, subject }));
  });
  const local = perHost(changing, (node, member) =>
    hostPlaces(node).flatMap((place) => {
      const removals = removalsIn(place, crossed(versionOf(place.program, member)), words);
      const isCopy = ({ setting }: Removal): boolean =>
        !!place.isGenerated && reported.has(`${place.program} ${setting}`);
      return draftsFor(
        place,
        removals.filter((removal) => !isCopy(removal)),
        words,
      );
    }),
  );
  return [...shared, ...local];
}

/** etcd's settings follow its own releases, so etcd-version.ts judges those. */
function removalsIn(place: Place, releases: readonly Release[], { fate }: Words): Removal[] {
  const { program, isGenerated } = place;
  if (program === "etcd") return [];
  const removals = releases.flatMap((release) => {
    const { minor, removedFlags, flagsKubeadmDrops, removedAdmissionPlugins, droppedApiVersions } = release;
    const gone = (id: Removal["id"], prefix: string, names: string[]): Removal[] =>
      names.map((name) => ({ id, setting: prefix + name, reason: `${fate} in 1.${minor}` }));
    const flags = place.flags.filter(
      (flag) => hasFlag(removedFlags[program], flag) && !(isGenerated && hasFlag(flagsKubeadmDrops, flag)),
    );
    const removedGates = program === "kubeadm" ? release.removedKubeadmGates : release.removedGates;
    const gates = removedGates.filter((gate) => place.gates.has(gate));
    const plugins = removedAdmissionPlugins.filter((plugin) => place.admissionPlugins.includes(plugin));
    const apiVersions = droppedApiVersions.filter((apiVersion) => place.apiVersions.includes(apiVersion));
    return [
      ...gone("removed-flag", "--", flags),
      ...gone("removed-feature-gate", "feature gate ", gates),
      ...gone("removed-admission-plugin", "admission plugin ", plugins),
      ...gone("removed-runtime-config", "--runtime-config for ", apiVersions),
    ];
  });
  return [...removals, ...locksIn(place, releases)];
}

/** A program that emulates an earlier minor has that minor's locks. */
function locksIn({ program, gates, emulates = Infinity }: Place, releases: readonly Release[]): Removal[] {
  if (program === "kubeadm") return [];
  const isRemoved = (gate: string): boolean => releases.some(({ removedGates }) => removedGates.includes(gate));
  return releases.flatMap(({ minor, lockedGates }) =>
    Object.entries(lockedGates)
      .filter(([gate, value]) => gates.get(gate) === !value && minor <= emulates && !isRemoved(gate))
      .map(([gate, value]) => ({
        id: "locked-feature-gate",
        setting: `feature gate ${gate}=${!value}`,
        reason: `locked to ${value} from 1.${minor}`,
      })),
  );
}

function draftsFor({ program, where }: Place, removals: readonly Removal[], { age }: Words): Draft[] {
  return [...new Set(removals.map(({ id }) => id))].map((id) => {
    const settings = [
      ...new Set(removals.filter((each) => each.id === id).map(({ setting, reason }) => `${setting} (${reason})`)),
    ];
    return {
      id,
      severity: "blocker",
      message: `${where} gives ${program} ${listOf(settings, 20)}, so the ${age} ${program} would not start.`,
      fix: `Remove that from ${where}.`,
      ifAccepted: `The run fails when the ${age} ${program} does not start, unless the setting has gone by then.`,
      stops: program,
    };
  });
}
