import type { z } from "zod";
import { ADMIN_HOST_NAMES } from "../ansible/inventory/localhost.js";
import type { Variables } from "../ansible/inventory/types.js";
import { asTemplate } from "../ansible/jinja/index.js";
import type { Step } from "../steps/step.js";
import { InputError, locating } from "../util/errors.js";
import type { Task } from "./playbook/types.js";

/** A task's templates, rendered: once as the plan is made, and again when the task is reached. */

export const NUMBER_KEYWORDS = ["retries", "delay", "timeout"] as const;

export function allHold(task: Task, conditions: readonly string[], vars: Variables): boolean {
  return locating(task.source, () => conditions.every((expression) => vars.test(expression)));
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

/** The conditions that judge a task's own result. */
export function verdictsOf({ until, changedWhen = [], failedWhen = [] }: Task): string[] {
  return [...changedWhen, ...failedWhen, ...until];
}

/** Every variable and field that a task may read. */
export function wordsOf(task: Task, vars: Variables): Set<string> {
  const { args, environment, delegateTo, retries, delay, timeout } = task;
  const conditions = [...task.when, ...verdictsOf(task)].map(asTemplate);
  return vars.wordsIn([args, environment, delegateTo, retries, delay, timeout, conditions]);
}
