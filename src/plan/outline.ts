import type { InventoryHost } from "../ansible/inventory/types.js";
import type { UnfinishedRun } from "../survey/journal.js";
import { allEntries, doneEntry, Entry, hostPlayEntry } from "../survey/journal-entries.js";
import { digestOf } from "../util/digest.js";
import { stepOf } from "./host-tasks.js";
import { upgrades } from "./playbook/traits.js";
import { HOOK_NAMES, type Play, playIds, type Task } from "./playbook/types.js";
import { guestPlays, type PlanRequest } from "./request.js";
import { KUBESPRAY_VARIABLES, OWN_VARIABLES } from "./variable-names.js";

/** What a run set out to do, without any value that may be secret. A run is known by this, not by its file's name. */
export interface Outline {
  /** The digest of each play, and of each of its tasks by name. */
  plays: { id?: string; name: string; digest: string; tasks: Record<string, string> }[];
  /** The variables that had a say, each with its origin and, if that is the inventory, a host that had it. */
  variables: { name: string; origin: string; host?: string }[];
}

export const OUTLINE = new Entry<Outline>("outline");

/** Leaving out consent can only stop a run, and a time limit may be raised for one attempt. */
const SETTINGS: ReadonlySet<string> = new Set(
  [...OWN_VARIABLES, ...KUBESPRAY_VARIABLES].filter((name) => !/_(accept|timeout)$/.test(name)),
);

function contentOf({ source: _, ...task }: Task): object {
  return task;
}

function playOutline({ id, name, hosts, vars, tasks }: Play, isUpgrade: boolean): Outline["plays"][number] {
  // The survey tells what an upgrade's own steps have left to do, whichever playbook they were in.
  const own = tasks.filter((task) => !isUpgrade || stepOf(task).role === "task");
  const digestFor = (label: string): string => digestOf(own.filter((task) => task.name === label).map(contentOf));
  return {
    id,
    name,
    digest: digestOf(own.length > 0 ? [hosts, vars, own.map(contentOf)] : []),
    tasks: Object.fromEntries(own.map((task) => [task.name, digestFor(task.name)])),
  };
}

function variablesOf(plays: readonly Play[], hosts: readonly InventoryHost[]): Outline["variables"] {
  const wordsIn = (value: unknown): string[] => JSON.stringify(value ?? "").match(/[A-Za-z_]\w*/g) ?? [];
  const templates = ({ args, loop, when, until, environment }: Task): unknown[] => [
    JSON.stringify([args, loop, environment]).match(/\{[{%].*?[%}]\}/g),
    when,
    until,
  ];
  const used = new Set(wordsIn(plays.map(({ vars, tasks }) => [Object.values(vars), tasks.map(templates)])));
  const found = new Map<string, Outline["variables"][number]>();
  for (const { name: host, vars } of hosts) {
    const inHooks = new Set(HOOK_NAMES.flatMap((hook) => (vars.has(hook) ? wordsIn(vars.raw(hook)) : [])));
    for (const name of vars.names().filter((it) => SETTINGS.has(it) || used.has(it) || inHooks.has(it))) {
      const origin = vars.origin(name)?.replace(/:\d+$/, "");
      if (origin && !found.has(`${name} ${origin}`)) found.set(`${name} ${origin}`, { name, origin, host });
    }
  }
  return [...found.values()];
}

export function outlineOf(request: PlanRequest, hosts: readonly InventoryHost[]): Outline {
  const { playbook, flags, with: guests = [] } = request;
  const joined = guestPlays(request);
  const isUpgrade = upgrades(playbook);
  const inPlays = playbook.plays.flatMap(({ vars }, index) =>
    Object.keys(vars).flatMap((name) => (SETTINGS.has(name) ? { name, origin: `play ${index + 1}` } : [])),
  );
  const given = [...(flags?.soakMs === undefined ? [] : ["--soak"]), ...guests.map(({ name }) => `--with ${name}`)];
  return {
    plays: [
      ...playbook.plays.map((play) => playOutline(play, isUpgrade)),
      ...joined.map((play) => playOutline(play, false)),
    ],
    variables: [
      ...variablesOf([...playbook.plays, ...joined], hosts),
      ...inPlays,
      ...given.map((name) => ({ name, origin: "the command line" })),
    ],
  };
}

/** The plays whose finished work would be passed over, though it is not what they now say. A failed task may be fixed. */
export function alteredPlays(unfinished: UnfinishedRun, now: Outline): string[] {
  const [plays, tasks] = [allEntries(unfinished, hostPlayEntry), allEntries(unfinished, doneEntry)];
  const then = OUTLINE.in(unfinished)?.plays ?? [];
  return then.flatMap((play, index) => {
    const id = playIds(then)[index] ?? "";
    const current = now.plays[playIds(now.plays).indexOf(id)];
    if (current?.digest === play.digest) return [];
    const isInPlay = (key: string): boolean => key.split("/")[1] === id;
    const hasFinishedHost = plays.some(([key, state]) => state === "done" && isInPlay(key));
    const hasFinishedTask = Object.entries(play.tasks).some(
      ([name, digest]) =>
        current?.tasks[name] !== digest && tasks.some(([key]) => isInPlay(key) && key.includes(`/task:${name}#`)),
    );
    return hasFinishedHost || hasFinishedTask ? [play.name] : [];
  });
}

/** The variables that the run began with, and has no more. */
export function missingVariables(
  unfinished: UnfinishedRun,
  now: Outline,
  hosts: readonly InventoryHost[],
): Outline["variables"] {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  return (OUTLINE.in(unfinished)?.variables ?? []).filter(({ name, origin, host }) =>
    host === undefined
      ? !now.variables.some((it) => it.name === name && it.origin === origin)
      : byName.get(host)?.vars.has(name) === false,
  );
}

/** The `--with` flags that the run did not begin with. */
export function addedGuests(unfinished: UnfinishedRun, now: Outline): string[] {
  const then = new Set(OUTLINE.in(unfinished)?.variables.map(({ name }) => name));
  return now.variables.flatMap(({ name }) => (name.startsWith("--with ") && !then.has(name) ? name : []));
}
