import { isServing, keyOf } from "../kube/objects.js";
import type { OperatorResources } from "../kube/snapshot.js";
import { storageHealth } from "../kube/storage-health.js";
import type { Budget, CustomResource, Pod } from "../kube/types.js";
import { valueAt } from "../kube/yaml.js";
import { groupBy } from "../util/collections.js";
import { listOf } from "../util/text.js";
import { WAITS_AND_TIMES_OUT } from "./drain-budgets.js";
import type { HostsOf } from "./findings.js";
import type { Forecast } from "./forecast/forecast.js";
import type { Finding } from "./types.js";

type Operator = "CloudNativePG" | "Longhorn" | "Rook";
type Proof = Pick<Finding, "message" | "fix" | "transient">;

interface Held {
  operator: Operator;
  budget: Budget;
  /** Those of its pods that are on a node to be drained. */
  pods: Pod[];
}

const RELEASED_WHEN: Record<Operator, string> = {
  CloudNativePG: "it has switched the primary over",
  Longhorn: "the node's volumes have moved and have a healthy replica elsewhere",
  Rook: "Ceph can spare the node",
};

function postgresClusterOf({ metadata, spec }: Budget): string | undefined {
  const owner = metadata.ownerReferences?.find(({ apiVersion }) => apiVersion?.startsWith("postgresql.cnpg.io/"));
  const isLabelled = metadata.labels?.["cnpg.io/cluster"] ?? spec.selector?.matchLabels?.["cnpg.io/cluster"];
  const isNamedAsTheirs = metadata.name === isLabelled || metadata.name === `${isLabelled}-primary`;
  return owner?.name ?? (isNamedAsTheirs ? isLabelled : undefined);
}

/** The operator that opens this budget during a drain. Their other budgets are ordinary ones. */
export function operatorOf(budget: Budget): Operator | undefined {
  const { name } = budget.metadata;
  const labels = budget.spec.selector?.matchLabels ?? {};
  if (postgresClusterOf(budget)) return "CloudNativePG";
  if (name.startsWith("instance-manager-") || labels["longhorn.io/component"] === "instance-manager") return "Longhorn";
  return /^rook-ceph-(osd($|-)|mon-pdb$)/.test(name) ? "Rook" : undefined;
}

export function operatorFindings(
  { model }: Forecast,
  budgets: readonly Budget[],
  operators: OperatorResources | undefined,
  isEvicted: (pod: Pod) => boolean,
  hostsOf: HostsOf,
): Finding[] {
  const podsOf = (namespace: string | undefined, selector: Budget["spec"]["selector"]): Pod[] =>
    model.select(namespace, selector).map(({ pod }) => pod);
  const held = budgets.flatMap((budget): Held[] => {
    const operator = operatorOf(budget);
    if (!operator) return [];
    const pods = podsOf(budget.metadata.namespace, budget.spec.selector).filter(isEvicted);
    return pods.length > 0 ? [{ operator, budget, pods }] : [];
  });
  const lastReplicas = operators && lastLonghornReplicas(operators);
  const prove = ({ operator, budget, pods }: Held): Proof | undefined => {
    if (operator === "Rook") return operators && stuckCeph(budget, operators);
    if (operator === "Longhorn") return stuckLonghorn(pods[0]?.spec.nodeName, lastReplicas);
    const cluster = postgresClusterOf(budget) ?? "";
    const instances = podsOf(budget.metadata.namespace, { matchLabels: { "cnpg.io/cluster": cluster } });
    return stuckPostgres(budget, pods, instances, operators);
  };

  const findings: Finding[] = [];
  const installations = groupBy(held, (each) =>
    [each.operator, each.budget.metadata.namespace, postgresClusterOf(each.budget)].join(" "),
  );
  for (const group of installations.values()) {
    const stuck = group.flatMap((each): Finding[] => {
      const proof = prove(each);
      const subject = keyOf(each.budget);
      const hosts = hostsOf(each.pods.map(({ spec }) => spec.nodeName));
      return proof
        ? [
            {
              id: "operator-budget-stuck",
              severity: "blocker",
              subject,
              hosts,
              ifAccepted: WAITS_AND_TIMES_OUT,
              ...proof,
            },
          ]
        : [];
    });
    findings.push(...(stuck.length > 0 ? stuck : waitWarning(group)));
  }
  return findings;
}

