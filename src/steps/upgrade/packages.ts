import { type InstalledPackages, type NodeFacts, PACKAGE_NAMES, type PackageName } from "../../host/facts.js";
import type { FactsOptions, Host, Job } from "../../host/types.js";
import { hasSucceeded } from "../../run/jobs.js";
import type { Member } from "../../survey/types.js";
import { KuberollError } from "../../util/errors.js";
import { isOlder } from "../../util/version.js";
import { jobOutput } from "../evidence.js";
import { type StepContext, StepError } from "../step.js";

const MOST_TRIES = 3;

export function holdsNote(hostName: string): string {
  return `holds/${hostName}`;
}

function noKubelet({ name }: Host): never {
  throw new KuberollError(`${name} no longer has a kubelet`, { fix: "Install it again, then run the same command." });
}

export async function nodeFacts(
  { host }: Pick<StepContext<unknown>, "host">,
  options?: FactsOptions,
): Promise<NodeFacts> {
  return (await host.facts(options)).node ?? noKubelet(host);
}

export async function installedPackages({ host }: Pick<StepContext<unknown>, "host">): Promise<InstalledPackages> {
  return (await host.installedPackages()) ?? noKubelet(host);
}

/** kubectl is upgraded where it is installed, and never added. */
export function outdatedPackages(
  { versions }: Pick<NodeFacts, "versions">,
  target: string,
  among: readonly PackageName[] = PACKAGE_NAMES,
): PackageName[] {
  return among.filter(
    (name) => (name !== "kubectl" || versions.kubectl !== undefined) && isOlder(versions[name], target),
  );
}

/** An older one that is installed would take over at the next restart. */
export function isKubeletBehind({ kubeletVersion, facts }: Member, target: string): boolean {
  return isOlder(kubeletVersion, target) || isOlder(facts?.node.versions.kubelet ?? target, target);
}

/** An install lifts the holds while it works, so they are recorded before the first. */
export function recordedHolds(
  { notes, hostName }: StepContext<unknown>,
  facts: InstalledPackages,
): Promise<PackageName[]> {
  return notes.run.remember(holdsNote(hostName), () => facts.install.held);
}

export function repairPackages(context: StepContext<unknown>, hold: PackageName[]): Promise<void> {
  const job: Job = { kind: "repair-packages", hold };
  return completeJob(context, job, "the repair of its packages", "Fix its packages by hand");
}

/** Runs a job to success. One that a reboot cut short, or that failed under an earlier command, is run again. */
export async function completeJob(context: StepContext<unknown>, job: Job, what: string, fix: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    const status = await context.runJob(job);
    if (hasSucceeded(status)) return;
    const wasKilled = status.state !== "exited" || (status.code ?? 0) > 128;
    if (tries < MOST_TRIES && (wasKilled || context.run.lastJobWasStale())) {
      if ("hold" in job && job.kind !== "repair-packages" && (await installedPackages(context)).install.interrupted)
        await repairPackages(context, job.hold);
      continue;
    }
    throw new StepError(
      `${context.hostName}: ${what} ${status.state === "exited" ? `failed with code ${status.code}` : "was cut short again and again"}`,
      {
        logs: jobOutput(what, status),
        fix: `${fix}, then run the same command again.`,
      },
    );
  }
}
