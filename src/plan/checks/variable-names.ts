import type { Inventory, StrayVariable } from "../../ansible/inventory/types.js";
import type { Finding } from "../../checks/types.js";
import { groupBy } from "../../util/collections.js";
import { editsBetween, nearest } from "../../util/nearest.js";
import { listOf } from "../../util/text.js";
import type { Play } from "../playbook/types.js";
import { OWN_VARIABLES, SUPPLIED_VARIABLES } from "../variable-names.js";

const PREFIX = "kuberoll_";
/** `kubectl_drain` is three edits from one of ours, and someone else's. */
const MOST_EDITS = 2;

function isMeantForUs(name: string): boolean {
  const lower = name.toLowerCase();
  const isClose = (own: string): boolean =>
    Math.abs(own.length - lower.length) <= MOST_EDITS && editsBetween(lower, own) <= MOST_EDITS;
  return /^kube[_-]?roll[_-]|^kuberol[_-]/.test(lower) || OWN_VARIABLES.some(isClose);
}

function advice(name: string): string {
  if (SUPPLIED_VARIABLES.includes(name)) return "Remove it: kuberoll sets that one itself.";
  const rest = name
    .replace(/^.*?l[_-]/i, "")
    .replace(/^pre_/, "before_")
    .replace(/^post_/, "after_");
  const rests = OWN_VARIABLES.map((own) => own.slice(PREFIX.length));
  const meant = nearest(rest, rests) ?? rests.find((own) => rest.startsWith(`${own}_`));
  return meant
    ? `Rename it, if it means ${PREFIX}${meant}.`
    : "docs/reference.md lists the variables. Give one of your own another prefix.";
}

function unknownNames(inventory: Inventory, plays: readonly Play[]): Finding[] {
  const origins = new Map<string, () => string | undefined>();
  for (const { vars } of [inventory.localhost, ...inventory.hosts])
    for (const name of vars.names()) if (!origins.has(name)) origins.set(name, () => vars.origin(name));
  for (const { vars, source } of plays) for (const name of Object.keys(vars)) origins.set(name, () => source);

  const inPlaybook = new Set(
    JSON.stringify(plays.map((play) => ({ ...play, vars: Object.values(play.vars) }))).match(/\w+/g),
  );
  const isRead = (name: string): boolean =>
    OWN_VARIABLES.includes(name) ||
    (!SUPPLIED_VARIABLES.includes(name) && (inPlaybook.has(name) || inventory.mentions(name)));
  return [...origins]
    .filter(([name]) => isMeantForUs(name) && !isRead(name))
    .map(([name, origin]) => ({
      id: "unknown-variable",
      severity: "blocker",
      subject: name,
      message: `${origin() ?? "The inventory"} sets ${name}, which nothing reads.`,
      fix: advice(name),
      ifAccepted: `${name} has no effect.`,
    }));
}

/** A file for a name that is like none here may serve another inventory, and so blocks nothing. */
function strayFinding([first, ...others]: readonly StrayVariable[]): Finding[] {
  if (!first) return [];
  const { origin, owner, reason, meant } = first;
  const names = listOf([first, ...others].map(({ name }) => name));
  return [
    {
      id: "unknown-variable",
      severity: meant === undefined ? "warning" : "blocker",
      subject: owner,
      message: `${origin} sets ${names} for no host: ${reason}.`,
      fix:
        meant === undefined ? "Nothing, if that is for another inventory." : `Move that to the variables of ${meant}.`,
      ifAccepted: meant && "That has no effect.",
    },
  ];
}

/** A misspelt hook would never run, nor a misplaced limit hold, and nothing else would say so. */
export function checkVariableNames(inventory: Inventory, plays: readonly Play[]): Finding[] {
  const strays = inventory.strays().filter(({ name }) => isMeantForUs(name));
  return [
    ...unknownNames(inventory, plays),
    ...[...groupBy(strays, ({ owner }) => owner).values()].flatMap(strayFinding),
  ];
}
