import type { Entry } from "../../survey/journal-entries.js";
import { runEntry } from "../../survey/journal-entries.js";
import type { Member } from "../../survey/types.js";
import type { StepContext } from "../context.js";
import { surveyedFacts } from "../modules/place-of-work.js";
import { expiredOn } from "./expiry.js";

/** While certificates are still expired elsewhere, some checks cannot pass. The run keeps a list of those it owes. */

/** Whether the health of a control plane with renewed certificates has been seen. */
export const renewalEntry = (hostName: string): Entry<"unproven" | "proven"> =>
  runEntry(`certificates/renewed/${hostName}`);
/** For a renewed kubelet that has yet to be heard from. */
export const unheardEntry = (hostName: string): Entry<true> => runEntry(`certificates/unheard/${hostName}`);

function stillExpired(context: StepContext, { name, isControlPlane }: Member): string[] {
  return isControlPlane && !context.journal.get(renewalEntry(name)) ? expiredOn(surveyedFacts(context, name)) : [];
}

export function isStillExpired(context: StepContext, member: Member): boolean {
  return stillExpired(context, member).length > 0;
}

/** Whether most members of a stacked etcd have certificates with which they can speak to each other. */
export function canHaveQuorum(context: StepContext): boolean {
  const controlPlanes = context.survey.members.filter(({ isControlPlane }) => isControlPlane);
  const cutOff = controlPlanes.filter((member) =>
    stillExpired(context, member).some((name) => name.startsWith("etcd/")),
  );
  return cutOff.length < controlPlanes.length / 2;
}
