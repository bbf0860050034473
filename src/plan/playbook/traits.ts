import { disrupts, type Step, takesOut } from "../../steps/step.js";
import { stepOf } from "../host-tasks.js";
import type { Play, Playbook } from "./types.js";
export function upgrades(playbook: Playbook): boolean {
  return playbook.plays.some((play) => play.tasks.some((task) => stepOf(task).role === "upgrade"));
}

export function worksOffline(playbook: Playbook): boolean {
  return playbook.plays.every((play) => play.tasks.every((task) => stepOf(task).worksOffline));
}

export function restores(playbook: Playbook): boolean {
  return playbook.plays.some((play) => play.tasks.some((task) => stepOf(task).effect === "replaces-etcd"));
}

export function changesNothing(playbook: Playbook): boolean {
  const tasks = playbook.plays.flatMap((play) => play.tasks);
  return tasks.length > 0 && tasks.every((task) => stepOf(task).changesNothing);
}

/** Whether it is for a cluster in any state, and so is planned from the hosts alone. */
export function goesByHosts(playbook: Playbook): boolean {
  return restores(playbook) || changesNothing(playbook);
}

export function isDisruptive(play: Play): boolean {
  return play.tasks.some((task) => disrupts(stepOf(task)) || takesOut(stepOf(task)));
}

export function drains(play: Play): boolean {
  return play.tasks.some((task) => stepOf(task).effect === "drains");
}

export function hasStepThatGoes(playbook: Playbook, direction: Step["goes"]): boolean {
  return playbook.plays.some((play) => play.tasks.some((task) => stepOf(task).goes === direction));
}

export function rollsBack(playbook: Playbook): boolean {
  return hasStepThatGoes(playbook, "back");
}

/** `upgrades` holds for a rollback too. */
export function goesForward(playbook: Playbook): boolean {
  return upgrades(playbook) && !rollsBack(playbook);
}
