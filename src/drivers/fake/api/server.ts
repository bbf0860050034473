import { isMirror, isTestPod, keyOf } from "../../../kube/objects.js";
import { applyMerge } from "../../../kube/patches.js";
import { NODE_LEASE_NAMESPACE } from "../../../kube/paths.js";
import type { ApiRequest, ApiResponse, KubeObject, Pod } from "../../../kube/types.js";
import { isPlainMap } from "../../../util/collections.js";
import { minorOf } from "../../../util/version.js";
import { componentOf, servesApi } from "../cluster/control-plane.js";
import { nodeLease } from "../cluster/nodes.js";
import { isPause, startSoon, terminate } from "../cluster/pods.js";
import { mirrorChanged } from "../machine/mirrors.js";
import { versionIn } from "../machine/static-pods.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { listApplied } from "./applied.js";
import { brokenPrecondition, type DeleteOptions, evict } from "./eviction.js";
import { failure } from "./replies.js";
import { filterOf, type Route, routeOf } from "./routes.js";

const MOST_OPEN_LISTS = 50;
const MOST_EVENTS = 5000;
export const NOT_SERVED = failure(404, "the server could not find the requested resource");

type Document = KubeObject & { spec?: unknown; status?: unknown };

/** The API, but for watches. */
export class ApiServer {
  /** Lists that are being read in pages, each as it stood at its first page. */
  private readonly openLists = new Map<string, { items: KubeObject[]; resourceVersion: string }>();
  private listCount = 0;

  constructor(private readonly model: Model) {}

  expireLists(): void {
    this.openLists.clear();
  }

  /** As the API server on that host answers. */
  serve(machine: Machine, request: ApiRequest): ApiResponse {
    const { model } = this;
    const [path] = request.path.split("?");
    const isServing = servesApi(model, machine);
    const version = versionIn(componentOf(machine, "kube-apiserver")?.content ?? "") ?? "";
    if (path === "/version")
      return { status: 200, body: { major: "1", minor: `${minorOf(version)}`, gitVersion: `v${version}` } };
    if (path === "/readyz" || path === "/livez" || path === "/healthz") {
      return isServing ? { status: 200, body: "ok" } : { status: 500, body: "[-]etcd failed: reason withheld" };
    }
    if (path === "/metrics") return { status: 200, body: metrics(model) };
    if (!isServing) return failure(503, "etcdserver: request timed out");
    if (request.method !== "GET" && model.state.etcdAlarms.includes("NOSPACE")) {
      return failure(500, "etcdserver: mvcc: database space exceeded");
    }
    return this.handle(request);
  }

  handle({ method, path, body: sent }: ApiRequest): ApiResponse {
    const { model } = this;
    const route = routeOf(model, path);
    if (!route) return (method === "GET" && listApplied(model, path)) || NOT_SERVED;
    // As on the wire: the sender keeps no hold on what is stored.
    const body: unknown = sent === undefined ? {} : JSON.parse(JSON.stringify(sent));
    if (!isPlainMap(body)) return failure(400, "the body must be an object");
    if (!route.name) {
      if (method === "GET") return this.list(route);
      return method === "POST" ? this.create(route, body) : failure(405, `${method} is not allowed on a collection`);
    }
    const leaseHolder = isNodeLeases(route) ? model.machineOf(route.name) : undefined;
    const object = leaseHolder ? nodeLease(model, leaseHolder) : model.store.table(route.kind).get(route.key);
    if (!object) return failure(404, `${route.resource} "${route.name}" not found`);
    if (route.kind === "pods" && route.subresource === "eviction" && method === "POST") {
      const options = (body.deleteOptions ?? {}) as DeleteOptions;
      return evict(model, object as Pod, options, route.query.has("dryRun") || Boolean(options.dryRun?.length));
    }
    if (route.subresource) return NOT_SERVED;
    if (method === "GET") return { status: 200, body: object };
    if (method === "DELETE") return this.remove(route, object, body);
    if (method === "POST") return failure(405, "POST is not allowed on an object");
    return this.replace(route, object, (method === "PUT" ? body : applyMerge(object, body)) as Partial<Document>);
  }

  private list(route: Route): ApiResponse {
    const [token, offset = "0"] = route.query.get("continue")?.split(":") ?? [];
    const id = token ?? String(++this.listCount);
    const list = token
      ? this.openLists.get(token)
      : { items: this.select(route), resourceVersion: `${this.model.store.version}` };
    if (!list) return failure(410, "The provided continue parameter is too old to display a consistent list result.");
    const end = Number(offset) + (Number(route.query.get("limit")) || Infinity);
    const hasMore = end < list.items.length;
    if (hasMore) this.openLists.set(id, list);
    else this.openLists.delete(id);
    const [oldest = ""] = this.openLists.keys();
    if (this.openLists.size > MOST_OPEN_LISTS) this.openLists.delete(oldest);
    const metadata = { resourceVersion: list.resourceVersion, continue: hasMore ? `${id}:${end}` : undefined };
    return { status: 200, body: { kind: "List", metadata, items: list.items.slice(Number(offset), end) } };
  }

