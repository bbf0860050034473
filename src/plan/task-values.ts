import type { z } from "zod";
import { ADMIN_HOST_NAMES } from "../ansible/inventory/localhost.js";
import type { Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN, NotYetKnownError } from "../ansible/jinja/errors.js";
import { asTemplate } from "../ansible/jinja/index.js";
import type { Step } from "../steps/step.js";
import { InputError, locating } from "../util/errors.js";
import type { Task } from "./playbook/types.js";

/** A task's templates, rendered: once as the plan is made, and again when the task is reached. */

const MOST_ITEMS = 1000;
export const NUMBER_KEYWORDS = ["retries", "delay", "timeout"] as const;

export function allHold(task: Task, conditions: readonly string[], vars: Variables): boolean {
  return locating(task.source, () => conditions.every((expression) => vars.test(expression)));
}

/** Of a loop, `when` is for each item. It rules out the whole only if it does so whatever the item. */
export function mayRun(task: Task, vars: Variables): boolean {
  try {
    return allHold(task, task.when, task.loop ? vars.withFacts({ item: NOT_YET_KNOWN }) : vars);
  } catch (error) {
    if (task.loop && error instanceof NotYetKnownError) return true;
    throw error;
  }
}

export function renderLoop(task: Task, vars: Variables): unknown[] {
  const items = locating(task.source, () => vars.render(task.loop));
  if (Array.isArray(items) && items.length <= MOST_ITEMS) return items;
  const problem = Array.isArray(items) ? `has ${items.length} items, and the limit is ${MOST_ITEMS}` : "is not a list";
  throw new InputError(`${task.source}: loop ${problem}`, { fix: "Give it a short list. For a map, use dict2items." });
}

export function wrongArguments(task: Task, hostName: string, issues: readonly z.core.$ZodIssue[]): InputError {
  return new InputError(`${task.source}: ${task.step} has wrong arguments for ${hostName}`, {
    details: issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ")),
    fix: "Correct the task, or the variables that it uses.",
  });
}

export function renderArgs(task: Task, step: Step, vars: Variables, hostName: string): unknown {
  const parsed = step.args.safeParse(locating(task.source, () => vars.render(task.args)));
  if (parsed.success) return parsed.data;
  throw wrongArguments(task, hostName, parsed.error.issues);
}

export function renderName(name: string, vars: Variables): string {
  try {
    return name.includes("{") ? String(vars.render(name)) : name;
  } catch {
    // As in Ansible, a name that cannot be rendered is shown as written.
    return name;
  }
}

export function renderNumber(
  task: Task,
  keyword: (typeof NUMBER_KEYWORDS)[number],
  vars: Variables,
): number | undefined {
  if (task[keyword] === undefined) return undefined;
  const rendered = locating(task.source, () => vars.render(task[keyword]));
  if (Number(rendered) >= 0 && rendered !== "") return Number(rendered);
  throw new InputError(`${task.source}: ${keyword} is ${JSON.stringify(rendered)}`, { fix: "Make it a number." });
}

export function renderEnvironment(task: Task, vars: Variables): Record<string, string> {
  const entries = Object.entries(task.environment);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, String(locating(task.source, () => vars.render(value)))]),
  );
}

/** The inventory host that does the task, or undefined for the admin host. */
export function renderWorker(task: Task, vars: Variables, hostName: string): string | undefined {
  if (task.delegateTo === undefined) return vars.hasHost(hostName) ? hostName : undefined;
  const name = String(locating(task.source, () => vars.render(task.delegateTo)));
  if (ADMIN_HOST_NAMES.has(name)) return undefined;
  if (vars.hasHost(name)) return name;
  throw new InputError(`${task.source}: delegate_to names ${name}, which is not in the inventory`, {
    fix: "Add that host, or use localhost.",
  });
}

/** The expressions that are evaluated only as the task runs: among its arguments, and to judge its result. */
export function verdictsOf({ until, expressions = [], changedWhen = [], failedWhen = [] }: Task): string[] {
  return [...expressions, ...changedWhen, ...failedWhen, ...until];
}

/** Every variable and field that a task may read. */
export function wordsOf(task: Task, vars: Variables): Set<string> {
  const { args, loop, environment, delegateTo, retries, delay, timeout } = task;
  const conditions = [...task.when, ...verdictsOf(task)].map(asTemplate);
  return vars.wordsIn([args, loop, environment, delegateTo, retries, delay, timeout, conditions]);
}
