import type { Variables } from "../../ansible/inventory/types.js";
import { allSteps } from "../../steps/index.js";
import { nearest } from "../../util/nearest.js";
import { Place } from "./place.js";
import { readTask } from "./task.js";
import type { HookName, Task } from "./types.js";

const HOOK_STEPS = new Map([...allSteps].filter(([, { role }]) => role === "task"));
const NAMED_LISTS = /^\s*\{\{\s*(\w+(?:\s*\+\s*\w+)*)\s*\}\}\s*$/;

/** A hook's tasks, with their templates unrendered. None when the variable is unset. */
export function readHook(vars: Variables, name: HookName): Task[] {
  return readList(vars, name, []);
}

function readList(vars: Variables, name: string, namedBy: readonly string[]): Task[] {
  const value = vars.raw(name);
  if (value === undefined || value === null || value === "") return [];
  const origin = `${vars.origin(name) ?? "inventory"}: ${name}`;
  const place = new Place(([task]) => (task === undefined ? origin : `${origin}, task ${Number(task) + 1}`));
  if (Array.isArray(value)) return value.map((task, at) => readTask(task, place.at(at), HOOK_STEPS));

  // Rendering the template would render the tasks too, before the results that they register exist.
  const [, lists] = (typeof value === "string" && NAMED_LISTS.exec(value)) || [];
  if (!lists) {
    throw place.error(
      "must be a list of tasks",
      'Begin each task with `-`, or name variables that hold such lists: "{{ first + second }}".',
    );
  }
  return lists.split(/\s*\+\s*/).flatMap((list) => {
    if (list === name || namedBy.includes(list)) throw place.error(`${list} is defined by way of itself`);
    if (!vars.has(list)) throw place.error(`${list} is not set`, misspelling(list, vars));
    return readList(vars, list, [...namedBy, name]);
  });
}

function misspelling(name: string, vars: Variables): string {
  const near = nearest(name, vars.names());
  return near ? `Did you mean ${near}?` : "Set it to a list of tasks.";
}
