import { parse } from "yaml";
import { z } from "zod";
import type { Inventory, InventoryHost } from "../../ansible/inventory/types.js";
import type { Taint } from "../../kube/types.js";
import { InputError } from "../../util/errors.js";
import { fillerWorkloads, SHOP } from "./build/workloads.js";
import type { HostSpec, WorldSpec } from "./spec.js";

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const flag = z.union([z.boolean(), text.pipe(z.stringbool())]);
const number = z.union([z.number(), z.string().min(1).transform(Number).pipe(z.number())], "expected a number");
const count = number.pipe(z.int().min(0).max(200_000));
const version = z
  .string()
  .regex(/^v?1\.\d{1,3}\.\d{1,3}$/, "expected a version such as 1.32.3")
  .transform((it) => it.replace("v", ""));
const series = z
  .string()
  .regex(/^v?1\.\d+(\.\d+)?$/, "expected a version such as 1.33.4 or 1.33")
  .transform((it) => it.replace("v", ""));
const key = z.string().regex(/^[a-z0-9][a-z0-9.-]*\/[a-z0-9][a-z0-9.-]*$/, "expected namespace/name");
const labels = z.record(z.string(), text);
const names = z.array(text);
const amount = z.union([z.int().min(0), z.string().regex(/^\d+%$/)]);
const taint = z
  .string()
  .regex(/^[^=:]+(=[^:]*)?:(NoSchedule|PreferNoSchedule|NoExecute)$/, "expected key=value:Effect")
  .transform((written): Taint => {
    const [pair = "", effect = ""] = written.split(":");
    const [key = "", value] = pair.split("=");
    return { key, value, effect };
  });

const workload = z.strictObject({
  name: key,
  kind: z.enum(["Deployment", "StatefulSet", "DaemonSet", "Job", "Pod"]).optional(),
  replicas: count.optional(),
  image: z.string().optional(),
  labels: labels.optional(),
  budget: z
    .strictObject({
      minAvailable: amount,
      maxUnavailable: amount,
      unhealthyPodEvictionPolicy: z.enum(["IfHealthyBudget", "AlwaysAllow"]),
    })
    .partial()
    .optional(),
  requests: labels.optional(),
  nodeSelector: labels.optional(),
  onePerNode: flag.optional(),
  emptyDir: flag.optional(),
  volume: z.enum(["local", "csi"]).optional(),
  nodes: names.optional(),
  startSeconds: count.optional(),
  stopSeconds: count.optional(),
  neverReady: flag.optional(),
  runSeconds: count.optional(),
  ignoresDisruptions: flag.optional(),
  annotations: labels.optional(),
  hostPath: z.string().startsWith("/").optional(),
});

const operators = z
  .strictObject({
    postgres: z.array(z.strictObject({ name: key, instances: count })),
    longhorn: z.strictObject({
      volumes: z.array(z.strictObject({ name: text, nodes: names })),
      drainPolicy: z.string().optional(),
    }),
    rook: z.strictObject({ nodes: names }),
  })
  .partial();

const shellRule = z
  .strictObject({ host: text, code: count, stdout: text, stderr: text, seconds: count, times: count })
  .partial()
  .extend({ match: text });

const helmRevision = z
  .strictObject({
    revision: count,
    status: text,
    driver: z.enum(["secret", "configmap"]),
    manifest: text,
    hooks: z.array(z.strictObject({ events: names, manifest: text })),
    values: z.record(z.string(), z.unknown()),
    record: text,
  })
  .partial()
  .extend({ name: key });

const applied = z.strictObject({
  apiVersion: text,
  kind: text,
  metadata: z.strictObject({ name: text, namespace: text.optional() }),
  servedAs: text.optional(),
});

const SCHEMAS = {
  fake_version: version,
  fake_control_plane_version: version,
  fake_kubelet: flag,
  fake_node_name: text,
  fake_zone: text,
  fake_labels: labels,
  fake_taints: z.array(taint),
  fake_allocatable: labels,
  fake_csi_drivers: names,
  fake_cordoned: flag,
  fake_dead: flag,
  fake_unreachable: flag,
  fake_refuses: z.enum(["host-key", "authentication", "sudo"]),
  fake_install: z.enum(["apt", "dnf", "yum", "binary"]),
  fake_broken_kubelet: series,
  fake_reboot_required: flag,
  fake_kernel: text,
  fake_cgroup_version: number.pipe(z.literal([1, 2])),
  fake_runtime: z.string().regex(/^[\w-]+:\/\/\d/, "expected a runtime such as containerd://1.7.24"),
  fake_broken_containerd: z.enum(["no-start", "no-pods"]),
  fake_files: z.record(z.string().startsWith("/"), z.string()),

  fake_speed: number.pipe(z.number().min(0)),
  fake_state: text,
  fake_stats: text,
  fake_workloads: z.array(workload),
  fake_pods_per_node: count,
  fake_operators: operators,
  fake_helm: z.array(helmRevision),
  fake_applied: z.array(applied),
  fake_removed_addons: z.array(z.enum(["coredns", "kube-proxy"])),
  fake_external_etcd: flag,
  fake_network_plugin: flag,
  fake_certificate_days: number,
  fake_shell: z.array(shellRule),
  fake_admin_files: z.record(z.string(), z.string()),
};

