import {
  type HostPlay,
  hostPlaysOf,
  type PlannedTask,
  type Schedule,
  type ScheduledPlay,
} from "../plan/schedule-types.js";
import { InputError } from "../util/errors.js";

/** Kubespray's `upgrade_node_confirm`: `--confirm-each` for one host, in the plays that disturb it. */
export function asksFirst(play: ScheduledPlay, { settings }: HostPlay): boolean {
  return play.disruptive && settings.confirm;
}

function isQuestion({ pending, isSureToRun, step, task }: PlannedTask): boolean {
  return pending && isSureToRun === true && step.asks?.(task.args) === true;
}

/** For a run that nobody attends. It would otherwise find out with a node cordoned. */
export function refuseQuestions(schedule: Schedule): void {
  for (const play of schedule) {
    for (const hostPlay of hostPlaysOf(play)) {
      const source = asksFirst(play, hostPlay)
        ? `${hostPlay.vars.origin("upgrade_node_confirm")}: upgrade_node_confirm`
        : hostPlay.tasks.find(isQuestion)?.task.source;
      if (source === undefined) continue;
      throw new InputError(`${source} asks a question on ${hostPlay.hostName}, and nobody is there to answer`, {
        fix: "Run the same command in a terminal, or do without the question.",
      });
    }
  }
}