  private select(route: Route): KubeObject[] {
    const entries = this.candidates(route)
      .filter(filterOf(route))
      .map((object) => ({ key: keyOf(object), object }));
    return entries.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ object }) => object);
  }

  private candidates(route: Route): KubeObject[] {
    const { model } = this;
    if (isNodeLeases(route)) {
      return Object.values(model.state.machines).flatMap((it) => (it.role === "none" ? [] : nodeLease(model, it)));
    }
    const nodeName = route.query.get("fieldSelector")?.match(/(?:^|,)spec\.nodeName==?([^,]+)/)?.[1];
    if (route.kind === "pods" && nodeName) return model.index.podsOn(nodeName);
    if (route.kind === "pods" && route.namespace) return model.index.podsMatching(route.namespace, {});
    return model.store.table(route.kind).all();
  }

  private create({ kind, resource, namespace, query }: Route, body: Record<string, unknown>): ApiResponse {
    const { model } = this;
    const given = isPlainMap(body.metadata) ? body.metadata : {};
    const name = given.name ?? (given.generateName && `${given.generateName}${model.uniqueId()}`);
    if (typeof name !== "string") return failure(422, "metadata.name: Required value");
    if (!["events", "configMaps", "secrets"].includes(kind) && !isPlainMap(body.spec))
      return failure(422, "spec: Required value");
    const status = kind === "pods" ? { phase: "Pending" } : body.status;
    const object = { ...body, metadata: { ...given, name, namespace }, status };
    const table = model.store.table(kind);
    if (table.get(keyOf(object)))
      return failure(409, `${resource} "${name}" already exists`, { reason: "AlreadyExists" });
    if (kind === "events" && table.items.size >= MOST_EVENTS) {
      const [oldest = ""] = table.items.keys();
      table.remove(oldest);
    }
    if (query.has("dryRun")) return { status: 201, body: object };
    const stored = table.put(object);
    if (kind === "pods" && (stored as Pod).spec.nodeName) startSoon(model, stored as Pod);
    return { status: 201, body: stored };
  }

  private replace({ kind, resource, query }: Route, old: Document, sent: Partial<Document>): ApiResponse {
    const { name, namespace, uid, resourceVersion, generation } = old.metadata;
    if (
      (sent.metadata?.resourceVersion ?? resourceVersion) !== resourceVersion ||
      (sent.metadata?.uid ?? uid) !== uid
    ) {
      return failure(409, `Operation cannot be fulfilled on ${resource} "${name}": the object has been modified`);
    }
    if (old.spec && !sent.spec) return failure(422, "spec: Required value");
    const isSameSpec = JSON.stringify(sent.spec) === JSON.stringify(old.spec);
    const metadata = { ...sent.metadata, name, namespace, generation: generation && generation + (isSameSpec ? 0 : 1) };
    const object = { ...old, ...sent, metadata, spec: isSameSpec ? old.spec : sent.spec, status: old.status };
    if (JSON.stringify(object) === JSON.stringify(old)) return { status: 200, body: old };
    if (query.has("dryRun")) return { status: 200, body: object };
    if (kind === "pods" && isMirror(old as Pod)) mirrorChanged(this.model, old as Pod);
    return { status: 200, body: this.model.store.table(kind).put(object) };
  }

  private remove({ kind, key, query }: Route, object: KubeObject, options: DeleteOptions): ApiResponse {
    const { model } = this;
    if (query.has("dryRun")) return { status: 200, body: object };
    if (kind !== "pods") {
      model.store.table(kind).remove(key);
      return { status: 200, body: object };
    }
    const pod = object as Pod;
    const conflict = brokenPrecondition(pod, options);
    if (conflict) return conflict;
    if (isMirror(pod)) {
      // The kubelet writes it again, and leaves the container alone.
      model.tables.pods.remove(key);
      const machine = model.machineOf(pod.spec.nodeName);
      if (machine) model.once(1000, "publish-mirrors", machine.name);
    } else {
      if (!isPause(pod) && !isTestPod(pod)) model.recordHarm("pod-deleted", key);
      terminate(
        model,
        pod,
        query.has("gracePeriodSeconds") ? Number(query.get("gracePeriodSeconds")) : options.gracePeriodSeconds,
      );
    }
    return { status: 200, body: object };
  }
}

function isNodeLeases({ kind, namespace }: Route): boolean {
  return kind === "leases" && namespace === NODE_LEASE_NAMESPACE;
}

function metrics(model: Model): string {
  const samples = model.state.deprecatedApis.map(
    ({ group, version, resource, removedIn }) =>
      `apiserver_requested_deprecated_apis{group="${group}",removed_release="${removedIn}",resource="${resource}",subresource="",version="${version}"} 1\n`,
  );
  return `# TYPE apiserver_requested_deprecated_apis gauge\n${samples.join("")}process_start_time_seconds ${model.state.startTime / 1000}\n`;
}
