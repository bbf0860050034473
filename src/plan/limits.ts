import type { InventoryHost } from "../ansible/inventory/types.js";
import { resolveShare, type Settings } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";

/** How many of the workers that have one value of a variable may be out at once, wherever each got it from. */
export interface Limit {
  variable: string;
  most: number;
  /** The names of their Nodes. */
  nodes: ReadonlySet<string>;
}

const VARIABLES: Record<string, (settings: Settings) => string | undefined> = {
  kuberoll_max_unavailable: ({ maxUnavailable }) => maxUnavailable,
  kuberoll_group_max_unavailable: ({ groupLimit }) => groupLimit?.toString(),
};

/** The limit of the whole run is the largest `kuberoll_max_unavailable` of a selected worker. */
export function limitsOf(
  { members }: Survey,
  eligible: readonly Member[],
  settingsOf: (host: InventoryHost) => Settings,
): { maxUnavailable: number; limitsOn(hostName: string): Limit[] } {
  const workers = members.filter(({ isControlPlane }) => !isControlPlane);
  const byHost = new Map<string, Limit[]>();
  for (const [variable, valueIn] of Object.entries(VARIABLES)) {
    for (const [value, sharers] of groupBy(workers, ({ host }) => host && valueIn(settingsOf(host)))) {
      if (value === undefined) continue;
      const nodes = new Set(sharers.map(({ nodeName }) => nodeName));
      const limit = { variable, most: resolveShare(value, nodes.size), nodes };
      for (const { name } of sharers) byHost.set(name, [...(byHost.get(name) ?? []), limit]);
    }
  }
  const maxUnavailable = eligible.reduce((most, { name }) => Math.max(most, byHost.get(name)?.[0]?.most ?? 1), 1);
  return { maxUnavailable, limitsOn: (hostName) => byHost.get(hostName) ?? [] };
}
