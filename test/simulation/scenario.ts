import type { HostSpec, WorkloadSpec, WorldSpec } from "../../src/drivers/fake/index.js";
import { type DrainRule, makeDrainTrials } from "./drain-scenario.js";
import { minorOf } from "./ground.js";
import type { Random } from "./random.js";

export const SECRET = "hunter2-never-shown";
export const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";
export const HAND_EDIT = "maxPods: 250";
export const NODE_HOOKS = ["before_drain", "after_drain", "before_uncordon", "after_uncordon"];

export type Guest = "containerd" | "os-patch" | "firmware";
/** It has no drain of its own, and work on both sides of its reboot. */
export const FIRMWARE = `
- hosts: all
  tasks:
    - shell: firmware flash {{ inventory_hostname }}
    - reboot:
    - shell: firmware check {{ inventory_hostname }}
`;

/** A cluster, and what its operator wants done to it. Without faults it can always be done. */
export interface Scenario {
  world: WorldSpec & { hosts: HostSpec[]; workloads: WorkloadSpec[] };
  /** These two change as the operator turns back, and forward again. */
  playbook: "upgrade" | "reboot" | "rollback";
  to?: string;
  /** The upgrade is rolled back: once it is done, or as soon as a command has failed. */
  rollback?: "finished" | "unfinished";
  /** The playbooks of `--with`. */
  with?: Guest[];
  /** The hosts of each command's `--limit`, in order. Undefined selects all. */
  windows: (string[] | undefined)[];
  maxUnavailable?: string;
  /** Workers that go out singly. */
  storage: string[];
  /** How the inventory says so: by the group's limit, by that on each host's line, or by a lower max_unavailable. */
  storageLimit?: "group" | "lines" | "own";
  /** Control planes have a backup of kubeadm's from years ago. */
  hasOldBackups?: boolean;
  /** Hosts that have hooks. */
  hooked: string[];
  scaleUp: string[];
  /** Findings that the operator waives only after being refused once. */
  consents: string[];
  drainRules?: DrainRule[];
}

const NEWEST_PATCH: Record<number, number> = { 29: 15, 30: 3, 31: 4, 32: 3, 33: 4, 34: 3, 35: 2, 36: 2, 37: 3 };

function newest(minor: number): string {
  return `1.${minor}.${NEWEST_PATCH[minor]}`;
}

function makeHosts(random: Random): HostSpec[] {
  const controlPlanes = random.weighted([
    [1, 24],
    [2, 4],
    [3, 11],
    [5, 1],
  ]);
  const workers = random.pick([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, random.between(6, 8)]);
  const zones = random.pick([0, 0, 0, 2, 3]);
  const install = random.pick(["apt", "apt", "apt", "dnf", "binary"] as const);
  const common = (): Partial<HostSpec> => ({
    install,
    ...(install !== "binary" && random.chance(0.3) && { held: random.chance(0.5) ? [] : ["kubelet"] }),
    ...(random.chance(0.08) && { cordoned: true }),
  });
  const hosts: HostSpec[] = [];
  for (let at = 1; at <= controlPlanes; at++) hosts.push({ name: `cp${at}`, role: "control-plane", ...common() });
  for (let at = 1; at <= workers; at++) {
    hosts.push({
      name: `w${at}`,
      role: "worker",
      ...common(),
      ...(zones > 0 && { zone: `zone-${random.between(1, zones)}` }),
      ...(random.chance(0.1) && { taints: [{ key: "example.com/team", value: "a", effect: "NoSchedule" }] }),
      ...(random.chance(0.15) && { allocatable: { "nvidia.com/gpu": "2" } }),
      unitAwaitsKubelet: at % 2 === 0,
      ...(random.chance(0.15) && { csiDrivers: ["csi.example.com"] }),
    });
  }
  if (workers > 1 && random.chance(0.1)) random.pick(hosts.slice(controlPlanes)).dead = true;
  return hosts;
}

/** Gives the hosts their versions, and returns the cluster's own and the target. */
function chooseVersions(random: Random, hosts: HostSpec[]): { version: string; to: string } {
  const minor = random.between(30, 33);
  const hops = random.weighted([
    [0, 6],
    [1, 16],
    [2, 4],
    [3, 1],
    [4, 1],
  ]);
  const to = newest(minor + hops);
  const from = hops === 0 ? `1.${minor}.1` : newest(minor);
  for (const host of hops > 2 ? hosts : []) host.dead = undefined;
  const start = random.pick(["even", "even", "even", "lagging", "half upgraded"]);
  if (start === "half upgraded" && hops < 2) {
    for (const host of hosts) {
      host.version = random.chance(0.4) ? to : from;
      if (host.role === "control-plane") host.controlPlaneVersion = to;
    }
    return { version: to, to };
  }
  if (start === "lagging")
    for (const host of hosts) if (host.role === "worker" && random.chance(0.4)) host.version = newest(minor - 1);
  return { version: from, to };
}

