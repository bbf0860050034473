import type { Finding } from "../checks/types.js";
import type { Site } from "../host/backend.js";
import type { Host, ReleaseOffer } from "../host/types.js";
import { endsSoon, newestKnownMinor, releaseOf, type Support, supportOf } from "../kube/releases/lookup.js";
import { basisOf, blockersOf, type Prepared } from "../plan/prepare.js";
import type { PlanRequest } from "../plan/request.js";
import { controlPlanesOf } from "../survey/members.js";
import { readStoredApis } from "../survey/read-stored-apis.js";
import { ReleaseFinder } from "../survey/read-target.js";
import { type RunningVersion, runningVersions, versionsOn } from "../survey/running-versions.js";
import { type RunStatus, runStatusOf } from "../survey/status.js";
import { surveyCluster } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { getOrSet } from "../util/collections.js";
import { dayOf } from "../util/duration.js";
import { BlockedError, KuberollError, messageOf } from "../util/errors.js";
import { maskingErrors, maskSecrets } from "../util/mask.js";
import type { Reading } from "../util/reading.js";
import { isOlder, minorOf, newest, oldest } from "../util/version.js";
import { loadPlaybook } from "./load-playbook.js";
import { preparePlan } from "./plan.js";
import { refuseBadInventory } from "./status.js";

const VERSIONS_FORMAT = 1;

export interface TargetVersion extends Support {
  /** Of a minor that is not on offer, its newest patch on record, or else just `1.38`. */
  version: string;
  path: string[];
  /** The hosts can get every version on the path. */
  available: boolean;
  /** Why there is no plan for it, or why its packages could not be looked up. */
  problem?: string;
  /** The release data has its minor. */
  known: boolean;
  /** Those of its plan. */
  blockers: Finding[];
}

/** Plain data with no secrets: what `versions --json` prints. */
export interface Versions extends RunStatus {
  format: typeof VERSIONS_FORMAT;
  takenAt: string;
  releaseDataAsOf: string;
  current: Support & {
    /** The oldest API server's. */
    version: string;
    /** Those that the hosts' repository offers. */
    newerPatches: string[];
    /** By the release data. */
    newestPatch?: string;
    /** Why `newerPatches` could not be looked up. */
    problem?: string;
    running: RunningVersion[];
  };
  targets: TargetVersion[];
  /** The target to plan next. */
  suggested?: string;
}

type Offers = Map<number, Reading<ReleaseOffer>>;

/** The plans for several targets ask the hosts much the same, and each question is put once. */
function remembering(site: Site): Site {
  const answers = new Map<string, unknown>();
  const host = (name: string): Host =>
    new Proxy(site.host(name), {
      get(real, key) {
        const method: unknown = Reflect.get(real, key);
        if (typeof method !== "function") return method;
        return (...args: unknown[]) =>
          getOrSet(answers, JSON.stringify([name, key, args]), () => method.apply(real, args));
      },
    });
  return { ...site, host };
}

/** Every minor from `first` that the release data knows, and those after it for as long as they are on offer. */
async function readOffers(
  find: (series: string) => Promise<ReleaseOffer>,
  first: number,
  lastKnown: number,
): Promise<Offers> {
  const offers: Offers = new Map();
  const read = (minor: number): Promise<Reading<ReleaseOffer>> =>
    find(`1.${minor}`).then(
      (value) => ({ value }),
      (error: unknown) => {
        const reason = error instanceof KuberollError ? error.details.slice(-1) : [];
        return { error: [messageOf(error), ...reason].join(": ") };
      },
    );
  let minors = Array.from({ length: lastKnown + 2 - first }, (_, at) => first + at);
  while (minors.length > 0) {
    const found = await Promise.all(minors.map(async (minor) => [minor, await read(minor)] as const));
    for (const [minor, reading] of found) if (minor <= lastKnown || patchIn(reading)) offers.set(minor, reading);
    minors = minors.slice(-1).flatMap((last) => (offers.has(last) ? last + 1 : []));
  }
  return offers;
}

function patchIn(offer: Reading<ReleaseOffer> | undefined): string | undefined {
  return newest(offer?.value?.versions ?? []);
}

function targetAt(
  { releases, takenAt }: Survey,
  version: string,
): Pick<TargetVersion, "version" | "known" | keyof Support> {
  return { version, ...supportOf(releases, version, takenAt), known: minorOf(version) <= newestKnownMinor(releases) };
}