type Name = keyof typeof SCHEMAS;
type Value<N extends Name> = z.output<(typeof SCHEMAS)[N]>;

const VERSIONS: Name[] = ["fake_version", "fake_control_plane_version", "fake_broken_kubelet"];

/** INI's `[group:vars]` and `-e key=value` give lists and maps as text. */
function asData(given: unknown): unknown {
  try {
    return typeof given === "string" && /^[[{]/.test(given) ? parse(given, { logLevel: "error" }) : given;
  } catch {
    return given;
  }
}

function read<N extends Name>(host: InventoryHost | undefined, name: N): Value<N> | undefined {
  if (!host?.vars.has(name)) return undefined;
  const given = VERSIONS.includes(name) ? host.vars.text(name) : host.vars.get(name);
  if (given === undefined || given === null) return undefined;
  const result = SCHEMAS[name].safeParse(asData(given));
  if (result.success) return result.data as Value<N>;
  const [issue] = result.error.issues;
  const path = [name, ...(issue?.path ?? [])].join(".");
  throw new InputError(`${host.vars.origin(name) ?? host.name}: ${path}: ${issue?.message}`, {
    fix: "docs/fake.md describes the fake's variables.",
  });
}

function hostSpec(host: InventoryHost, isControlPlane: boolean): HostSpec {
  return {
    name: host.name,
    role: read(host, "fake_kubelet") === false ? "none" : isControlPlane ? "control-plane" : "worker",
    nodeName: read(host, "fake_node_name"),
    version: read(host, "fake_version"),
    controlPlaneVersion: read(host, "fake_control_plane_version"),
    zone: read(host, "fake_zone"),
    labels: read(host, "fake_labels"),
    taints: read(host, "fake_taints"),
    allocatable: read(host, "fake_allocatable"),
    csiDrivers: read(host, "fake_csi_drivers"),
    cordoned: read(host, "fake_cordoned"),
    dead: read(host, "fake_dead"),
    refuses: read(host, "fake_unreachable") ? "unreachable" : read(host, "fake_refuses"),
    install: read(host, "fake_install"),
    brokenKubelet: read(host, "fake_broken_kubelet"),
    rebootRequired: read(host, "fake_reboot_required"),
    kernel: read(host, "fake_kernel"),
    cgroupVersion: read(host, "fake_cgroup_version"),
    runtime: read(host, "fake_runtime"),
    brokenContainerd: read(host, "fake_broken_containerd"),
    files: read(host, "fake_files"),
  };
}

/** Settings of the whole cluster are taken from the first host that has them. */
export function specFromInventory(
  inventory: Inventory,
): WorldSpec & { hosts: HostSpec[]; stateFile?: string; statsFile?: string } {
  const fakes = inventory.hosts.filter(({ vars }) => vars.get("ansible_connection") === "fake");
  const first = fakes.find((host) => read(host, "fake_kubelet") !== false);
  const controlPlanes = new Set(inventory.groups.get("kube_control_plane") ?? [first?.name]);
  const hosts = fakes.map((host) => hostSpec(host, controlPlanes.has(host.name)));
  const holderOf = (name: Name): InventoryHost | undefined => fakes.find(({ vars }) => vars.has(name));
  const shared = <N extends Name>(name: N): Value<N> | undefined => read(holderOf(name), name);

  const filler = fillerWorkloads(
    (shared("fake_pods_per_node") ?? 0) * hosts.filter(({ role }) => role === "worker").length,
  );
  const workloads = [...(shared("fake_workloads") ?? [SHOP]), ...filler];
  const operators = shared("fake_operators");
  const nodeNames = new Set(hosts.flatMap((host) => (host.role === "none" ? [] : (host.nodeName ?? host.name))));
  const placed = {
    fake_workloads: workloads,
    fake_operators: [operators?.rook ?? {}, ...(operators?.longhorn?.volumes ?? [])],
  };
  for (const [name, items] of Object.entries(placed) as [Name, { nodes?: string[] }[]][]) {
    const stranger = items.flatMap(({ nodes = [] }) => nodes).find((node) => !nodeNames.has(node));
    if (stranger === undefined) continue;
    throw new InputError(
      `${holderOf(name)?.vars.origin(name) ?? name}: ${name} names ${stranger}, which is not a node`,
      {
        fix: "Use the name of a fake host that has a kubelet.",
      },
    );
  }
  return {
    hosts,
    workloads,
    operators,
    helm: shared("fake_helm"),
    applied: shared("fake_applied"),
    speed: shared("fake_speed"),
    stateFile: shared("fake_state"),
    statsFile: shared("fake_stats"),
    removedAddons: shared("fake_removed_addons"),
    externalEtcd: shared("fake_external_etcd"),
    noNetworkPlugin: shared("fake_network_plugin") === false,
    certificateDays: shared("fake_certificate_days"),
    shell: shared("fake_shell"),
    adminFiles: shared("fake_admin_files"),
  };
}
