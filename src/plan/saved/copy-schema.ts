import { z } from "zod";
import type { ClusterSnapshot } from "../../kube/snapshot.js";
import { HOOK_NAMES } from "../playbook/types.js";

export const versionSchema = z.string().regex(/^\d+\.\d+\.\d+/, "expected a version");
const names = z.array(z.string());
const object = z.looseObject({ metadata: z.looseObject({ name: z.string() }) });
const withSpec = object.extend({ spec: z.looseObject({}) });
const podSpec = z.looseObject({ containers: z.array(z.looseObject({ name: z.string() })) });
const workload = object.extend({ spec: z.looseObject({ template: z.looseObject({ spec: podSpec }) }) });
const objects = z.array(object);

const snapshot = z.looseObject({
  nodes: z.array(
    withSpec.extend({ status: z.looseObject({ nodeInfo: z.looseObject({ kubeletVersion: z.string() }) }) }),
  ),
  pods: z.array(object.extend({ spec: podSpec, status: z.looseObject({}) })),
  budgets: z.array(withSpec),
  workloads: z.array(workload),
  jobs: z.array(withSpec).optional(),
  claims: z.array(withSpec),
  volumes: z.array(withSpec),
  operators: z.union([
    z.object({ error: z.string() }),
    z.object({
      value: z.object({
        cephClusters: objects,
        longhornVolumes: objects,
        longhornReplicas: objects,
        longhornSettings: objects,
        postgresClusters: objects,
      }),
    }),
  ]),
  configMaps: z.record(z.string(), object),
  addons: z.object({ coreDns: workload.optional(), kubeProxy: workload.optional() }),
});

const hookTask = z.object({
  hook: z.enum(HOOK_NAMES),
  name: z.string(),
  step: z.string(),
  seconds: z.number().min(0),
  runOnce: z.boolean().optional(),
  /** Its `when` is false on this host. */
  skipped: z.boolean().optional(),
});

const host = z.object({
  name: z.string(),
  nodeName: z.string(),
  role: z.enum(["control-plane", "worker"]),
  selected: z.boolean(),
  unreachable: z.boolean().optional(),
  version: versionSchema.optional(),
  controlPlaneVersion: versionSchema.optional(),
  install: z.enum(["apt", "dnf", "yum", "binary"]).optional(),
  builder: z.enum(["kubeadm", "kubespray", "kind"]).optional(),
  /** Inventory variables, with the flags applied. */
  settings: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), names, z.array(z.looseObject({}))])),
  /** Hosts with the same `group` share the limit. */
  groupLimit: z.object({ most: z.number() }).optional(),
  hooks: z.array(hookTask),
});

export const copySchema = z.object({
  externalEtcd: z.boolean(),
  accept: names,
  /** In inventory order. */
  hosts: z.array(host).min(1),
  objects: snapshot.transform((checked) => checked as unknown as ClusterSnapshot),
});

/** A cluster and its inventory's settings, as plain data with no secrets. */
export type ClusterCopy = z.infer<typeof copySchema>;
export type HostCopy = z.infer<typeof host>;
export type HookCopy = z.infer<typeof hookTask>;
