import type { Member } from "../../survey/types.js";
import { surveyedFacts } from "../modules/place-of-work.js";
import type { StepContext } from "../step.js";
import { expiredOn } from "./expiry.js";

/** While certificates are still expired elsewhere, some checks cannot pass. The run keeps a list of those it owes. */

type Context = StepContext<unknown>;
type Standing = "unproven" | "proven";

export function standingOf({ notes }: Context, hostName: string): Standing | undefined {
  return notes.run.get<Standing>(`certificates/renewed/${hostName}`);
}

export function setStanding({ notes }: Context, hostName: string, standing: Standing): Promise<void> {
  return notes.run.set(`certificates/renewed/${hostName}`, standing);
}

export function markUnheard({ notes }: Context, hostName: string): Promise<void> {
  return notes.run.set(`certificates/unheard/${hostName}`, true);
}

export function isUnheard({ notes }: Context, hostName: string): boolean {
  return notes.run.get(`certificates/unheard/${hostName}`) === true;
}

function stillExpired(context: Context, { name, isControlPlane }: Member): string[] {
  return isControlPlane && !standingOf(context, name) ? expiredOn(surveyedFacts(context, name)) : [];
}

export function isStillExpired(context: Context, member: Member): boolean {
  return stillExpired(context, member).length > 0;
}

/** Whether most members of a stacked etcd have certificates with which they can speak to each other. */
export function canHaveQuorum(context: Context): boolean {
  const controlPlanes = context.survey.members.filter(({ isControlPlane }) => isControlPlane);
  const cutOff = controlPlanes.filter((member) =>
    stillExpired(context, member).some((name) => name.startsWith("etcd/")),
  );
  return cutOff.length < controlPlanes.length / 2;
}
