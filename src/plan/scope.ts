import type { Inventory, InventoryHost } from "../ansible/inventory/types.js";
import { Acceptance } from "../checks/accept.js";
import { hasNoNetworkPlugin, isDown } from "../survey/health.js";
import { controlPlanesOf } from "../survey/members.js";
import { readSettings, type Settings } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { type Limit, limitsOf } from "./limits.js";
import type { PlanRequest } from "./request.js";

/** Which nodes a run may change, with what settings, and what it has been told to overlook. */
export interface Scope {
  /** Selected, reached, and not given up as dead. */
  eligible: Member[];
  /** Workers that the user has accepted as dead or unreachable: they do not count as unavailable, and no gate waits for them. */
  givenUp: Member[];
  acceptance: Acceptance;
  /** How many nodes may be out at once. */
  maxUnavailable: number;
  /** The lower limits that a host shares with others. */
  limitsOn(hostName: string): readonly Limit[];
  settingsOf(host: InventoryHost, playVars?: Record<string, unknown>): Settings;
  /** One that is in no inventory goes by the first host's. */
  settingsOfMember(member: Member): Settings;
}

export function scopeOf(survey: Survey, request: PlanRequest, inventory: Inventory): Scope {
  const known = new Map<InventoryHost, Settings>();
  function settingsOf(host: InventoryHost, playVars: Record<string, unknown> = {}): Settings {
    if (Object.keys(playVars).length > 0) return readSettings(host.vars.withVars(playVars), request.flags);
    const settings = known.get(host) ?? readSettings(host.vars, request.flags);
    known.set(host, settings);
    return settings;
  }

  const acceptance = new Acceptance(
    [...new Set([...(request.accept ?? []), ...(survey.unfinished?.accepted ?? [])])],
    new Map(survey.members.flatMap(({ name, host }) => (host ? [[name, settingsOf(host).accept]] : []))),
    [controlPlanesOf(survey).filter(({ host }) => host), survey.members.filter(({ selected }) => selected)].map(
      (members) => members.map(({ name }) => name),
    ),
  );
  const underWay = new Set(survey.unfinished?.inProgress.map(({ host }) => host));
  const awaitsNetwork = hasNoNetworkPlugin(survey);
  function isGivenUp(member: Member): boolean {
    const { name: subject, facts, selected, isControlPlane } = member;
    if (isControlPlane) return false;
    const isDead = isDown(member, awaitsNetwork);
    // A node that our own run left NotReady is fixed, not abandoned, as long as it can be reached.
    if (isDead && !(facts && underWay.has(subject)) && acceptance.covers({ id: "dead-worker", subject })) return true;
    return selected && !facts && acceptance.covers({ id: "host-unreachable", subject });
  }

  const settingsOfMember = ({ host }: Member): Settings =>
    settingsOf(host ?? inventory.hosts[0] ?? inventory.localhost);
  const givenUp = new Set(survey.members.filter(isGivenUp));
  const eligible = survey.members.filter((member) => member.selected && member.facts && !givenUp.has(member));
  const { maxUnavailable, limitsOn } = limitsOf(survey, eligible, settingsOf);
  return { eligible, givenUp: [...givenUp], acceptance, maxUnavailable, limitsOn, settingsOf, settingsOfMember };
}
