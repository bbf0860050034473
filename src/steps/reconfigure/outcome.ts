import { type Entry, runEntry } from "../../survey/journal-entries.js";
import { listOf } from "../../util/text.js";
import type { HostContext, StepContext } from "../context.js";
import { StepError } from "../step-error.js";
import type { Kind } from "./fields.js";
import { labelOf } from "./wish.js";

const changedEntry = (kind: Kind, hostName: string): Entry<true> => runEntry(`reconfigured/${kind}/${hostName}`);

export function recordChanged({ journal, hostName }: HostContext, kind: Kind): Promise<void> {
  return journal.set(changedEntry(kind, hostName), true);
}

/** How the cluster stands once this host is as it was. */
export function standing({ survey, journal, hostName }: HostContext, kind: Kind): string {
  const changed = survey.members
    .filter(({ name }) => name !== hostName && journal.get(changedEntry(kind, name)))
    .map(({ name }) => name);
  if (changed.length === 0)
    return `${labelOf(kind)} is unchanged, and this run has given the ${kind} to no other host.`;
  return `${labelOf(kind)} is unchanged. The new ${kind} came up on ${listOf(changed)}, and stays there: to take it back, reconfigure with the old values.`;
}

/** Undoes the change on this host, and gives the failure that says so. */
export async function undone(
  context: StepContext,
  kind: Kind,
  failure: StepError,
  undo: () => Promise<void>,
  wasChanged = true,
): Promise<StepError> {
  const trouble = await context.run.rollBack(undo).then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof StepError) return error;
      throw error;
    },
  );
  const outcome = trouble
    ? `Going back failed too: ${trouble.message}`
    : wasChanged
      ? `The change is undone on ${context.hostName}, which is healthy again.`
      : `Nothing was changed on ${context.hostName}.`;
  return new StepError(failure.message, {
    details: [outcome, standing(context, kind)],
    logs: failure.logs,
    fix: trouble?.fix ?? "Correct the file, or what it needs on the host, then run the same command again.",
  });
}
