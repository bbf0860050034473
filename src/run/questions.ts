import { type Schedule, type ScheduledPlay, type Slot, type Turn, turnsOf } from "../plan/schedule-types.js";
import { InputError } from "../util/errors.js";

/** Kubespray's `upgrade_node_confirm`: `--confirm-each` for one host, in the plays that disturb it. */
export function asksFirst(play: ScheduledPlay, { settings }: Turn): boolean {
  return play.disruptive && settings.confirm;
}

function isQuestion({ pending, isSureToRun, task: { step, args } }: Slot): boolean {
  return pending && isSureToRun === true && step === "pause" && !("seconds" in args || "minutes" in args);
}

/** For a run that nobody attends. It would otherwise find out with a node cordoned. */
export function refuseQuestions(schedule: Schedule): void {
  for (const play of schedule) {
    for (const turn of turnsOf(play)) {
      const source = asksFirst(play, turn)
        ? `${turn.vars.origin("upgrade_node_confirm")}: upgrade_node_confirm`
        : turn.slots.find(isQuestion)?.task.source;
      if (source === undefined) continue;
      throw new InputError(`${source} asks a question on ${turn.hostName}, and nobody is there to answer`, {
        fix: "Run the same command in a terminal, or do without the question.",
      });
    }
  }
}
