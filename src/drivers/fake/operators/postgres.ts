import { isServing } from "../../../kube/objects.js";
import type { Labels, Pod } from "../../../kube/types.js";
import type { Model } from "../model.js";
import { amend, ensureBudget, isCordoned } from "./resources.js";
import { POSTGRES_CLUSTER } from "./triggers.js";

const ROLE = "cnpg.io/instanceRole";
const HEALTHY = "Cluster in healthy state";

function roleLabels(role: "primary" | "replica"): Labels {
  return { [ROLE]: role, role };
}

/** Returns its pods, for the caller to place. */
export function installPostgres(model: Model, key: string, instances: number): Omit<Pod, "status">[] {
  const [namespace, name = ""] = key.split("/");
  const apiVersion = "postgresql.cnpg.io/v1";
  const owner = { apiVersion, kind: "Cluster", name, controller: true };
  const status = {
    instances,
    readyInstances: instances,
    currentPrimary: `${name}-1`,
    targetPrimary: `${name}-1`,
    phase: HEALTHY,
  };
  model.tables.postgresClusters.put({
    apiVersion,
    kind: "Cluster",
    metadata: { namespace, name },
    spec: { instances, enablePDB: true },
    status,
  });
  const selector = (role: string): Labels => ({ [POSTGRES_CLUSTER]: name, [ROLE]: role });
  ensureBudget(model, { namespace, name: `${name}-primary` }, selector("primary"), { minAvailable: 1 }, owner);
  if (instances >= 3)
    ensureBudget(model, { namespace, name }, selector("replica"), { minAvailable: instances - 2 }, owner);
  return Array.from({ length: instances }, (_, at) => {
    const instance = `${name}-${at + 1}`;
    const labels = {
      [POSTGRES_CLUSTER]: name,
      "cnpg.io/instanceName": instance,
      "cnpg.io/podRole": "instance",
      ...roleLabels(at ? "replica" : "primary"),
    };
    const spec = {
      containers: [{ name: "postgres", image: "ghcr.io/cloudnative-pg/postgresql:17.2" }],
      terminationGracePeriodSeconds: 1800,
      volumes: [
        { name: "pgdata", persistentVolumeClaim: { claimName: instance } },
        { name: "scratch-data", emptyDir: {} },
        { name: "shm", emptyDir: { medium: "Memory" } },
      ],
    };
    return { kind: "Pod", metadata: { namespace, name: instance, labels, ownerReferences: [owner] }, spec };
  });
}

/** The primary's budget allows nothing, so a primary leaves only after a switchover, which a cordon sets off. */
export function reconcilePostgres(model: Model): void {
  const { pods, postgresClusters } = model.tables;
  for (const cluster of postgresClusters.all()) {
    const { namespace, name } = cluster.metadata;
    const instances = model.index
      .podsMatching(namespace, { matchLabels: { [POSTGRES_CLUSTER]: name } })
      .filter((pod) => pod.metadata.labels?.[ROLE]);
    const isFit = (pod: Pod): boolean => isServing(pod) && !isCordoned(model, pod.spec.nodeName);
    const old = instances.find((pod) => pod.metadata.labels?.[ROLE] === "primary");
    const primary = old && isFit(old) ? old : (instances.find(isFit) ?? old);
    for (const pod of instances) {
      const role = pod === primary ? "primary" : "replica";
      const labels = { ...pod.metadata.labels, ...roleLabels(role) };
      if (pod.metadata.labels?.[ROLE] !== role) pods.put({ ...pod, metadata: { ...pod.metadata, labels } });
    }
    const readyInstances = instances.filter(isServing).length;
    const phase = readyInstances === cluster.spec?.instances ? HEALTHY : "Waiting for the instances to become active";
    const currentPrimary = primary?.metadata.name;
    amend(postgresClusters, cluster, {
      status: { readyInstances, phase, currentPrimary, targetPrimary: currentPrimary },
    });
  }
}
