import { commandsOf } from "../host/job-commands.js";
import type { Job } from "../host/types.js";
import type { JobsContext } from "../steps/context.js";
import { installedAfter } from "../steps/upgrade/packages.js";
import { getOrSet } from "../util/collections.js";
import { hostPlaysOf, type PlannedTask, type Schedule } from "./schedule-types.js";

/** The kubeadm and package commands of each task that has some. */
export function foreseeCommands(
  schedule: Schedule,
  run: Pick<JobsContext, "survey" | "path" | "findings" | "edits">,
): Map<PlannedTask, string[]> {
  const commands = new Map<PlannedTask, string[]>();
  const jobsByHost = new Map<string, Job[]>();
  const jobsSoFar = (hostName: string): Job[] => getOrSet(jobsByHost, hostName, () => []);
  for (const play of schedule) {
    for (const { key, hostName, member, settings, tasks } of hostPlaysOf(play)) {
      const context = { ...run, hostName, member, settings, target: play.version, playKey: key, jobsSoFar };
      for (const planned of tasks.filter(({ pending, isSkipped }) => pending && !isSkipped)) {
        const { step, task } = planned;
        const node = task.delegateTo === undefined ? member?.facts?.node : undefined;
        const jobs = step.jobs?.(context) ?? [];
        const lines = jobs.flatMap((job) =>
          commandsOf(job, node && { ...node, versions: installedAfter(node, jobsSoFar(hostName)) }),
        );
        jobsSoFar(hostName).push(...jobs);
        if (lines.length > 0 && !task.noLog) commands.set(planned, lines);
      }
    }
  }
  return commands;
}
