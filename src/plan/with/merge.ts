import { disrupts, type Step, takesOut } from "../../steps/step.js";
import { InputError } from "../../util/errors.js";
import { type Placed, stepOf } from "../host-tasks.js";

/** Puts other playbooks' tasks for a node into one drain, each where it stood in relation to its own. */

const STAGES = ["in-service", "cordoned", "drained", "rebooting", "rebooted", "settled", "returned"] as const;
type Stage = (typeof STAGES)[number];

function isReboot({ task }: Placed): boolean {
  return stepOf(task).shared !== undefined && task.delegateTo === undefined;
}

/** The stage that a task opens, if it opens one. */
function openedBy(placed: Placed, rest: readonly Step[], now: Stage): Stage | undefined {
  const { effect } = stepOf(placed.task);
  if (effect === "cordons") return rest.some((step) => step.effect === "drains") ? "cordoned" : "drained";
  if (effect === "drains") return "drained";
  if (effect === "uncordons") return "returned";
  if (isReboot(placed)) return "rebooting";
  const settles = effect === "settles" && !rest.some(disrupts) && now !== "returned";
  return settles ? "settled" : now === "rebooting" ? "rebooted" : undefined;
}

function staged(tasks: readonly Placed[]): { placed: Placed; stage: Stage }[] {
  const steps = tasks.map(({ task }) => stepOf(task));
  let stage: Stage = steps.some(takesOut) ? "in-service" : "drained";
  return tasks.map((placed, at) => {
    const next = openedBy(placed, steps.slice(at + 1), stage) ?? stage;
    if (STAGES.indexOf(next) < STAGES.indexOf(stage)) {
      throw new InputError(
        `${placed.task.source}: with --with a node has one drain, and at most one reboot within it, so this ${placed.task.step} has no place`,
        { fix: "Run that playbook by itself, with `kuberoll run`." },
      );
    }
    stage = next;
    return { placed, stage };
  });
}

/** `own` has a drain. Each of `others` is one playbook's tasks, whose work goes ahead of that of `own`. */
export function mergeIntoDrain(own: readonly Placed[], others: readonly Placed[][]): Placed[] {
  const steps = own.map(({ task }) => stepOf(task));
  const supplied = new Set(steps.map(({ name }) => name));
  const all = others.flatMap(staged).filter(({ placed }) => {
    const step = stepOf(placed.task);
    if (step.role !== "support") return true;
    const isNew = !supplied.has(step.name) && !takesOut(step) && step.effect !== "uncordons";
    supplied.add(step.name);
    return isNew;
  });
  const at = (stage: Stage): Placed[] => all.filter((it) => it.stage === stage).map(({ placed }) => placed);

  const cordon = steps.findIndex(takesOut);
  const drain = steps.findIndex(({ effect }) => effect === "drains");
  const found = steps.findIndex(({ effect }, index) => index > drain && effect === "uncordons");
  const uncordon = found < 0 ? own.length : found;
  const work = own.slice(drain + 1, uncordon);
  const reboot = work.findIndex(isReboot);
  const reboots = [...at("rebooting"), ...work.slice(Math.max(reboot, 0), reboot + 1)];
  return [
    ...own.slice(0, cordon),
    ...at("in-service"),
    ...own.slice(cordon, drain),
    ...at("cordoned"),
    ...own.slice(drain, drain + 1),
    ...at("drained"),
    ...work.slice(0, Math.max(reboot, 0)),
    ...reboots.map((placed) => ({ ...placed, isShared: reboots.length > 1 })),
    ...at("rebooted"),
    ...work.slice(reboot + 1),
    ...at("settled"),
    ...own.slice(uncordon),
    ...at("returned"),
  ];
}
