import { escapeTemplate } from "../../ansible/jinja/escape.js";
import type { Play, Playbook, Task } from "../../plan/playbook/types.js";
import type { ClusterCopy } from "../../plan/saved/copy-schema.js";
import type { Plan, PlanStep } from "../../plan/types.js";
import { findStep } from "../../steps/index.js";
import { pause } from "../../steps/modules/pause.js";
import { groupBy } from "../../util/collections.js";

/** Its `source` is the step that it stands for. */
function taskOf({ name, step, estimatedSeconds: seconds = 0 }: PlanStep): Task {
  const work =
    findStep(step)?.role === "support"
      ? { step, args: {} }
      : { step: pause.name, args: { seconds, prompt: "a change of settings, which is not made" } };
  return { ...work, name: escapeTemplate(name), when: [], until: [], environment: {}, runOnce: false, source: step };
}

/** The copy has none of the cluster's settings. So the plan's drains are made, and its changes only take their time. */
export function standInPlaybook({ playbook, steps, maxUnavailable }: Plan, copy: ClusterCopy): Playbook {
  const roles = new Map(copy.hosts.map(({ name, role }) => [name, role]));
  const own = steps.filter(({ hook, host }) => !hook && roles.has(host));
  const hostPlays = [...groupBy(own, ({ play, host }) => JSON.stringify([play, host])).values()].flatMap((all) =>
    all.slice(0, 1).map(({ play, host }) => ({ play, host, role: roles.get(host), tasks: all.map(taskOf) })),
  );
  const alike = groupBy(hostPlays, ({ play, role, tasks }) => JSON.stringify([play, role, tasks]));
  const plays = [...alike.values()].flatMap((group): Play[] =>
    group.slice(0, 1).map(({ play, role, tasks }) => ({
      name: escapeTemplate(play),
      hosts: escapeTemplate(group.map(({ host }) => host).join(",")),
      serial: [role === "worker" ? maxUnavailable : 1],
      vars: {},
      tasks,
      source: "the plan",
    })),
  );
  return { name: playbook, directory: ".", text: "", plays };
}