function waitWarning(group: readonly Held[]): Finding[] {
  const first = group.find(({ budget }) => budget.metadata.name.endsWith("-primary")) ?? group[0];
  if (!first) return [];
  const names = listOf(
    group.map(({ budget }) => keyOf(budget)),
    3,
  );
  return [
    {
      id: "operator-budget",
      severity: "warning",
      subject: keyOf(first.budget),
      message: `${first.operator} manages ${names}. A drain waits until ${RELEASED_WHEN[first.operator]}.`,
      fix: "Nothing, unless that takes longer than the drain timeout: then raise --drain-timeout.",
    },
  ];
}

function stuckPostgres(
  budget: Budget,
  [primary]: readonly Pod[],
  instances: readonly Pod[],
  operators: OperatorResources | undefined,
): Proof | undefined {
  const name = `${budget.metadata.namespace}/${postgresClusterOf(budget)}`;
  if (keyOf(budget) !== `${name}-primary` || !primary) return undefined;
  const stuck = `The drain of ${primary.spec.nodeName} would stick at ${keyOf(primary)}: CloudNativePG cluster ${name}`;
  const wanted = operators?.postgresClusters.find((cluster) => keyOf(cluster) === name)?.spec?.instances;
  if (wanted === 1) {
    return {
      message: `${stuck} has one instance, so there is no replica to switch over to.`,
      fix: "Add an instance, or set enablePDB: false on the cluster and accept its downtime.",
    };
  }
  if (instances.some((pod) => pod !== primary && isServing(pod))) return undefined;
  return { message: `${stuck} has no ready replica to switch over to.`, fix: "Repair its replicas.", transient: true };
}

/** By node, the volumes whose only healthy replica is there, if the drain policy guards those. */
function lastLonghornReplicas(operators: OperatorResources): Map<unknown, CustomResource[][]> | undefined {
  const setting = operators.longhornSettings.find(({ metadata }) => metadata.name === "node-drain-policy");
  const guarding = "block-if-contains-last-replica";
  if ((valueAt(setting, "value") || guarding) !== guarding) return undefined;
  const isHealthy = ({ spec }: CustomResource): boolean => !spec?.failedAt && spec?.healthyAt !== "";
  const volumes = [...groupBy(operators.longhornReplicas, ({ spec }) => spec?.volumeName).values()];
  return groupBy(volumes, (replicas) => {
    const nodes = new Set(replicas.filter(isHealthy).map(({ spec }) => spec?.nodeID));
    return nodes.size === 1 ? [...nodes][0] : null;
  });
}

function stuckLonghorn(
  node: string | undefined,
  last: Map<unknown, CustomResource[][]> | undefined,
): Proof | undefined {
  const volumes = last?.get(node);
  if (!volumes) return undefined;
  const names = volumes.map(([replica]) => String(replica?.spec?.volumeName));
  return {
    message: `The drain of ${node} would stick: it holds the last healthy replica of Longhorn volume ${listOf(names, 3)}.`,
    fix: "Give the volume a healthy replica on another node, or change Longhorn's node-drain-policy.",
    transient: volumes.every((replicas) => replicas.length > 1),
  };
}

/** Rook closes the other failure domains while one has an OSD down, until Ceph has recovered. */
function stuckCeph(budget: Budget, operators: OperatorResources): Proof | undefined {
  if (budget.spec.maxUnavailable !== 0) return undefined;
  const [name, ceph] =
    Object.entries(storageHealth({ ...operators, longhornVolumes: [] }).ceph).find(([key]) =>
      key.startsWith(`${budget.metadata.namespace}/`),
    ) ?? [];
  if (!ceph || !(ceph.health === "HEALTH_ERR" || ceph.checks.some((check) => check.startsWith("OSD_"))))
    return undefined;
  return {
    message: `Rook holds ${keyOf(budget)} at zero while Ceph cluster ${name} is ${[ceph.health, ...ceph.checks].join(", ")}.`,
    fix: "Bring the OSDs that are down back, and let Ceph recover.",
    transient: true,
  };
}
