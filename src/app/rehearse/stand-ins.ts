import { escapeTemplate } from "../../ansible/jinja/escape.js";
import type { Play, Playbook, Task } from "../../plan/playbook/types.js";
import type { ClusterCopy } from "../../plan/saved/copy-schema.js";
import type { Plan, PlanStep } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { pause } from "../../steps/modules/pause.js";
import { drain } from "../../steps/node/drain.js";
import type { Effect } from "../../steps/step.js";
import { groupBy } from "../../util/collections.js";

/** Playbooks made from a plan's steps, for work that the copy cannot do. The drains are made, and the rest only takes its time. */

const PLACES: readonly (Effect | undefined)[] = ["cordons", "drains", "settles", "uncordons"];

/** Its `source` is the step that it stands for. */
function taskOf({ name, step, estimatedSeconds: seconds = 0 }: PlanStep): Task {
  const work =
    findStep(step)?.role === "support"
      ? { step, args: {} }
      : { step: pause.name, args: { seconds, prompt: "work that a rehearsal does not do" } };
  return { ...work, name: escapeTemplate(name), when: [], until: [], environment: {}, runOnce: false, source: step };
}

/** `pick` is given one host's steps in one play. Hosts that have the same tasks share a play. */
function playsOf({ steps, maxUnavailable }: Plan, copy: ClusterCopy, pick: (steps: PlanStep[]) => PlanStep[]): Play[] {
  const roles = new Map(copy.hosts.map(({ name, role }) => [name, role]));
  const own = steps.filter(({ hook, host }) => !hook && roles.has(host));
  const hostPlays = [...groupBy(own, ({ play, version, host }) => JSON.stringify([play, version, host])).values()]
    .map(pick)
    .flatMap((all) =>
      all.slice(0, 1).map(({ play, host }) => ({ play, host, role: roles.get(host), tasks: all.map(taskOf) })),
    );
  const alike = groupBy(hostPlays, ({ play, role, tasks }) => JSON.stringify([play, role, tasks]));
  return [...alike.values()].flatMap((group) =>
    group.slice(0, 1).map(({ play, role, tasks }) => ({
      name: escapeTemplate(play),
      hosts: escapeTemplate(group.map(({ host }) => host).join(",")),
      serial: [role === "worker" ? maxUnavailable : 1],
      vars: {},
      tasks,
      source: "the plan",
    })),
  );
}

/** For a change of settings, of which the copy has none. */
export function standInPlaybook(plan: Plan, copy: ClusterCopy): Playbook {
  return { name: plan.playbook, directory: ".", text: "", plays: playsOf(plan, copy, (steps) => steps) };
}

/** The tasks of `--with`, among the steps that give them their places in a drain. */
function guestSteps(steps: PlanStep[]): PlanStep[] {
  if (!steps.some((it) => it.with)) return [];
  const effectOf = ({ step }: PlanStep): Effect | undefined => findStep(step)?.effect;
  const picked = steps.filter((it) => it.with || PLACES.includes(effectOf(it)));
  const other = steps.find((it) => !it.with);
  // A node that is alone has no cordon.
  return other && !picked.some((it) => effectOf(it) === "cordons")
    ? [{ ...other, step: drain.name }, ...picked]
    : picked;
}

export function standInGuests(plan: Plan, copy: ClusterCopy): Playbook[] {
  const plays = playsOf(plan, copy, guestSteps);
  return plays.length > 0 ? [{ name: "stand-ins", directory: ".", text: "", plays }] : [];
}
