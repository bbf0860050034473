import { escapeTemplate } from "../../ansible/jinja/escape.js";
import type { Playbook, Task } from "../../plan/playbook/types.js";
import type { ClusterCopy } from "../../plan/saved/copy-schema.js";
import type { Plan, PlanStep } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { pause } from "../../steps/modules/pause.js";
import { drain } from "../../steps/node/drain.js";
import type { Effect } from "../../steps/step.js";
import { groupBy } from "../../util/collections.js";

const PLACES: readonly (Effect | undefined)[] = ["cordons", "drains", "settles", "uncordons"];

/** Its `source` is the step that it stands for. */
function taskOf({ name, step, with: guest, estimatedSeconds: seconds = 0 }: PlanStep): Task {
  const work = guest
    ? { step: pause.name, args: { seconds, prompt: "a task of --with, which is not run" } }
    : { step, args: {} };
  return { ...work, name: escapeTemplate(name), when: [], until: [], environment: {}, runOnce: false, source: step };
}

/** One host's tasks of `--with` in one play, among the steps that give them their places in a drain. */
function tasksOf(steps: readonly PlanStep[]): Task[] {
  const own = steps.filter(({ hook }) => !hook);
  const tasks = own.filter((it) => it.with || PLACES.includes(findStep(it.step)?.effect)).map(taskOf);
  const [other] = own.filter((it) => !it.with);
  const lacksDrain = other && !tasks.some(({ step }) => findStep(step)?.effect === "cordons");
  return lacksDrain ? [taskOf({ ...other, step: drain.name }), ...tasks] : tasks;
}

/** What a plan has of `--with`, as a playbook whose tasks only take their time. */
export function standInsFor({ steps }: Plan, copy: ClusterCopy): Playbook[] {
  const copied = new Set(copy.hosts.map(({ name }) => name));
  const hostPlays = [...groupBy(steps, ({ play, version, host }) => JSON.stringify([play, version, host])).values()];
  const drafts = hostPlays.flatMap((all) => {
    const first = all.find((step) => step.with && copied.has(step.host));
    return first ? { host: first.host, name: escapeTemplate(first.play), tasks: tasksOf(all) } : [];
  });
  const plays = [...groupBy(drafts, ({ name, tasks }) => JSON.stringify([name, tasks])).values()].flatMap((alike) => {
    const hosts = escapeTemplate(alike.map(({ host }) => host).join(","));
    return alike
      .slice(0, 1)
      .map(({ name, tasks }) => ({ name, hosts, serial: [], vars: {}, tasks, source: "the plan" }));
  });
  return plays.length > 0 ? [{ name: "stand-ins", directory: ".", text: "", plays }] : [];
}