function plannedTarget({ plan, survey, target }: Prepared, wanted: string): TargetVersion {
  const packages = [...(target?.packages.values() ?? [])].flatMap((byVersion) => [...byVersion.values()]);
  const images = Object.values(target?.images.value ?? {});
  return {
    ...targetAt(survey, plan.path.at(-1) ?? wanted),
    path: plan.path,
    available: packages.every(({ value }) => value?.offered) && !images.includes("missing"),
    problem: packages.find(({ error }) => error)?.error,
    blockers: blockersOf(plan),
  };
}

/** The nearest that will be supported for a while, or failing that as far as nothing blocks. */
function suggest(targets: readonly TargetVersion[], now: number): string | undefined {
  const available = targets.filter((target) => target.available);
  const clear = available.filter(({ blockers }) => blockers.length === 0);
  return (clear.find((target) => target.supported && !endsSoon(target, now)) ?? clear.at(-1) ?? available[0])?.version;
}

async function readVersions(real: Site, request: PlanRequest): Promise<Versions> {
  const site = remembering(real);
  const found = await surveyCluster(real, { limit: request.limit });
  const { releases, takenAt, members } = found;
  const controlPlanes = controlPlanesOf(found);
  const involved = [...controlPlanes, ...members.filter(({ selected }) => selected)].flatMap(versionsOn);
  const [hindmost, foremost] = [oldest(involved), newest(involved)];
  const { scope, isHopeless } = basisOf({ ...request, to: foremost ?? "1.0" }, site.inventory, found);
  const asker = members.find(({ facts }) => facts);
  if (isHopeless || !asker || !hindmost || !foremost) {
    refuseBadInventory(found);
    throw new BlockedError("The cluster's version could not be read", { fix: "See `kuberoll status`." });
  }
  const version = oldest(controlPlanes.map(({ components }) => components["kube-apiserver"])) ?? foremost;

  const finder = new ReleaseFinder(site, scope.settingsOfMember);
  const here = minorOf(foremost);
  const first = Math.min(minorOf(hindmost) + 1, minorOf(version));
  const offers = await readOffers(
    (series) => finder.find(asker, series),
    first,
    Math.max(newestKnownMinor(releases), here),
  );
  const survey = { ...found, storedApis: await readStoredApis(real, found, newest([...offers.values()].map(patchIn))) };

  const stopAt = (minor: number): string =>
    minor === here
      ? foremost
      : (patchIn(offers.get(minor)) ?? releaseOf(releases, `1.${minor}`)?.newestPatch ?? `1.${minor}`);
  async function targetFor(to: string): Promise<TargetVersion> {
    const stops = [...offers.keys()].filter((minor) => minor > minorOf(hindmost ?? to) && minor <= minorOf(to));
    const gap = stops.find((minor) => minor !== here && !patchIn(offers.get(minor)));
    if (gap === undefined) return plannedTarget(await preparePlan(site, { ...request, to }, survey), to);
    const { value, error } = offers.get(gap) ?? {};
    const path = stops.map(stopAt);
    const problem = error ?? `${value?.source} does not offer 1.${gap}`;
    return { ...targetAt(found, path.at(-1) ?? to), path, available: false, problem, blockers: [] };
  }

  // The data may describe a minor before it is out.
  const isOut = (minor: number): boolean =>
    patchIn(offers.get(minor)) !== undefined ||
    (releaseOf(releases, `1.${minor}`)?.releaseDate ?? "") <= dayOf(takenAt);
  const patch = patchIn(offers.get(here));
  const targets = await Promise.all(
    [
      ...(hindmost === foremost ? [] : [foremost]),
      ...(patch && isOlder(foremost, patch) ? [patch] : []),
      ...[...offers.keys()].filter((minor) => minor > here && isOut(minor)).map((minor) => `1.${minor}`),
    ].map(targetFor),
  );
  const own = offers.get(minorOf(version));
  return {
    format: VERSIONS_FORMAT,
    takenAt: new Date(takenAt).toISOString(),
    releaseDataAsOf: releases.asOf,
    current: {
      version,
      ...supportOf(releases, version, takenAt),
      newerPatches: own?.value?.versions.filter((offered) => isOlder(version, offered)) ?? [],
      newestPatch: releaseOf(releases, version)?.newestPatch,
      problem: own?.error,
      running: runningVersions(found),
    },
    targets,
    suggested: suggest(targets, takenAt),
    ...runStatusOf(found, takenAt),
  };
}

/** Where the cluster is and where it can go: one survey, and a plan on it for each target. Changes nothing. */
export function listVersions(site: Site, request: Partial<Omit<PlanRequest, "to" | "path">> = {}): Promise<Versions> {
  return maskingErrors(site.inventory, async () => {
    const versions = await readVersions(site, { ...request, playbook: request.playbook ?? loadPlaybook("upgrade") });
    return maskSecrets(versions, site.inventory.secrets());
  });
}
