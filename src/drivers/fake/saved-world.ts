import { stockKubeProxy } from "../../kube/addons.js";
import type { KubeObject } from "../../kube/types.js";
import { imageVersion } from "../../util/version.js";
import { KINDS, type Kind } from "./api/store.js";
import { withTag } from "./cluster/addons.js";
import { startControllers } from "./cluster/triggers.js";
import { Model } from "./model.js";
import type { WorldEvent, WorldState } from "./state.js";

export const SAVED_FORMAT = 1;

export interface SavedWorld {
  format: typeof SAVED_FORMAT;
  now: number;
  resourceVersion: number;
  state: WorldState;
  objects: Record<Kind, KubeObject[]>;
  events: { at: number; event: WorldEvent }[];
  queued: string[];
}

/** Shares the model's data: serialise it before the world moves on. */
export function saveModel(model: Model): SavedWorld {
  return {
    format: SAVED_FORMAT,
    now: model.now,
    resourceVersion: model.store.version,
    state: model.state,
    objects: Object.fromEntries(KINDS.map((kind) => [kind, model.store.table(kind).all()])) as SavedWorld["objects"],
    events: model.timeline.pendingEvents(),
    queued: [...model.queued],
  };
}

/** A world may have been saved with only an outline of kube-proxy, which would read as hand edits. */
function completeKubeProxy({ tables }: Model): void {
  const saved = tables.daemonSets.get("kube-system/kube-proxy");
  const version = imageVersion(saved?.spec.template.spec.containers[0]?.image);
  if (!saved || !version || saved.spec.template.spec.volumes) return;
  tables.daemonSets.restore({ ...saved, spec: withTag(stockKubeProxy({}), `v${version}`).spec });
}

export function loadModel(saved: SavedWorld): Model {
  const model = new Model(saved.state, saved.now);
  model.store.version = saved.resourceVersion;
  for (const kind of KINDS) for (const object of saved.objects[kind] ?? []) model.store.table(kind).restore(object);
  completeKubeProxy(model);
  for (const { at, event } of saved.events) model.timeline.addEvent(at, event);
  for (const key of saved.queued) model.queued.add(key);
  model.store.forgetHistory();
  startControllers(model);
  return model;
}
