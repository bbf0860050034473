import { ApiError, ApiReader } from "../kube/client.js";
import { flagValue } from "../kube/flags.js";
import { keyOf } from "../kube/objects.js";
import { resourceOf } from "../kube/releases/lookup.js";
import type { KubeObject, Metadata, ReadableApi } from "../kube/types.js";
import { minorOf, newest } from "../util/version.js";
import { apiServerCommand } from "./components.js";
import { controlPlanesOf } from "./members.js";
import type { Survey } from "./types.js";
/** The objects of one kind that an older API server would not serve. */
export interface NewerObjects {
  kind: string;
  /** As `deviceclasses.resource.k8s.io`. */
  resource: string;
  /** With `namespace/` where they have one. */
  names: string[];
}

/** The API server makes these for Services by itself, and an older one keeps its own record of their addresses. */
function isApiServersOwn(kind: string, { name, labels }: Metadata): boolean {
  if (kind === "ServiceCIDR") return name === "kubernetes";
  return kind === "IPAddress" && labels?.["ipaddress.kubernetes.io/managed-by"] === "ipallocator.k8s.io";
}

/** Whether every API server's `--runtime-config` turns that beta on. */
function isTurnedOn(survey: Survey, apiVersion: string): boolean {
  return controlPlanesOf(survey).every(({ facts }) => {
    const command = apiServerCommand(facts?.node);
    const items = command.flatMap((_, at) => flagValue(command.slice(at, at + 2), "runtime-config")?.split(",") ?? []);
    const setting = (key: string): string | undefined => items.findLast((item) => item.split("=")[0] === key);
    const decisive = setting(apiVersion) ?? setting("api/beta") ?? setting("api/all");
    return decisive !== undefined && !decisive.endsWith("=false");
  });
}

async function namesOf(api: ApiReader, apiVersion: string, kind: string): Promise<string[]> {
  const path = `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}/${resourceOf(kind)}`;
  const keep = ({ metadata: { name, namespace, labels } }: KubeObject): KubeObject => ({
    metadata: { name, namespace, labels },
  });
  try {
    const { items } = await api.list(path, keep, { metadataOnly: true });
    return items.filter(({ metadata }) => !isApiServersOwn(kind, metadata)).map(keyOf);
  } catch (error) {
    // Reviews are only ever posted.
    if (error instanceof ApiError && error.status === 405) return [];
    throw error;
  }
}

/** Lists the kinds that came after `target`'s minor, through those of the API servers that are newer than that. */
export async function readNewerObjects(
  survey: Survey,
  target: string,
  servers: readonly { host: ReadableApi; version?: string }[],
): Promise<NewerObjects[]> {
  const newer = servers.filter(({ version = target }) => minorOf(version) > minorOf(target));
  const api = new ApiReader(newer.map(({ host }) => host));
  const foremost = minorOf(newest(newer.map(({ version }) => version)) ?? target);
  const kinds = survey.releases.minors
    .filter(({ minor }) => minor > minorOf(target) && minor <= foremost)
    .flatMap(({ added }) => added?.kinds ?? [])
    .filter(({ earlierBetas }) => !earlierBetas.some((beta) => isTurnedOn(survey, beta)));
  const found = new Map<string, NewerObjects>();
  for (const { apiVersion, kind } of kinds) {
    const resource = [resourceOf(kind), ...apiVersion.split("/").slice(0, -1)].join(".");
    const names = found.has(resource) ? [] : await namesOf(api, apiVersion, kind);
    if (names.length > 0) found.set(resource, { kind, resource, names });
  }
  return [...found.values()];
}
