import { hasControlPlaneRole } from "../../../kube/objects.js";
import type { Pod, PodSpec, Workload } from "../../../kube/types.js";
import { SECOND } from "../../../util/duration.js";
import { HOSTNAME } from "../cluster/fit.js";
import { attachVolumes, finalStage, finishSoon, statusAt, unschedulableStatus } from "../cluster/pods.js";
import { ownerKeyOf, podFrom, statefulPod, tableFor, templateHash, wantsDaemon } from "../cluster/workloads.js";
import type { Model } from "../model.js";
import { installLonghorn } from "../operators/longhorn.js";
import { installPostgres } from "../operators/postgres.js";
import { installRook } from "../operators/rook.js";
import type { OperatorsSpec, WorkloadSpec } from "../spec.js";

export const SHOP: WorkloadSpec = { name: "shop/web", replicas: 2, budget: { minAvailable: 1 } };
const FILLER_REPLICAS = 10;

/** Guarded Deployments that come to `pods` pods. */
export function fillerWorkloads(pods: number): WorkloadSpec[] {
  return Array.from({ length: Math.ceil(pods / FILLER_REPLICAS) }, (_, at) => ({
    name: `team-${Math.floor(at / 50)}/app-${at}`,
    replicas: Math.min(FILLER_REPLICAS, pods - at * FILLER_REPLICAS),
    budget: { maxUnavailable: "25%" },
    requests: { cpu: "50m", memory: "128Mi" },
  }));
}

const statuses = new WeakMap<object, Pod["status"]>();

/** Puts a pod straight into the state that it would have reached long ago. */
function settle(model: Model, pod: Omit<Pod, "status">, on?: string, volume?: WorkloadSpec["volume"]): void {
  const { kind, metadata, spec } = pod;
  const pending = { kind, metadata, spec, status: unschedulableStatus(model) };
  const nodeName = on ?? pod.spec.nodeName ?? model.placement.choose(pending);
  if (volume) provision(model, pending, volume === "local" ? nodeName : undefined);
  if (!nodeName) {
    model.tables.pods.put(pending);
    return;
  }
  const { containers } = pod.spec;
  const stage = model.machineOf(nodeName)?.power === "dead" ? "unready" : finalStage(model, pending);
  const status = (stage === "ready" && statuses.get(containers)) || statusAt(stage, containers, model.timestamp());
  if (stage === "ready") statuses.set(containers, status);
  const settled = model.tables.pods.put({ kind, metadata, spec: { ...spec, nodeName }, status });
  attachVolumes(model, settled);
  if (stage === "ready") finishSoon(model, settled);
}

function provision({ tables }: Model, { metadata: { namespace }, spec }: Pod, localTo: string | undefined): void {
  for (const { claimName: name } of (spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim ?? [])) {
    const volumeName = `pv-${namespace}-${name}`;
    const pin = {
      nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME, operator: "In", values: [localTo ?? ""] }] }],
    };
    const source = localTo ? { nodeAffinity: { required: pin } } : { csi: { driver: "csi.example.com" } };
    tables.claims.put({ kind: "PersistentVolumeClaim", metadata: { namespace, name }, spec: { volumeName } });
    tables.volumes.put({ kind: "PersistentVolume", metadata: { name: volumeName }, spec: source });
  }
}

export function populate(model: Model, workload: Workload, { nodes = [], volume }: Partial<WorkloadSpec> = {}): void {
  model.state.revisions[ownerKeyOf(workload)] = templateHash(workload);
  if (workload.kind === "DaemonSet") {
    for (const node of model.tables.nodes.all()) {
      if (wantsDaemon(node, workload)) settle(model, podFrom(model, workload, node.metadata.name));
    }
    return;
  }
  for (let at = 0; at < (workload.spec.replicas ?? 1); at++) {
    settle(
      model,
      workload.kind === "StatefulSet" ? statefulPod(model, workload, at) : podFrom(model, workload),
      nodes[at],
      volume,
    );
  }
}

