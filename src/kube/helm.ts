import { gunzipSync } from "node:zlib";
import type { Metadata } from "./types.js";
import { mapsAt, parseSecretDocuments, textAt } from "./yaml.js";

/** Helm stores each revision of a release as a Secret or a ConfigMap. Its values and manifests hold secrets. */

export const LIVE_REVISIONS = `labelSelector=${encodeURIComponent("owner=helm,status!=superseded")}`;
export const HELM_SECRETS = `fieldSelector=${encodeURIComponent("type=helm.sh/release.v1")}`;

const MOST_MIB = 64;
/** An upgrade runs the new chart's hooks, so the stored ones for installs and upgrades are never read again. */
const LATER_EVENTS = /delete|rollback|test/;

export interface Revision {
  namespace: string;
  release: string;
  number: number;
  status: string;
}

export interface ObjectName {
  apiVersion: string;
  kind: string;
  name: string;
}

export function revisionOf({ name, namespace = "", labels = {} }: Metadata): Revision | undefined {
  const [, release, number] = name.match(/^sh\.helm\.release\.v1\.(.+)\.v(\d+)$/) ?? [];
  return release ? { namespace, release, number: Number(number), status: labels.status ?? "unknown" } : undefined;
}

/** Of one release's revisions, the one that `helm upgrade` starts from, then the one that `helm uninstall` reads if it is another. */
export function revisionsInUse<R extends Revision>(revisions: readonly R[]): R[] {
  const newestFirst = [...revisions].sort((a, b) => b.number - a.number);
  const [last] = newestFirst;
  if (!last || last.status === "uninstalled") return [];
  return [...new Set([newestFirst.find(({ status }) => status === "deployed") ?? last, last])];
}

/** The libraries' own messages would quote the release. */
function decode(stored: string): unknown {
  const bytes = Buffer.from(stored, "base64");
  try {
    const isGzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return JSON.parse((isGzipped ? gunzipSync(bytes, { maxOutputLength: MOST_MIB * 2 ** 20 }) : bytes).toString());
  } catch (error) {
    throw new Error(error instanceof RangeError ? `it unpacks to over ${MOST_MIB} MiB` : "its record is damaged");
  }
}

/** Charts run to megabytes, so only the documents that mention one of these versions are parsed. */
function objectsIn(manifest: string, apiVersions: readonly string[]): ObjectName[] {
  return manifest
    .split(/^---(?=\s|$)/m)
    .filter((text) => apiVersions.some((apiVersion) => text.includes(apiVersion)))
    .flatMap((text) => parseSecretDocuments(text, "a document of its manifest"))
    .flatMap((document) => [document, ...mapsAt(document, "items")])
    .flatMap((object) => {
      const [apiVersion = "", kind = ""] = [textAt(object, "apiVersion"), textAt(object, "kind")];
      const name = textAt(object, "metadata", "name") ?? "(unnamed)";
      return apiVersions.includes(apiVersion) ? [{ apiVersion, kind, name }] : [];
    });
}

/** The names of a stored revision's objects that have one of these versions. Nothing else of it is returned or thrown. */
export function objectsOfRevision(
  stored: string,
  apiVersions: readonly string[],
): { manifest: ObjectName[]; hooks: ObjectName[] } {
  const release = decode(stored);
  const hooks = mapsAt(release, "hooks").filter(({ events }) => LATER_EVENTS.test(String(events)));
  const objectsOf = (owner: unknown): ObjectName[] => objectsIn(textAt(owner, "manifest") ?? "", apiVersions);
  return { manifest: objectsOf(release), hooks: hooks.flatMap(objectsOf) };
}
