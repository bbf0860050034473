import { type Draft, perMember, unchecked } from "../checks/findings.js";
import type { Finding } from "../checks/types.js";
import type { AdminHost } from "../host/backend.js";
import type { HostReader } from "../host/types.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { groupBy, mapLimited } from "../util/collections.js";
import { attempt } from "../util/reading.js";
import type { Turn } from "./schedule-types.js";
import { renderWorker } from "./task-values.js";

interface Site {
  readonly admin: Pick<AdminHost, "readFile">;
  host(name: string): HostReader;
}

function isNote({ severity }: Draft): boolean {
  return severity === "info";
}

/** Asks each step that is to run what it would break, and where. */
export async function checkTasks(site: Site, turns: readonly Turn[]): Promise<Finding[]> {
  const due = turns.flatMap(({ slots }) =>
    slots.flatMap(({ step, task, toCheck }) => (toCheck ? [{ step, task, toCheck }] : [])),
  );
  const results = await mapLimited(due, HOSTS_AT_ONCE, async ({ step, task, toCheck }) => {
    // A delegate may not be known until the task is reached.
    const { value: name } = await attempt(async () => renderWorker(task, toCheck.vars, toCheck.hostName));
    if (name === undefined) return [];
    const { value, error } = await attempt(async () =>
      step.check?.({ ...toCheck, host: site.host(name), admin: site.admin }),
    );
    const drafts: Draft[] = error === undefined ? (value ?? []) : [unchecked(`what ${step.name} would do`, error)];
    return drafts.map((draft) => ({ name, draft }));
  });
  const hosts = [...groupBy(results.flat(), ({ name }) => name)].map(([name, found]) => ({
    name,
    drafts: [...new Map(found.map(({ draft }) => [draft.message, draft])).values()],
  }));
  // A note tells of its own host, so it is not summed up with the others.
  const notes = hosts.flatMap(({ name, drafts }) => drafts.filter(isNote).map((note) => ({ ...note, subject: name })));
  return [...perMember(hosts, ({ drafts }) => drafts.filter((draft) => !isNote(draft))), ...notes];
}
