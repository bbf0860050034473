import type { InstalledPackages, NodeFacts, PackageName } from "../../host/facts.js";
import { hasSucceeded, isUnended } from "../../host/job-status.js";
import type { FactsOptions, Host, Job } from "../../host/types.js";
import { isKubeletShortOf, isShortOf } from "../../survey/direction.js";
import type { Entry } from "../../survey/journal-entries.js";
import { runEntry } from "../../survey/journal-entries.js";
import { KuberollError } from "../../util/errors.js";
import { type HostContext, type HostOfPlay, requireMember, requireTarget } from "../context.js";
import { jobOutput } from "../evidence.js";
import { StepError } from "../step-error.js";

const MOST_TRIES = 3;

export const holdsEntry = (hostName: string): Entry<PackageName[]> => runEntry(`holds/${hostName}`);

function noKubelet({ name }: Host): never {
  throw new KuberollError(`${name} no longer has a kubelet`, { fix: "Install it again, then run the same command." });
}

export async function nodeFacts({ host }: HostContext, options?: FactsOptions): Promise<NodeFacts> {
  return (await host.facts(options)).node ?? noKubelet(host);
}

export async function installedPackages({ host }: HostContext): Promise<InstalledPackages> {
  return (await host.installedPackages()) ?? noKubelet(host);
}

/** kubectl is upgraded where it is installed, and never added. */
export function outdatedPackages(
  context: HostOfPlay,
  { versions }: Pick<NodeFacts, "versions">,
  among: readonly PackageName[],
): PackageName[] {
  const isPresent = (name: PackageName): boolean => name !== "kubectl" || versions.kubectl !== undefined;
  return among.filter((name) => isPresent(name) && isShortOf(context.survey, versions[name], requireTarget(context)));
}

export function needsKubelet(context: HostOfPlay): boolean {
  return isKubeletShortOf(context.survey, requireMember(context), requireTarget(context));
}

/** An install lifts the holds while it works, so they are recorded before the first. */
export function recordedHolds({ journal, hostName }: HostContext, facts: InstalledPackages): Promise<PackageName[]> {
  return journal.remember(holdsEntry(hostName), () => facts.install.held);
}

export function repairPackages(context: HostContext, hold: PackageName[]): Promise<void> {
  const job: Job = { kind: "repair-packages", hold };
  return completeJob(context, job, "the repair of its packages", "Fix its packages by hand");
}

/** Finishes a package transaction that was cut short, and puts back the holds that it lifted. */
export async function abortInstall(context: HostContext): Promise<void> {
  const install = context.member?.facts?.node.install;
  const hold = context.journal.get(holdsEntry(context.hostName));
  if (install && hold && (install.interrupted || hold.some((name) => !install.held.includes(name))))
    await repairPackages(context, hold);
}

/** Runs a job to success. One that a reboot cut short, or that failed under an earlier command, is run again. */
export async function completeJob(context: HostContext, job: Job, what: string, fix: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    const status = await context.runJob(job);
    if (hasSucceeded(status)) return;
    if (tries < MOST_TRIES && (isUnended(status) || status.isStale)) {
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

/** The versions that a host will have once these jobs have run. */
export function installedAfter({ versions }: Pick<NodeFacts, "versions">, jobs: readonly Job[]): NodeFacts["versions"] {
  const installs = jobs.flatMap((job) =>
    job.kind === "install" ? job.packages.map((name) => [name, job.version]) : [],
  );
  return { ...versions, ...Object.fromEntries(installs) };
}
