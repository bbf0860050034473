import type { Variables } from "../ansible/inventory/types.js";
import { asTemplate, NOT_YET_KNOWN, NotYetKnownError, UndefinedError } from "../ansible/jinja/index.js";
import type { HostOfPlay } from "../steps/context.js";
import { allSteps } from "../steps/index.js";
import type { Step } from "../steps/step.js";
import { disrupts } from "../steps/step.js";
import { InputError, locating } from "../util/errors.js";
import { listOf } from "../util/text.js";
import type { Task } from "./playbook/types.js";
import {
  allHold,
  NUMBER_KEYWORDS,
  renderArgs,
  renderEnvironment,
  renderLoop,
  renderNumber,
  renderWorker,
  verdictsOf,
  wrongArguments,
} from "./task-values.js";

type Context = HostOfPlay & { vars: Variables };

export interface Foreseen {
  /** Absent when they cannot be known until the task is reached. */
  args?: unknown;
  /** As rendered, and unchecked: those that can be known, if others cannot. */
  knownArgs?: Record<string, unknown>;
  /** Its `when` is false already. */
  isSkipped: boolean;
  /** Its `when` is true already. */
  isSureToRun: boolean;
}

function checkPlace(task: Task, step: Step, { vars, hostName, survey }: Context): void {
  const worker = renderWorker(task, vars, hostName);
  const refusal = (problem: string, fix: string): InputError => new InputError(`${task.source}: ${problem}`, { fix });
  const takesEnvironment = step.takesEnvironment && (step.takesEnvironment === "anywhere" || worker === undefined);
  if (Object.keys(task.environment).length > 0 && !takesEnvironment) {
    const takers = [...allSteps.values()].flatMap(({ name, takesEnvironment: where }) =>
      where ? `${name} ${where}` : [],
    );
    throw refusal(`environment has no effect on ${step.name} here`, `It is for ${listOf(takers)}.`);
  }
  if (worker === undefined) {
    if (!step.anyHost || disrupts(step))
      throw refusal(`${step.name} cannot run on the admin host`, "Run it on a node.");
    if (task.become) throw refusal("a task on localhost runs as you, not as root", "Put sudo in its command.");
  } else if (task.become === false) {
    throw refusal(
      `become is false, but a task on ${worker} runs as root`,
      "Remove that, and use runuser in its command.",
    );
  } else if (disrupts(step) && worker !== hostName && survey.members.some(({ name }) => name === worker)) {
    throw refusal(
      `${step.name} cannot be delegated to ${worker}, which is a node`,
      `Give ${worker} a play of its own.`,
    );
  }
}

function argsIfAny(task: Task, step: Step, { vars, hostName }: Context): unknown {
  try {
    return renderArgs(task, step, vars, hostName);
  } catch {
    // A task that is skipped may lack its variables, as in Ansible.
    return undefined;
  }
}

/**
 * Renders all of a task that can be rendered before the run, so that a fault in it is refused before any change.
 * In `context.vars`, the results that earlier tasks will register are NOT_YET_KNOWN.
 */
export function foresee(task: Task, step: Step, given: Context): Foreseen {
  const context = task.loop ? { ...given, vars: given.vars.withFacts({ item: NOT_YET_KNOWN }) } : given;
  const { vars, hostName } = context;
  const conditions = task.when.map(asTemplate);
  let isSureToRun = true;
  function ifKnown<T>(written: unknown, render: () => T): T | typeof NOT_YET_KNOWN {
    try {
      return render();
    } catch (error) {
      const mayBeGuarded = !isSureToRun && error instanceof InputError && error.cause instanceof UndefinedError;
      if (!(error instanceof NotYetKnownError) && !mayBeGuarded) throw error;
      locating(task.source, () => vars.requireSet(written, conditions));
      return NOT_YET_KNOWN;
    }
  }

  for (const expression of task.when) {
    const holds = ifKnown(asTemplate(expression), () => allHold(task, [expression], vars));
    if (holds === false) return { args: argsIfAny(task, step, context), isSkipped: true, isSureToRun: false };
    isSureToRun &&= holds === true;
  }
  const items = task.loop && ifKnown(task.loop, () => renderLoop(task, vars));
  for (const item of Array.isArray(items) ? items : [])
    foresee({ ...task, loop: undefined }, step, { ...given, vars: given.vars.withFacts({ item }) });
  ifKnown(task.delegateTo, () => checkPlace(task, step, context));
  ifKnown(task.environment, () => renderEnvironment(task, vars));
  for (const keyword of NUMBER_KEYWORDS) ifKnown(task[keyword], () => renderNumber(task, keyword, vars));
  const judging = task.register ? vars.withFacts({ [task.register]: NOT_YET_KNOWN }) : vars;
  locating(task.source, () => judging.requireSet(verdictsOf(task).map(asTemplate), conditions));

  const rendered = Object.entries(task.args).map(
    ([name, value]) => [name, ifKnown(value, () => locating(task.source, () => vars.render(value)))] as const,
  );
  const unknown = rendered.flatMap(([name, value]): PropertyKey[] => (value === NOT_YET_KNOWN ? [name] : []));
  const parsed = step.args.safeParse(Object.fromEntries(rendered));
  const issues = (parsed.error?.issues ?? []).filter(
    ({ path: [name] }) => unknown.length === 0 || (name !== undefined && !unknown.includes(name)),
  );
  if (issues.length > 0) throw wrongArguments(task, hostName, issues);
  if (unknown.length === 0) return { args: parsed.data, isSkipped: false, isSureToRun };
  return {
    knownArgs: Object.fromEntries(rendered.filter(([name]) => !unknown.includes(name))),
    isSkipped: false,
    isSureToRun,
  };
}