function podSpecOf(spec: WorkloadSpec, name: string, matchLabels: Record<string, string>): PodSpec {
  const { image = `registry.example.com/${spec.name}:1`, requests, nodeSelector, kind, stopSeconds = 0 } = spec;
  const volumes = [
    ...(spec.emptyDir ? [{ name: "work", emptyDir: {} }] : []),
    ...(spec.hostPath ? [{ name: "host", hostPath: { path: spec.hostPath } }] : []),
    ...(spec.volume && kind !== "StatefulSet" ? [{ name: "data", persistentVolumeClaim: { claimName: name } }] : []),
  ];
  const apart = [{ labelSelector: { matchLabels }, topologyKey: HOSTNAME }];
  return {
    // Present from the start: V8 copies an object much faster when the copy gains no field.
    nodeName: undefined,
    containers: [{ name, image, resources: { requests } }],
    terminationGracePeriodSeconds: Math.max(30, Math.ceil(stopSeconds)),
    nodeSelector,
    volumes: volumes.length ? volumes : undefined,
    tolerations: kind === "DaemonSet" ? [{ operator: "Exists" }] : undefined,
    affinity: spec.onePerNode
      ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } }
      : undefined,
    ...spec.podSpec,
  };
}

export function addWorkload(model: Model, spec: WorkloadSpec): void {
  const [namespace, name = ""] = spec.name.includes("/") ? spec.name.split("/") : ["default", spec.name];
  const { kind = "Deployment", labels = { app: name }, startSeconds, stopSeconds, neverReady, budget } = spec;
  const replicas = kind === "DaemonSet" ? undefined : (spec.replicas ?? 1);
  const template = { metadata: { labels, annotations: spec.annotations }, spec: podSpecOf(spec, name, labels) };
  const selector = { matchLabels: labels };
  const workload = {
    apiVersion: "apps/v1",
    kind,
    metadata: { namespace, name, generation: 1 },
    spec: { replicas, selector, template },
  };
  const owner = ownerKeyOf(workload);
  const inMs = (seconds: number | undefined): number | undefined => seconds && seconds * SECOND;
  model.state.behaviours[owner] = {
    startMs: inMs(startSeconds),
    stopMs: inMs(stopSeconds),
    runMs: inMs(spec.runSeconds),
    neverReady,
  };
  if (kind === "StatefulSet" && spec.volume) model.state.claimTemplates[owner] = ["data"];
  if (budget)
    model.tables.budgets.put({
      kind: "PodDisruptionBudget",
      metadata: { namespace, name },
      spec: { selector, ...budget },
    });
  if (kind !== "Pod" && kind !== "Job") {
    tableFor(model, kind)?.put(workload);
    populate(model, workload, spec);
    return;
  }
  if (kind === "Job") {
    const rules = [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }];
    const podFailurePolicy = spec.ignoresDisruptions ? { rules } : undefined;
    model.tables.jobs.put({ apiVersion: "batch/v1", kind, metadata: { namespace, name }, spec: { podFailurePolicy } });
  }
  const ownerReferences = kind === "Job" ? [{ apiVersion: "batch/v1", kind, name, controller: true }] : undefined;
  for (let at = 0; at < (replicas ?? 1); at++) {
    const podName = kind === "Pod" && at === 0 ? name : `${name}-${model.uniqueId()}`;
    settle(
      model,
      {
        kind: "Pod",
        metadata: { ...template.metadata, namespace, name: podName, ownerReferences },
        spec: template.spec,
      },
      spec.nodes?.[at],
      spec.volume,
    );
  }
}

export function addOperators(model: Model, { postgres, longhorn, rook }: OperatorsSpec): void {
  const { installed } = model.state;
  if (postgres) installed.push("postgresClusters");
  for (const { name, instances } of postgres ?? []) {
    for (const pod of installPostgres(model, name, instances)) settle(model, pod, undefined, "csi");
  }
  if (longhorn) {
    installed.push("longhornVolumes", "longhornReplicas", "longhornSettings");
    const workers = model.tables.nodes.all().flatMap((node) => (hasControlPlaneRole(node) ? [] : node.metadata.name));
    const nodeNames = new Set([...workers, ...longhorn.volumes.flatMap(({ nodes }) => nodes)]);
    for (const pod of installLonghorn(model, longhorn, [...nodeNames])) settle(model, pod);
  }
  if (rook) {
    installed.push("cephClusters");
    for (const osd of installRook(model, rook.nodes)) addWorkload(model, osd);
  }
}
