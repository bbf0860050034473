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

/** For each of these consecutive minors. */
export function readApis(
  api: Repository,
  minors: readonly number[],
): Map<number, Pick<Release, "removedApis" | "droppedApiVersions">> {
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
      return [minor, { removedApis: Object.fromEntries(removed), droppedApiVersions }];
    }),
  );
}
