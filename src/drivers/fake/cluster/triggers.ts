import { controllerOf, hasFinished, isMirror, keyOf } from "../../../kube/objects.js";
import type { Node, Pod, Workload } from "../../../kube/types.js";
import type { Change } from "../api/store.js";
import type { Model } from "../model.js";
import { rememberManager } from "../operators/longhorn.js";
import { alertOperators, INSTANCE_MANAGER } from "../operators/triggers.js";
import { ownerKey } from "./indexes.js";
import { finishSoon } from "./pods.js";
import { findWorkload, ownerKeyOf, placeDaemon, templateHash, WORKLOAD_TABLES } from "./workloads.js";

const REACTION_MS = 50;

/** Makes the controllers react to changes from now on. */
export function startControllers(model: Model): void {
  const { tables } = model;
  tables.pods.listeners.add((change) => onPod(model, change));
  tables.nodes.listeners.add((change) => onNode(model, change));
  tables.budgets.listeners.add(({ before, after }) => {
    if (after && before?.spec !== after.spec) model.once(REACTION_MS, "reconcile-budget", keyOf(after));
  });
  for (const kind of Object.values(WORKLOAD_TABLES)) tables[kind].listeners.add((change) => onWorkload(model, change));
}

function onPod(model: Model, { before, after }: Change<Pod>): void {
  const pod = (after ?? before) as Pod;
  if (isMirror(pod)) return;
  const owner = ownerKey(pod);
  const workload = findWorkload(model, owner);
  if (!after && !hasFinished(pod) && isReplacedSingly(pod, workload)) {
    model.later(REACTION_MS / 2, { type: "replace-pod", subject: owner, pod });
  }
  if (!after && controllerOf(pod)?.kind === INSTANCE_MANAGER) rememberManager(model, pod);
  if (workload) model.once(REACTION_MS, "reconcile-workload", owner);
  reviewBudgets(model, pod);
  if (before && after && before.metadata.labels !== after.metadata.labels) reviewBudgets(model, before);
  if ((!before || !after) && model.placement.pending.size > 0) model.once(REACTION_MS, "schedule");
  alertOperators(model, pod);
}

function isReplacedSingly(pod: Pod, workload: Workload | undefined): boolean {
  if (workload) return workload.kind === "DaemonSet";
  const kind = controllerOf(pod)?.kind;
  const hasLostItsWorkload = Object.hasOwn(WORKLOAD_TABLES, ownerKey(pod).split(" ")[0] ?? "");
  return kind !== undefined && kind !== INSTANCE_MANAGER && !hasLostItsWorkload;
}

function reviewBudgets(model: Model, pod: Pod): void {
  for (const budget of model.index.budgetsOf(pod)) model.once(REACTION_MS, "reconcile-budget", keyOf(budget));
}

function onNode(model: Model, { before, after }: Change<Node>): void {
  if (!after) return;
  model.once(REACTION_MS, "taint-node", after.metadata.name);
  if (model.placement.pending.size > 0) model.once(REACTION_MS, "schedule");
  if (before?.spec.unschedulable !== after.spec.unschedulable) alertOperators(model);
  if (after.spec.unschedulable) for (const pod of model.index.podsOn(after.metadata.name)) finishSoon(model, pod);
}

function onWorkload(model: Model, { before, after }: Change<Workload>): void {
  if (before?.spec === after?.spec) return;
  const owner = ownerKeyOf((after ?? before) as Workload);
  model.once(REACTION_MS, "reconcile-workload", owner);
  if (!after) return;
  if (!before || templateHash(before) !== templateHash(after)) model.state.revisions[owner] = templateHash(after);
  if (after.kind === "DaemonSet") for (const node of model.tables.nodes.all()) placeDaemon(model, after, node);
  const [pod] = model.index.pods(model.index.family(owner).live);
  if (pod) reviewBudgets(model, pod);
}
