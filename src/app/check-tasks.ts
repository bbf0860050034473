import { type Draft, perMember, unchecked } from "../checks/findings.js";
import type { Finding } from "../checks/types.js";
import type { Site } from "../host/backend.js";
import { foreseenNodes } from "../plan/foreseen-nodes.js";
import type { Playbook } from "../plan/playbook/types.js";
import type { HostPlay } from "../plan/schedule-types.js";
import { renderEnvironment, renderWorker } from "../plan/task-values.js";
import { ansibleOf } from "../steps/ansible.js";
import { readingKey } from "../steps/step.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { groupBy, mapLimited } from "../util/collections.js";
import { attempt, type Reading } from "../util/reading.js";

function isNote({ severity }: Draft): boolean {
  return severity === "info";
}

/** Asks each step that is to run what it would break, and where. */
export async function checkTasks(site: Site, playbook: Playbook, hostPlays: readonly HostPlay[]): Promise<Finding[]> {
  const due = hostPlays.flatMap(({ tasks, vars }) =>
    tasks.flatMap(({ step, task, guest, toCheck }) =>
      toCheck ? [{ step, task, vars: guest?.vars ?? vars, toCheck, from: guest?.playbook ?? playbook }] : [],
    ),
  );
  const nodes = foreseenNodes(hostPlays);
  const results = await mapLimited(due, HOSTS_AT_ONCE, async ({ step, task, vars, toCheck, from: { directory } }) => {
    // A delegate may not be known until the task is reached.
    const { value: worker, error: isUnknown } = await attempt(async () => renderWorker(task, vars, toCheck.hostName));
    if (isUnknown) return [];
    const name = worker ?? site.inventory.localhost.name;
    const { value: environment = {} } = await attempt(async () => renderEnvironment(task, vars));
    const { value, error } = await attempt(async () =>
      step.check?.({
        ...toCheck,
        // A task on localhost has none.
        get host() {
          return site.host(name);
        },
        onAdminHost: worker === undefined,
        foreseen: nodes.get(name),
        admin: site.admin,
        directory,
        environment,
        ansible: ansibleOf(site, directory),
      }),
    );
    const drafts: (Draft | Finding)[] =
      error === undefined ? (value ?? []) : [unchecked(`what ${step.name} would do`, error, name)];
    return drafts.map((draft) => ({ name, draft }));
  });
  const aboutOthers = results.flat().flatMap(({ draft }) => ("subject" in draft ? draft : []));
  const aboutHosts = results.flat().filter(({ draft }) => !("subject" in draft));
  const hosts = [...groupBy(aboutHosts, ({ name }) => name)].map(([name, found]) => ({
    name,
    drafts: [...new Map(found.map(({ draft }) => [draft.message, draft])).values()],
  }));
  // A note tells of its own host, so it is not summed up with the others.
  const notes = hosts.flatMap(({ name, drafts }) => drafts.filter(isNote).map((note) => ({ ...note, subject: name })));
  return [...aboutOthers, ...perMember(hosts, ({ drafts }) => drafts.filter((draft) => !isNote(draft))), ...notes];
}

/** Has each step that is to run read what it needs of its host, beyond the survey. */
export async function readForTasks(site: Site, hostPlays: readonly HostPlay[]): Promise<Map<string, Reading<unknown>>> {
  const due = hostPlays.flatMap(({ tasks }) =>
    tasks.flatMap(({ step, toCheck }) => (step.read && toCheck?.args !== undefined ? [{ step, toCheck }] : [])),
  );
  const readings = await mapLimited(due, HOSTS_AT_ONCE, async ({ step, toCheck }) => {
    const reading = await attempt(async () =>
      step.read?.({ ...toCheck, host: site.host(toCheck.hostName), admin: site.admin }),
    );
    return [readingKey(step.name, toCheck), reading] as const;
  });
  return new Map(readings);
}
