import { RELEASE_DATA_FORMAT, type ReleaseData, releaseDataSchema } from "../../src/kube/releases/schema.js";
import { isPlainMap } from "../../src/util/collections.js";
import { minorOf, newest } from "../../src/util/version.js";
import { readApis } from "./apis.js";
import { readBundled } from "./bundled.js";
import { readContainerd } from "./containerd.js";
import type { Curated } from "./curated.js";
import type { Repository } from "./repository.js";
import { type Gates, readGates, readKubeadmGates, readSchedule } from "./website.js";

export type Upstream = Record<"website" | "api" | "containerd" | "minikube", Repository>;

/** The oldest minor that kuberoll upgrades to. */
const FIRST_MINOR = 24;

/** Lists add up and maps are merged. Of two plain values, the later counts. */
function merge(a: unknown, b: unknown): unknown {
  if (Array.isArray(a) && Array.isArray(b)) return [...new Set([...a, ...b])];
  if (!isPlainMap(a) || !isPlainMap(b)) return b ?? a;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, merge(a[key], b[key])]));
}

/** What the curated file says of a gate replaces what its page says. */
function correctedGates(website: Repository, curated: Curated): Gates {
  const { added, removed, locked } = readGates(website);
  for (const gate of curated.unlockedGates.flatMap(({ gates }) => gates)) locked.delete(gate);
  for (const { minor, removedGates, lockedGates, ...entry } of curated.minors) {
    for (const gate of entry.added?.gates ?? []) added.set(gate, minor);
    for (const gate of removedGates) removed.set(gate, minor);
    for (const [gate, value] of Object.entries(lockedGates)) locked.set(gate, { minor, value });
  }
  return { added, removed, locked };
}

export function generate({ website, api, containerd, minikube }: Upstream, curated: Curated): ReleaseData {
  const schedule = readSchedule(website);
  const released = curated.minors.filter(({ releaseDate }) => releaseDate).map(({ minor }) => minor);
  const last = Math.max(...schedule.keys(), ...released);
  const early = curated.minors.find(({ minor }) => minor > last);
  if (early) throw new Error(`1.${early.minor} is curated, but has no releaseDate there or in upstream's schedule`);
  const numbers = Array.from({ length: last - FIRST_MINOR + 1 }, (_, at) => FIRST_MINOR + at);

  const gates = correctedGates(website, curated);
  const kubeadmGates = readKubeadmGates(website);
  const apis = readApis(api, numbers);
  const containerdListed = readContainerd(containerd);
  const bundled = readBundled(minikube, [FIRST_MINOR - 1, ...numbers]);
  const minors = numbers.map((minor) => {
    const own = curated.minors.filter((entry) => entry.minor === minor);
    const inThisMinor = (minors: Map<string, number>): string[] =>
      [...minors.keys()].filter((gate) => minors.get(gate) === minor);
    const locks = [...gates.locked].filter(([, lock]) => lock.minor === minor);
    const patches = [schedule.get(minor), ...own].map((each) => each?.newestPatch);
    const recorded = bundled.map((range) => range.last).filter((each) => minorOf(each) === minor && !/-/.test(each));
    const generated = {
      minor,
      ...schedule.get(minor),
      ...apis.get(minor),
      added: { ...apis.get(minor)?.added, gates: inThisMinor(gates.added) },
      newestPatch: newest([...patches, ...recorded]),
      provisional: schedule.has(minor) ? undefined : true,
      removedGates: inThisMinor(gates.removed),
      lockedGates: Object.fromEntries(locks.map(([gate, { value }]) => [gate, value])),
      removedKubeadmGates: inThisMinor(kubeadmGates),
      containerdListed: containerdListed.get(minor),
    };
    return [...own, generated].reduce(merge, {});
  });
  const [asOf] = website.lines("log", "--max-count=1", "--format=%cs", "HEAD");
  return releaseDataSchema.parse({ ...curated, format: RELEASE_DATA_FORMAT, asOf, minors, bundled });
}

/** Sorted and without what is empty, so that a diff shows only what upstream changed. */
function tidy(value: unknown): unknown {
  if (Array.isArray(value)) return value.every((each) => typeof each === "string") ? value.toSorted() : value.map(tidy);
  if (!isPlainMap(value)) return value;
  const isEmpty = (each: unknown): boolean => typeof each === "object" && Object.keys(each ?? {}).length === 0;
  const fields = Object.entries(value).map(([key, each]) => [key, tidy(each)]);
  return Object.fromEntries(fields.filter(([, each]) => !isEmpty(each)));
}

export function serialize(data: ReleaseData): string {
  return `${JSON.stringify({ ...data, minors: tidy(data.minors) }, null, 2)}\n`;
}
