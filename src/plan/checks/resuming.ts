import type { InventoryHost } from "../../ansible/inventory/types.js";
import { CLUSTER } from "../../checks/findings.js";
import type { Finding } from "../../checks/types.js";
import type { UnfinishedRun } from "../../survey/journal.js";
import { ATTEMPTED_AT, allEntries, hostPlayEntry, TOUCHED } from "../../survey/journal-entries.js";
import type { Survey } from "../../survey/types.js";
import { groupBy } from "../../util/collections.js";
import { DAY } from "../../util/duration.js";
import { listOf, plural } from "../../util/text.js";
import { addedGuests, alteredPlays, missingVariables, type Outline } from "../outline.js";

/** Resuming passes over what is finished, so it must still be the same run, and a recent one. */

const STALE_AFTER_MS = 7 * DAY;
const AFRESH = "To start afresh on every host, run `kuberoll abort` first.";

export interface AlteredTask {
  host: string;
  task: string;
}

function altered(message: string, fix: string, ifAccepted: string): Finding {
  return { id: "run-altered", severity: "blocker", subject: CLUSTER, message, fix: `${fix} ${AFRESH}`, ifAccepted };
}

function otherPlaybook(unfinished: UnfinishedRun, outline: Outline): Finding[] {
  const plays = alteredPlays(unfinished, outline).map((name) => `"${name}"`);
  if (plays.length === 0) return [];
  return [
    altered(
      `The unfinished run has this playbook's name, but other content in ${listOf(plays)}. It began as \`${unfinished.command}\`.`,
      "To finish that run, give it the playbook that it began with.",
      "Hosts and tasks that the unfinished run has finished are passed over.",
    ),
  ];
}

function otherArguments(tasks: readonly AlteredTask[]): Finding[] {
  if (!tasks[0]) return [];
  const hosts = listOf([...new Set(tasks.map(({ host }) => host))]);
  return [
    altered(
      `The unfinished run did "${tasks[0].task}" on ${hosts} with other arguments than it has now.`,
      "Give the same variables as before to finish that run.",
      `The task is not run again on ${hosts}.`,
    ),
  ];
}

function lostVariables(unfinished: UnfinishedRun, outline: Outline, hosts: readonly InventoryHost[]): Finding[] {
  const byOrigin = [...groupBy(missingVariables(unfinished, outline, hosts), ({ origin }) => origin)];
  if (byOrigin.length === 0) return [];
  const named = byOrigin.map(
    ([origin, lost]) =>
      `${listOf(
        lost.map(({ name }) => name),
        20,
      )} (from ${origin})`,
  );
  return [
    altered(
      `The unfinished run began with settings that are now missing: ${named.join("; ")}.`,
      `Give them again: it began as \`${unfinished.command}\`.`,
      "The rest of the run goes without them.",
    ),
  ];
}

function lateGuests(unfinished: UnfinishedRun, outline: Outline): Finding[] {
  const added = addedGuests(unfinished, outline);
  if (added.length === 0 || !TOUCHED.in(unfinished)) return [];
  return [
    altered(
      `The unfinished run began without ${listOf(added)}, and drains no node again for that.`,
      `Finish it as it began, as \`${unfinished.command}\`, and run that playbook afterwards.`,
      "Only the nodes that the run has yet to finish get that work.",
    ),
  ];
}

function stale(unfinished: UnfinishedRun, now: number): Finding[] {
  const { startedAt, startedBy, command } = unfinished;
  const ageMs = now - Date.parse(ATTEMPTED_AT.in(unfinished) ?? startedAt);
  if (ageMs <= STALE_AFTER_MS || !TOUCHED.in(unfinished)) return [];
  const finished = allEntries(unfinished, hostPlayEntry).filter(([, state]) => state === "done");
  const hosts = [...new Set(finished.map(([key]) => key.slice(key.lastIndexOf("/") + 1)))];
  return [
    {
      id: "run-stale",
      severity: "blocker",
      subject: CLUSTER,
      message: `${startedBy} began \`${command}\` at ${startedAt}, and left it unfinished ${plural(Math.floor(ageMs / DAY), "day")} ago.${hosts.length > 0 ? ` Going on would pass over what it did on ${listOf(hosts)}.` : ""}`,
      fix: `${AFRESH} To go on with that run, pass --accept run-stale.`,
      ifAccepted: "That run is resumed.",
    },
  ];
}

export function checkResuming(
  { unfinished, takenAt }: Survey,
  outline: Outline,
  hosts: readonly InventoryHost[],
  tasks: readonly AlteredTask[],
): Finding[] {
  if (!unfinished) return [];
  const causes = [
    ...otherPlaybook(unfinished, outline),
    ...lostVariables(unfinished, outline, hosts),
    ...lateGuests(unfinished, outline),
  ];
  return [...stale(unfinished, takenAt), ...(causes.length > 0 ? causes : otherArguments(tasks))];
}
