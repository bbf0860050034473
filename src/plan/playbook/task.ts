import { isTemplate } from "../../ansible/jinja/escape.js";
import type { Step } from "../../steps/step.js";
import { defaultName, disrupts } from "../../steps/step.js";
import { isPlainMap } from "../../util/collections.js";
import { nearest } from "../../util/nearest.js";
import { readArguments, USE_ANSIBLE } from "./arguments.js";
import { checkExpressions, checkTemplates, readKeywords } from "./checks.js";
import { taskKeywords } from "./keywords.js";
import type { Place } from "./place.js";
import type { Task } from "./types.js";

const COLLECTION = /^ansible\.(builtin|legacy)\./;
const KEYWORDS = Object.keys(taskKeywords.shape);

/** For parts of Ansible that are often reached for. */
const ALTERNATIVES = new Map([
  ["template", "Use copy, whose content is a template."],
  ["raw", "Use shell."],
  ["script", "Use copy, then command."],
  ["local_action", "Name the step, and add delegate_to: localhost."],
  ["with_items", "Use loop."],
  ["with_list", "Use loop."],
]);

const CONDITIONS = ["when", "until", "changed_when", "failed_when"] as const;

/** What a play says for those of its tasks that do not say otherwise. */
type Inherited = Pick<Task, "become" | "noLog">;

export function readTask(value: unknown, place: Place, steps: ReadonlyMap<string, Step>, play: Inherited = {}): Task {
  if (!isPlainMap(value)) {
    const isStep = typeof value === "string" && steps.has(value);
    throw place.error("a task must be a map", `Write it as \`- ${isStep ? `${value}:` : "shell: uptime"}\`.`);
  }
  const [key, step] = findStep(value, place, steps);
  const keywords = readKeywords(taskKeywords, value, place);
  const { when = [], until = [], environment = {}, delegate_to: delegateTo } = keywords;

  for (const [name, item] of Object.entries(value)) {
    if (!CONDITIONS.some((keyword) => keyword === name)) checkTemplates(item, place.at(name));
  }
  for (const keyword of CONDITIONS) checkExpressions(keywords[keyword] ?? [], place.at(keyword));
  checkEnvironment(environment, place.at("environment"));
  if (delegateTo !== undefined && !step.anyHost) {
    throw place.at("delegate_to").error(`${step.name} works on the play's own node, and cannot be delegated`);
  }
  const noLog = keywords.no_log ?? play.noLog;
  const isKuberolls = !step.anyHost || disrupts(step);
  for (const keyword of ["failed_when", "ignore_errors"] as const)
    if (isKuberolls && keywords[keyword])
      throw place.at(keyword).error(`${step.name} judges its own success`, `Remove ${keyword}.`);
  if (isKuberolls && keywords.loop)
    throw place.at("loop").error(`${step.name} cannot be looped`, "Write a task for each item.");
  if (isKuberolls && noLog && keywords.register) {
    throw place
      .at("register")
      .error(`${step.name} cannot be repeated to get back a result that no_log hides`, "Give it no_log: false.");
  }
  // A play's `become: true` is about its own hosts.
  const become = keywords.become ?? (play.become && delegateTo !== undefined ? undefined : play.become);
  const args = readArguments(step, value[key], keywords.args ?? {}, { step: place.at(key), extra: place.at("args") });
  const expressions = step.expressions
    ? [args[step.expressions] ?? []]
        .flat()
        .map(String)
        .filter((it) => !isTemplate(it))
    : undefined;
  checkExpressions(expressions ?? [], place.at(key, step.expressions ?? ""));

  return {
    name: keywords.name || defaultName(step),
    step: step.name,
    args,
    when,
    until,
    changedWhen: keywords.changed_when,
    failedWhen: keywords.failed_when,
    ignoreErrors: keywords.ignore_errors,
    loop: keywords.loop,
    expressions,
    register: keywords.register,
    noLog,
    become,
    retries: keywords.retries,
    delay: keywords.delay,
    timeout: keywords.timeout,
    environment,
    delegateTo,
    runOnce: keywords.run_once ?? false,
    source: String(place),
  };
}

function findStep(task: Record<string, unknown>, place: Place, steps: ReadonlyMap<string, Step>): [string, Step] {
  const [first, second] = Object.keys(task)
    .filter((key) => !KEYWORDS.includes(key))
    .map((key): [string, Step] => {
      const name = key.replace(COLLECTION, "");
      const step = steps.get(name) ?? [...steps.values()].find(({ aliases }) => aliases?.includes(name));
      if (step) return [key, step];
      throw place.at(key).error(`${key} is not a step or keyword that can be used here`, advise(key, steps));
    });
  if (!first) throw place.error("this task has no step", `Add one of: ${[...steps.keys()].join(", ")}.`);
  if (second) {
    throw place
      .at(second[0])
      .error(`this task has two steps, ${first[0]} and ${second[0]}`, "Begin each task with its own `-`.");
  }
  return first;
}

function advise(key: string, steps: ReadonlyMap<string, Step>): string {
  const name = key.replace(COLLECTION, "");
  const near = nearest(name, [...steps.keys(), ...KEYWORDS]);
  const all = `The steps are: ${[...steps.keys()].join(", ")}. The keywords are: ${KEYWORDS.join(", ")}.`;
  return `${ALTERNATIVES.get(name) ?? (near ? `Did you mean ${near}?` : all)} ${USE_ANSIBLE}`;
}

function checkEnvironment(environment: Record<string, unknown>, place: Place): void {
  const bad = Object.keys(environment).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (bad !== undefined) {
    throw place.at(bad).error(`${bad} cannot name an environment variable`, "Use letters, digits and _.");
  }
}
