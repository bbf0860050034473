import type { AdminHost } from "../../host/backend.js";
import type { HostFacts } from "../../host/facts.js";
import type { Host } from "../../host/types.js";
import { InputError } from "../../util/errors.js";
import { lastLines } from "../../util/text.js";
import type { PlanContext, StepContext } from "../context.js";
import { StepError } from "../step-error.js";

/** What the admin host and the task's host can both do. */
export function placeOfWork(context: StepContext): AdminHost | Host {
  return context.onAdminHost ? context.admin : context.host;
}

export async function runOnAdminHost(admin: AdminHost, script: string): Promise<void> {
  const { code, stderr } = await admin.run({ script, environment: {} });
  if (code !== 0) throw new StepError(`${script} gave exit code ${code}`, { details: lastLines(stderr, 5) });
}

export function surveyedFacts({ survey }: PlanContext, hostName: string): HostFacts | undefined {
  return survey.contacts.find((contact) => contact.host.name === hostName)?.facts;
}

/** The runner guards the play's host. Another node would be disturbed with no drain and past --max-unavailable. */
export function refuseUnguardedHost(context: StepContext, step: string): void {
  const { onAdminHost, host, hostName, survey } = context;
  if (onAdminHost) throw new InputError(`${step} cannot run on the admin host`, { fix: "Remove delegate_to." });
  const isNode = survey.members.some((member) => member.name === host.name);
  if (host.name !== hostName && (isNode || survey.etcdHosts?.has(host.name))) {
    throw new InputError(`${step} cannot be delegated to ${host.name}, which ${isNode ? "is a node" : "runs etcd"}`, {
      fix: `Give ${host.name} a play of its own.`,
    });
  }
}
