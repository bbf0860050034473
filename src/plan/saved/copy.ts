import type { Inventory } from "../../ansible/inventory/types.js";
import type { Settings } from "../../survey/settings.js";
import { groupBy } from "../../util/collections.js";
import { HOUR, SECOND } from "../../util/duration.js";
import { maskText } from "../../util/mask.js";
import type { Prepared } from "../prepare.js";
import { type HostPlay, hostPlaysOf } from "../schedule-types.js";
import type { ClusterCopy, HookCopy, HostCopy } from "./copy-schema.js";
import { scrubCluster } from "./scrub.js";

/** A rehearsal must end, so it gives up on a drain that has no time limit after this long. */
const ENDLESS_DRAIN_MS = HOUR;

function variablesFor(settings: Settings): HostCopy["settings"] {
  const seconds = (ms: number): string => `${Math.ceil((Number.isFinite(ms) ? ms : ENDLESS_DRAIN_MS) / SECOND)}s`;
  return {
    kuberoll_drain: settings.drain,
    kuberoll_drain_rules: settings.drainRules.map((rule) => ({ ...rule })),
    kuberoll_drain_timeout: seconds(settings.drainTimeoutMs),
    kuberoll_ready_timeout: seconds(settings.readyTimeoutMs),
    kuberoll_reconnect_timeout: seconds(settings.reconnectTimeoutMs),
    kuberoll_soak: seconds(settings.soakMs),
    kuberoll_max_unavailable: settings.maxUnavailable,
    kuberoll_steer: settings.steer,
    kuberoll_nudge: settings.resync,
    kuberoll_stand_down: settings.stopApiServer,
    kuberoll_accept: settings.accept,
    kuberoll_scale_up: settings.scaleUp,
    kuberoll_download_concurrency: settings.downloadConcurrency,
    ...(settings.maxGraceSeconds !== undefined && { drain_grace_period: settings.maxGraceSeconds }),
  };
}

/** Names are kept as written, since rendering one could bring a secret into it. */
function hooksOf(hostPlays: readonly HostPlay[], secrets: readonly string[]): HookCopy[] {
  const hooks = new Map<string, HookCopy>();
  for (const hostPlay of hostPlays) {
    for (const planned of hostPlay.tasks) {
      const { hook, task, seconds } = planned;
      if (!hook) continue;
      const key = planned.key.slice(hostPlay.key.length);
      const runs = !planned.isSkipped || (hooks.has(key) && !hooks.get(key)?.skipped);
      hooks.set(key, {
        hook,
        name: maskText(task.name, secrets),
        step: task.step,
        seconds,
        runOnce: task.runOnce || undefined,
        skipped: !runs || undefined,
      });
    }
  }
  return [...hooks.values()];
}

/** What a rehearsal needs of the surveyed cluster. There is none while the API is down. */
export function copyCluster({ survey, scope, schedule }: Prepared, inventory: Inventory): ClusterCopy | undefined {
  const cluster = survey.cluster.value;
  const members = new Map(survey.members.map((member) => [member.host, member]));
  const hostPlays = groupBy(schedule.flatMap(hostPlaysOf), ({ hostName }) => hostName);
  const hosts = inventory.hosts.flatMap((host): HostCopy[] => {
    const member = members.get(host);
    if (!member) return [];
    const settings = scope.settingsOf(host);
    return [
      {
        name: host.name,
        nodeName: member.nodeName,
        role: member.isControlPlane ? "control-plane" : "worker",
        selected: member.selected,
        unreachable: (!member.facts && (member.selected || member.isControlPlane)) || undefined,
        version: member.kubeletVersion,
        controlPlaneVersion: member.components["kube-apiserver"],
        install: member.facts?.node.install.kind,
        builder: member.facts?.node.builder,
        settings: variablesFor(settings),
        groupLimit: settings.groupLimit ? { most: settings.groupLimit } : undefined,
        hooks: hooksOf(hostPlays.get(host.name) ?? [], inventory.secrets()),
      },
    ];
  });
  if (!cluster || hosts.length === 0) return undefined;
  return {
    externalEtcd: survey.members.every(({ components }) => components.etcd === undefined),
    accept: [...scope.acceptance.entries],
    hosts,
    objects: scrubCluster(cluster),
  };
}
