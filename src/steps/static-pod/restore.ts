import type { ScopedEntry } from "../../survey/journal-entries.js";
import { sleep } from "../../util/clock.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import type { HostContext } from "../context.js";
import { awaitedApiServer } from "../gates/control-plane.js";
import type { Change } from "./change.js";

/** For changes to a control plane's own manifests, when there may be no API, and no journal to write to. */

type Changes = readonly ScopedEntry<Change>[];

export function awaitOwnApiServer({ host, waitUntil }: HostContext): Promise<void> {
  return waitUntil(() => awaitedApiServer(host), { pollMs: SECOND / 2, fix: "Look at that API server's log." });
}

/** Returns whether any manifest was another. */
export async function restoreManifests({ host, journal, notice }: HostContext, changes: Changes): Promise<boolean> {
  let isRestored = false;
  for (const entry of changes) {
    const { path, backup } = journal.get(entry) ?? {};
    const old = backup && (await host.readFile(backup.path));
    if (!path || !old || (await host.readFile(path))?.content === old.content) continue;
    await host.writeFile(path, old.content, { mode: backup.mode });
    notice("info", `The old ${path} is back.`);
    isRestored = true;
  }
  return isRestored;
}

/** With no API there is no plan, and this host's change may be the reason. */
export async function reviveApiServer(context: HostContext, changes: Changes): Promise<void> {
  const { survey, clock, host } = context;
  if (survey.cluster.value) return;
  context.emit({ type: "waiting", reason: "its API server to come up with the new settings" });
  for (const began = clock.now(); clock.now() - began < MINUTE; await sleep(clock, SECOND))
    if (!(await awaitedApiServer(host))) return;
  await restoreManifests(context, changes);
}
