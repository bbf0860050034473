import { dirname } from "node:path/posix";
import type { Release } from "../../src/kube/releases/schema.js";
import { groupBy } from "../../src/util/collections.js";
import { newest } from "../../src/util/version.js";
import type { Repository } from "./repository.js";

/** The kinds that are served, by each `apiVersion` that is registered. */
type Served = Map<string, string[]>;

const SOURCES = /^\w+\/v\d\w*\/(register|types\w*|zz_generated\.prerelease-lifecycle)\.go$/;
const KIND = /^\/\/ \+genclient\n((?:\/\/.*\n|\n)*)type (\w+) struct/gm;
const REMOVAL = /\(in \*(\w+)\) APILifecycleRemoved\(\).*\n\s*return 1, (\d+)/g;

/** Each minor is read at its own tag, since upstream sometimes postpones a removal. */
function servedBy(api: Repository, minor: number): Served {
  const version = newest(api.lines("tag", "--list", `v0.${minor}.0*`).map((tag) => tag.slice(1)));
  if (!version) throw api.lacks(`a tag v0.${minor}.0`);
  const served: Served = new Map();
  for (const [folder, files] of groupBy([...api.files(SOURCES, `v${version}`)], ([path]) => dirname(path))) {
    const source = files.map(([, text]) => text).join("\n");
    const group = source.match(/\bGroupName = "(.*)"/)?.[1];
    if (group === undefined) throw api.lacks(`a GroupName in ${folder} at v${version}`);
    const gone = [...source.matchAll(REMOVAL)].flatMap(([, kind, at]) => (Number(at) <= minor ? [kind] : []));
    const kinds = [...source.matchAll(KIND)].flatMap(([, tags = "", kind = ""]) =>
      tags.includes("+genclient:noVerbs") || gone.includes(kind) ? [] : [kind],
    );
    served.set(folder.replace(/^\w+\//, group && `${group}/`), kinds);
  }
  return served;
}

type Added = Pick<NonNullable<Release["added"]>, "apiVersions" | "kinds">;

/** From 1.24 a kind's betas are off unless turned on, but for the kinds that had one by then. */
const LAST_WITH_BETAS_ON = 23;

function versionsOf(served: Served, apiVersion: string, kind: string): string[] {
  const isSameGroup = (other: string): boolean => dirname(other) === dirname(apiVersion);
  return [...served].flatMap(([other, kinds]) => (isSameGroup(other) && kinds.includes(kind) ? other : []));
}

/** A new version of a kind that was served anyway is left out: it is not stored in until the minor after. */
function addedSince(before: Served, served: Served, withBetasOn: Served): Added {
  const isBeta = (apiVersion: string): boolean => /beta\d+$/.test(apiVersion);
  const kinds = [...served].flatMap(([apiVersion, names]) =>
    names.flatMap((kind) => {
      const earlier = versionsOf(before, apiVersion, kind);
      const wasOn = (it: string): boolean =>
        /(^|\/)v\d+$/.test(it) || (isBeta(it) && versionsOf(withBetasOn, apiVersion, kind).some(isBeta));
      const isNews = !earlier.includes(apiVersion) && !earlier.some(wasOn);
      return isNews ? [{ apiVersion, kind, earlierBetas: earlier.filter(isBeta) }] : [];
    }),
  );
  return { apiVersions: [...served.keys()].filter((apiVersion) => !before.has(apiVersion)), kinds };
}

/** For each of these consecutive minors. */
export function readApis(
  api: Repository,
  minors: readonly number[],
): Map<number, Pick<Release, "removedApis" | "droppedApiVersions"> & { added: Added }> {
  const withBetasOn = servedBy(api, LAST_WITH_BETAS_ON);
  let before: Served | undefined;
  return new Map(
    minors.map((minor) => {
      const earlier = [...(before ?? servedBy(api, minor - 1))];
      const served = servedBy(api, minor);
      before = served;
      const removed = earlier.map(([apiVersion, kinds]) => [
        apiVersion,
        kinds.filter((kind) => !served.get(apiVersion)?.includes(kind)),
      ]);
      const droppedApiVersions = earlier.flatMap(([apiVersion]) => (served.has(apiVersion) ? [] : [apiVersion]));
      return [
        minor,
        {
          removedApis: Object.fromEntries(removed),
          droppedApiVersions,
          added: addedSince(new Map(earlier), served, withBetasOn),
        },
      ];
    }),
  );
}