function makeWorkloads(
  random: Random,
  hosts: HostSpec[],
): Pick<Scenario, "scaleUp" | "consents" | "drainRules"> & Scenario["world"] {
  const homes = hosts
    .filter((it) => it.role === "worker" && !it.cordoned && !it.taints && !it.dead)
    .map((it) => it.name);
  const canMove = homes.length > 1;
  const pace = (): Partial<WorkloadSpec> => ({
    startSeconds: random.pick([1, 3, 12]),
    stopSeconds: random.pick([1, 2, 15]),
  });
  const workloads: WorkloadSpec[] = [];
  const scaleUp: string[] = [];
  const consents: string[] = [];
  if (homes.length > 0) {
    const replicas = random.between(2, 4);
    const budget = random.pick([{ minAvailable: 1 }, { maxUnavailable: 1 }, { maxUnavailable: "50%" }]);
    workloads.push({ name: "shop/web", replicas, ...pace(), ...(canMove && { budget }) });
  }
  if (homes.length > 0 && random.chance(0.4)) {
    const nodes = homes.slice(0, 3);
    workloads.push({
      name: "shop/db",
      kind: "StatefulSet",
      replicas: nodes.length,
      nodes,
      volume: random.pick(["local", "csi"] as const),
      budget: { maxUnavailable: 1 },
      ...pace(),
    });
  }
  if (random.chance(0.3)) workloads.push({ name: "infra/agent", kind: "DaemonSet", ...pace() });
  if (canMove && random.chance(0.25)) {
    workloads.push({ name: "shop/single", budget: { minAvailable: 1 }, ...pace() });
    scaleUp.push("shop/single");
  }
  if (homes.length > 0 && random.chance(0.1)) {
    const isBare = random.chance(0.5);
    workloads.push(isBare ? { name: "lab/bare", kind: "Pod" } : { name: "lab/cache", emptyDir: true });
    consents.push(isBare ? "unmanaged-pod:lab/bare" : "emptydir-data:lab/cache");
  }
  const trials = makeDrainTrials(
    random,
    hosts.filter(({ name }) => homes.includes(name)),
    pace,
  );
  return { hosts, workloads: [...workloads, ...trials.workloads], scaleUp, consents, drainRules: trials.drainRules };
}

export function makeScenario(random: Random): Scenario {
  const hosts = makeHosts(random);
  const playbook = random.chance(0.2) ? "reboot" : "upgrade";
  const versions = playbook === "upgrade" ? chooseVersions(random, hosts) : undefined;
  const { workloads, scaleUp, consents, drainRules } = makeWorkloads(random, hosts);
  const names = (isWanted: (host: HostSpec) => boolean): string[] => hosts.filter(isWanted).map(({ name }) => name);
  // Whatever stays behind must stay within the supported skew.
  const lag = versions
    ? Math.max(...hosts.map((it) => minorOf(versions.to) - minorOf(it.version ?? versions.version)))
    : 0;
  const guests = random.chance(0.3)
    ? (["containerd", "os-patch", "firmware"] as const).filter(() => random.chance(0.55))
    : [];
  for (const host of guests.length > 0 ? hosts : [])
    Object.assign(host, {
      rebootRequired: random.chance(0.5),
      runtime: `containerd://${random.pick(["1.7.24", "1.7.24", "2.1.4"])}`,
    });
  const firstWindow = names(({ role }) => role === "control-plane" || random.chance(0.3));
  const rest = names(({ name }) => !firstWindow.includes(name));
  const canGoBack = lag <= 1 && versions?.version !== versions?.to && hosts.every((it) => !it.version && !it.dead);
  const rollback = canGoBack && guests.length === 0 && random.chance(0.6);
  return {
    rollback: rollback ? random.pick(["finished", "unfinished", "unfinished"] as const) : undefined,
    world: {
      hosts,
      workloads,
      version: versions?.version,
      ...(random.chance(0.1) && { removedAddons: [random.pick(["coredns", "kube-proxy"] as const)] }),
    },
    playbook,
    to: versions?.to,
    with: guests,
    windows: !rollback && rest.length > 0 && lag <= 3 && random.chance(0.15) ? [firstWindow, rest] : [undefined],
    maxUnavailable: random.pick([undefined, undefined, "2", "3", "50%"]),
    storage: random.chance(0.3) ? names(({ role }) => role === "worker" && random.chance(0.6)) : [],
    hooked: random.chance(0.35) ? names(() => random.chance(0.6)) : [],
    scaleUp,
    consents,
    drainRules,
    storageLimit: random.pick(["group", "lines", "own"] as const),
    hasOldBackups: random.chance(0.5),
  };
}

/** An inventory in Ansible's INI form. Each hook's script names the hook, the host and the version. */
export function inventoryText({
  world,
  storage,
  storageLimit = "group",
  hooked,
  maxUnavailable = "1",
  drainRules = [],
}: Scenario): string {
  const environment = '"environment": {"TOKEN": "{{ ansible_become_password }}"}';
  const hook = (name: string): string =>
    `kuberoll_${name}=[{"shell": "hook ${name} {{ inventory_hostname }} {{ kuberoll_version | default('-') }}", ${environment}}]`;
  return [
    ...world.hosts.map(({ name }) => name),
    "[storage]",
    ...storage.map((name) => (storageLimit === "lines" ? `${name} kuberoll_group_max_unavailable=1` : name)),
    "[hooked]",
    ...hooked,
    "[storage:vars]",
    { group: "kuberoll_group_max_unavailable=1", lines: "", own: "kuberoll_max_unavailable=1" }[storageLimit],
    "[hooked:vars]",
    ...["before_run", ...NODE_HOOKS, "after_run"].map(hook),
    "[all:vars]",
    "ansible_connection=fake",
    `kuberoll_drain_rules=${JSON.stringify(drainRules)}`,
    world.workloads.some(({ budget, replicas = 1, runSeconds }) => runSeconds || (budget && replicas === 1))
      ? "kuberoll_drain_timeout=2m"
      : "",
    storageLimit === "own" ? `kuberoll_max_unavailable=${maxUnavailable}` : "",
    `ansible_become_password=${SECRET}`,
    "",
  ].join("\n");
}
