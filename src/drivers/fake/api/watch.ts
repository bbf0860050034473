import type { KubeObject, WatchEvent } from "../../../kube/types.js";
import type { Model } from "../model.js";
import { failure } from "./replies.js";
import { filterOf, routeOf } from "./routes.js";
import { NOT_SERVED } from "./server.js";
import type { Change } from "./store.js";

export function expiredEvent(): WatchEvent {
  return { type: "ERROR", object: failure(410, "too old resource version").body };
}

/** Sends what has happened since the path's resourceVersion, then each change, until the returned function is called. */
export function subscribe(model: Model, path: string, send: (event: WatchEvent) => void): () => void {
  const route = routeOf(model, path);
  if (!route) {
    send({ type: "ERROR", object: NOT_SERVED.body });
    return () => {};
  }
  const table = model.store.table(route.kind);
  const matches = filterOf(route);
  const listener = ({ version, before, after }: Change<KubeObject>): void => {
    const wasSeen = before !== undefined && matches(before);
    if (after && matches(after)) send({ type: wasSeen ? "MODIFIED" : "ADDED", object: after });
    else if (wasSeen) {
      send({
        type: "DELETED",
        object: { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } },
      });
    }
  };
  const since = Number(route.query.get("resourceVersion"));
  const past = since ? table.changesSince(since) : table.all().map((after) => ({ version: 0, after }));
  if (!past) {
    send(expiredEvent());
    return () => {};
  }
  past.forEach(listener);
  table.listeners.add(listener);
  return () => table.listeners.delete(listener);
}
