import type { Variables } from "../ansible/inventory/types.js";
import { pause } from "../steps/modules/pause.js";
import { duration, readVariable, yesOrNo } from "../survey/variable-kinds.js";
import { SECOND } from "../util/duration.js";
import type { HookName, Task } from "./playbook/types.js";

/** Kubespray's pauses around a node's work, as tasks at the end of the hooks in those places. */
export function kubesprayPauses(vars: Variables, hook: HookName): Task[] {
  function paused(name: string, args: Task["args"]): Task[] {
    const source = `${vars.origin(name)}: ${name}`;
    return [
      {
        name: `Pause for ${name}`,
        step: pause.name,
        args,
        when: [],
        until: [],
        environment: {},
        runOnce: false,
        source,
      },
    ];
  }
  function wait(name: string): Task[] {
    const ms = readVariable(vars, name, duration);
    return ms ? paused(name, { seconds: ms / SECOND }) : [];
  }

  if (hook === "kuberoll_before_drain") return wait("upgrade_node_pause_seconds");
  if (hook !== "kuberoll_before_uncordon") return [];
  return readVariable(vars, "upgrade_node_post_upgrade_confirm", yesOrNo)
    ? paused("upgrade_node_post_upgrade_confirm", { prompt: "Uncordon it?" })
    : wait("upgrade_node_post_upgrade_pause_seconds");
}
