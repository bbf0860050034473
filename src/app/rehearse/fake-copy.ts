import { stringify } from "yaml";
import { inventoryFromText } from "../../ansible/inventory/load.js";
import type { Inventory } from "../../ansible/inventory/types.js";
import { escapeTemplate } from "../../ansible/jinja/escape.js";
import { createFakeWorld, type FakeWorld } from "../../drivers/fake/index.js";
import type { Site } from "../../host/backend.js";
import type { ReleaseData } from "../../kube/releases/schema.js";
import type { ClusterCopy, HookCopy, HostCopy } from "../../plan/saved/copy-schema.js";
import { hostPlaysOf, type Schedule } from "../../plan/schedule-types.js";
import type { Plan } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { pause } from "../../steps/modules/pause.js";
import { groupBy } from "../../util/collections.js";
import { openSite } from "../site.js";

/** The group of the hosts that were within `--limit`. */
export const SELECTED = "kuberoll_rehearsed";

/** A hook's task only takes its time: nothing else of it was copied, so nothing of it can run or fail. */
function standIn({ name, seconds, runOnce = false, skipped }: HookCopy): object {
  return {
    name,
    [pause.name]: { seconds, prompt: "a hook, which is not run" },
    run_once: runOnce,
    ...(skipped && { when: "false" }),
  };
}

function variablesOf({ nodeName, settings, groupLimit, hooks }: HostCopy): object {
  const lists = [...groupBy(hooks, ({ hook }) => hook)].map(([hook, tasks]) => [hook, tasks.map(standIn)]);
  return {
    ...settings,
    ...(groupLimit && { kuberoll_group_max_unavailable: groupLimit.most }),
    ...Object.fromEntries(lists),
    ansible_connection: "fake",
    ansible_host: nodeName,
  };
}

function inventoryOf({ hosts }: ClusterCopy): Inventory {
  const listed = (some: readonly HostCopy[]): Map<string, object> => new Map(some.map(({ name }) => [name, {}]));
  const children = {
    [SELECTED]: { hosts: listed(hosts.filter(({ selected }) => selected)) },
    kube_control_plane: { hosts: listed(hosts.filter(({ role }) => role === "control-plane")) },
  };
  const all = { hosts: new Map(hosts.map((host) => [host.name, variablesOf(host)])), children };
  // A saved plan may come from anyone, so none of its text is taken as a template.
  const asText = (_: unknown, value: unknown): unknown => (typeof value === "string" ? escapeTemplate(value) : value);
  return inventoryFromText(
    stringify({ all }, asText, {
      version: "1.1",
      schema: "core",
      defaultStringType: "QUOTE_DOUBLE",
      aliasDuplicateObjects: false,
    }),
  );
}

/** The copy as a fake cluster, and hosts through which nothing else can be reached. */
export async function openCopy(
  copy: ClusterCopy,
  plan: Plan,
  releases?: ReleaseData,
): Promise<{ world: FakeWorld; site: Site }> {
  const world = createFakeWorld({
    objects: copy.objects,
    hosts: copy.hosts.map((host) => ({ ...host, refuses: host.unreachable ? "unreachable" : undefined })),
    releases: plan.path,
    externalEtcd: copy.externalEtcd,
    startTime: Date.parse(plan.createdAt),
  });
  const site = await openSite(inventoryOf(copy), { backends: [world.backend()], releases });
  // The real hosts' old copies of etcd's data were not copied, so the fake's would be named in their place.
  for (const { name } of copy.hosts) site.host(name).pruneEtcdCopies = undefined;
  return { world, site };
}

/** Gives each stand-in the kind of the task that it stands for, so that the events read as the real run's. */
export function nameStandIns(schedule: Schedule, { hosts }: ClusterCopy): void {
  const hooksByHost = new Map(hosts.map(({ name, hooks }) => [name, hooks]));
  for (const { hostName, tasks } of schedule.flatMap(hostPlaysOf)) {
    for (const planned of tasks)
      if (findStep(planned.task.source)) planned.step = { ...planned.step, name: planned.task.source };
    for (const [hook, standIns] of groupBy(tasks, (planned) => planned.hook)) {
      const tasks = hooksByHost.get(hostName)?.filter((task) => task.hook === hook) ?? [];
      for (const [at, planned] of standIns.entries()) {
        const task = tasks[at];
        if (task) planned.step = { ...planned.step, name: task.step };
      }
    }
  }
}
