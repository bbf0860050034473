import { ApiDownError, ApiError, type ApiReader } from "../kube/client.js";
import {
  HELM_SECRETS,
  LIVE_REVISIONS,
  type ObjectName,
  objectsOfRevision,
  revisionOf,
  revisionsInUse,
} from "../kube/helm.js";
import { Collection, objectPath } from "../kube/paths.js";
import { resourceOf } from "../kube/releases/lookup.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import type { KubeObject, Metadata } from "../kube/types.js";
import { textAt } from "../kube/yaml.js";
import { groupBy, mapLimited } from "../util/collections.js";
import { messageOf } from "../util/errors.js";
import { attempt, type Reading } from "../util/reading.js";
import { minorOf, newest, oldest } from "../util/version.js";
import type { ReadOnlySite } from "./contact.js";
import { findApi } from "./find-api.js";
import { controlPlanesOf } from "./members.js";
import { reachedControlPlanes } from "./survey.js";
import type { AppliedObject, HelmRevision, RemovedObject, StoredApis, Survey } from "./types.js";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const RELEASES_AT_ONCE = 8;
/** A beta is deprecated for this many minors before it goes. */
const DEPRECATED_MINORS = 3;

type Removal = Omit<RemovedObject, "name">;

function removalsIn({ minors }: ReleaseData): Removal[] {
  return minors.flatMap(({ minor, removedApis }) =>
    Object.entries(removedApis).flatMap(([apiVersion, kinds]) => kinds.map((kind) => ({ apiVersion, kind, minor }))),
  );
}

function groupOf(apiVersion: string): string {
  return apiVersion.split("/")[0] ?? "";
}

function removed(objects: readonly ObjectName[], removals: readonly Removal[]): RemovedObject[] {
  return objects.flatMap(({ apiVersion, kind, name }) =>
    removals.filter((it) => it.apiVersion === apiVersion && it.kind === kind).map((removal) => ({ ...removal, name })),
  );
}

async function listMetadata(api: ApiReader, path: string, keep: (metadata: Metadata) => Metadata): Promise<Metadata[]> {
  const { items } = await api.list(path, ({ metadata }): KubeObject => ({ metadata: keep(metadata) }), {
    metadataOnly: true,
  });
  return items.map(({ metadata }) => metadata);
}

async function readHelm(
  api: ApiReader,
  storage: HelmRevision["storage"],
  removals: readonly Removal[],
): Promise<HelmRevision[]> {
  const isSecret = storage === "secret";
  const collection = isSecret ? Collection.secrets : Collection.configMaps;
  const query = isSecret ? `${LIVE_REVISIONS}&${HELM_SECRETS}` : LIVE_REVISIONS;
  const listed = await listMetadata(api, `${collection}?${query}`, ({ name, namespace, labels }) => ({
    name,
    namespace,
    labels,
  }));
  const revisions = listed.flatMap((metadata) => {
    const revision = revisionOf(metadata);
    return revision ? [{ ...revision, path: objectPath(collection, metadata) }] : [];
  });
  const wanted = [...groupBy(revisions, ({ namespace, release }) => `${namespace}/${release}`).values()].flatMap(
    (all) => revisionsInUse(all).map((revision, at) => ({ ...revision, storage, startsUpgrade: at === 0 })),
  );
  const apiVersions = [...new Set(removals.map(({ apiVersion }) => apiVersion))];
  const read = await mapLimited(wanted, RELEASES_AT_ONCE, async ({ path, ...revision }): Promise<HelmRevision[]> => {
    try {
      const record = await api.find(path);
      if (record === undefined) return [];
      const data = textAt(record, "data", "release") ?? "";
      const found = objectsOfRevision(isSecret ? Buffer.from(data, "base64").toString() : data, apiVersions);
      const [manifest, hooks] = [removed(found.manifest, removals), removed(found.hooks, removals)];
      return manifest.length + hooks.length > 0 ? [{ ...revision, manifest, hooks }] : [];
    } catch (error) {
      if (error instanceof ApiDownError) throw error;
      return [{ ...revision, manifest: [], hooks: [], error: messageOf(error) }];
    }
  });
  return read.flat();
}

/** The annotation is a whole manifest, of which only this is kept. */
function appliedVersion({ annotations }: Metadata): string {
  try {
    return textAt(JSON.parse(annotations?.[LAST_APPLIED] ?? "{}"), "apiVersion") ?? "";
  } catch {
    return "";
  }
}

/** Of one kind, through the first of these versions that has any. */
async function readApplied(
  api: ApiReader,
  through: readonly string[],
  kind: string,
  removals: readonly Removal[],
): Promise<AppliedObject[]> {
  for (const servedAs of through) {
    const listed = await listMetadata(api, `/apis/${servedAs}/${resourceOf(kind)}`, (metadata) => {
      const { name, namespace } = metadata;
      return { name, namespace, annotations: { apiVersion: appliedVersion(metadata) } };
    }).catch((error: unknown) => {
      // Reviews are only ever posted.
      if (error instanceof ApiError && error.status === 405) return [];
      throw error;
    });
    if (listed.length === 0) continue;
    return listed.flatMap(({ name, namespace, annotations }) =>
      removed([{ apiVersion: annotations?.apiVersion ?? "", kind, name }], removals).map((object) => ({
        ...object,
        namespace,
        servedAs,
      })),
    );
  }
  return [];
}

/** Looks in Helm's releases and kubectl's annotations for the APIs that go on the way to `target`, if any do. */
export async function readStoredApis(
  site: ReadOnlySite,
  survey: Survey,
  target: string | undefined,
): Promise<StoredApis | undefined> {
  const running = controlPlanesOf(survey).map(({ components }) => components["kube-apiserver"]);
  const [from, newestRunning] = [oldest(running), newest(running)];
  if (!survey.cluster.value || !target || !from || !newestRunning) return undefined;
  const known = removalsIn(survey.releases);
  const removals = known.filter(({ minor }) => minor > minorOf(from) && minor <= minorOf(target));
  if (removals.length === 0) return undefined;

  const finding = findApi(reachedControlPlanes(site, survey), site.clock);
  const readEach = <T, R>(
    items: readonly T[],
    read: (api: ApiReader, item: T) => Promise<R[]>,
  ): Promise<Reading<R[]>> =>
    attempt(async () => {
      const api = await finding;
      return (await Promise.all(items.map((item) => read(api, item)))).flat();
    });
  const kindOf = ({ apiVersion, kind }: Removal): string => `${groupOf(apiVersion)}/${kind}`;
  const kinds = new Map(removals.map((removal) => [kindOf(removal), removal]));
  // A request through a deprecated version goes on the API server's record, which would then block the next plan.
  const undeprecated = known.filter(({ minor }) => minor - DEPRECATED_MINORS > minorOf(newestRunning));
  const [helm, applied] = await Promise.all([
    readEach(["secret", "configmap"] as const, (api, storage) => readHelm(api, storage, removals)),
    readEach([...kinds], (api, [key, { apiVersion, kind }]) => {
      const betas = undeprecated.filter((it) => kindOf(it) === key).map((it) => it.apiVersion);
      return readApplied(api, [`${groupOf(apiVersion)}/v1`, ...betas.reverse()], kind, removals);
    }),
  ]);
  return { minors: [...new Set(removals.map(({ minor }) => minor))], helm, applied };
}
