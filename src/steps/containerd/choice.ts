import { z } from "zod";
import type { Draft } from "../../checks/findings.js";
import type { ContainerdInstall } from "../../host/containerd.js";
import type { HostReader } from "../../host/types.js";
import { containerdRow } from "../../kube/releases/companions.js";
import { type Entry, runEntry } from "../../survey/journal-entries.js";
import { CommandError, KuberollError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";
import { compareVersions, isOlder, newest, plainVersion, seriesOf } from "../../util/version.js";
import type { HostOfPlay, PlanContext } from "../context.js";
import { readingOf } from "../step.js";

/** Which containerd a host gets. */

export const UPGRADE_STEP = "upgrade_containerd";

export interface Change {
  from: string;
  to: string;
}

/** Set from just before the host's containerd is touched until the new one, or the old one again, has been seen to work. */
export const changeEntry = (hostName: string): Entry<Change> => runEntry(`containerd/${hostName}`);

/** YAML reads `2.0` as the number 2. Nothing, as an unset variable's default, leaves the choice to kuberoll. */
export function versionLike(form: RegExp, example: string): z.ZodType<string | undefined> {
  const wrong = { error: `must be a version, such as ${example}` };
  return z
    .union([z.string(), z.number()], wrong)
    .transform((given) => (Number.isInteger(given) ? `${given}.0` : String(given)).replace(/^v(?=\d)/, "") || undefined)
    .refine((version) => version === undefined || form.test(version), wrong);
}

export const versionArgument = versionLike(/^\d{1,4}\.\d{1,4}(\.\d{1,4})?$/, "2.1 or 2.1.4")
  .optional()
  .describe("Such as 2.1 or 2.1.4. Without it, the newest on offer that suits the cluster's Kubernetes.");

type Context = PlanContext<{ version?: string } | undefined>;

export interface Choice {
  /** With neither this nor `obstacle`, the host has nothing to do. */
  change?: Change;
  obstacle?: Draft;
  /** Absent once the change is under way. */
  install?: ContainerdInstall;
}

/** The version that the cluster will have when the run is over. */
export function kubernetesOf({ path, survey, member }: HostOfPlay): string | undefined {
  return path.at(-1) ?? survey.cluster.value?.configuredVersion ?? member?.kubeletVersion;
}

/** Whether containerd's makers list it for that Kubernetes. With no list, any is. */
export function isListed(context: HostOfPlay, version: string): boolean {
  const row = containerdRow(context.survey.releases, kubernetesOf(context) ?? "");
  return row.length === 0 || row.some((least) => seriesOf(least) === seriesOf(version) && !isOlder(version, least));
}

function mustBeAsked({ args, member, hostName, survey }: Context): boolean {
  const { name, version } = member?.facts?.node.runtime ?? {};
  const running = plainVersion(member?.node?.status.nodeInfo.containerRuntimeVersion);
  const isThere = version !== undefined && version === args?.version && version === running;
  return name === "containerd" && !isThere && !changeEntry(hostName).in(survey.unfinished);
}

export async function readInstall(context: Context & { host: HostReader }): Promise<ContainerdInstall | undefined> {
  const { host, args, settings } = context;
  if (!mustBeAsked(context)) return undefined;
  if (!host.findContainerd) throw new KuberollError("its backend cannot upgrade containerd");
  return host.findContainerd({ version: args?.version, mirror: settings.githubMirror }).catch((error: unknown) => {
    throw error instanceof CommandError ? new KuberollError(error.details.join(" ")) : error;
  });
}

function obstacle(id: string, message: string, fix: string): Choice {
  return { obstacle: { id, severity: "blocker", message, fix } };
}

function unavailable({ hostName, args }: Context, { kind, packages, offers, problem }: ContainerdInstall): Choice {
  const wanted = `${packages[0] ?? "containerd"}${args?.version ? ` ${args.version}` : ""}`;
  const others = offers.length > 0 ? `, only ${listOf(offers.toSorted(compareVersions).reverse())}` : "";
  const isExact = args?.version !== undefined && args.version !== seriesOf(args.version);
  const forBinaries = isExact
    ? "Check containerd_version. If the host cannot reach GitHub, set kuberoll_github_mirror."
    : "Name a release in full, as with -e containerd_version=2.1.4. If the host cannot reach GitHub, set kuberoll_github_mirror.";
  return obstacle(
    "runtime-unavailable",
    `${hostName} finds no ${args?.version ? "" : "newer "}${wanted}${others}.${problem ? ` ${problem}` : ""}`,
    kind === "binary"
      ? forBinaries
      : "Give the host a working repository that has it, or set containerd_version to one on offer.",
  );
}

function chooseAmongOffers(context: Context, install: ContainerdInstall): Choice {
  const { hostName, args } = context;
  const { version: from, runningVersion = from, offers, problem } = install;
  const wanted = args?.version;
  if (runningVersion !== from) {
    return obstacle(
      "runtime-not-restarted",
      `${hostName} runs containerd ${runningVersion}, but ${from} is installed, so there is no proven one to go back to.`,
      `Restart it on the drained node first, as \`kuberoll run reboot --limit ${hostName}\` does.`,
    );
  }
  const isWanted = (version: string): boolean => !wanted || [version, seriesOf(version)].includes(wanted);
  if (wanted && !isWanted(from) && isOlder(plainVersion(`${wanted}.0`), from)) {
    return obstacle(
      "runtime-downgrade",
      `${hostName} has containerd ${from}, and kuberoll does not downgrade it to ${wanted}.`,
      `Set containerd_version to ${seriesOf(from)} or later, for that host at least.`,
    );
  }
  const fitting = offers.filter(isWanted);
  const to = (wanted ? undefined : newest(fitting.filter((offer) => isListed(context, offer)))) ?? newest(fitting);
  if (to && isOlder(from, to)) return { change: { from, to }, install };
  // A repository that is missing, or could not be read, may be the one with the newer version.
  const isKnownNewest = wanted === from || (isWanted(from) && problem === undefined && offers.length > 0);
  return isKnownNewest ? {} : unavailable(context, install);
}

/** Undefined while the host has yet to be asked. */
export function choose(context: Context): Choice | undefined {
  const { hostName, member, survey } = context;
  const begun = changeEntry(hostName).in(survey.unfinished);
  if (begun) return { change: begun };
  // A host that was not reached is the membership check's.
  if (!member?.facts) return undefined;
  const leaveOut = "Upgrade its runtime by other means, and leave it out with --limit.";
  const { name = "a runtime that kuberoll does not know" } = member.facts.node.runtime;
  if (name !== "containerd")
    return obstacle("runtime-unsupported", `The kubelet of ${hostName} uses ${name}, not containerd.`, leaveOut);
  if (!context.args) {
    const message = `The version of containerd for ${hostName} is not known until the task is reached.`;
    return obstacle("runtime-unavailable", message, "Give it as a variable, not as an earlier task's result.");
  }
  if (!mustBeAsked(context)) return {};
  // Staging goes by the same reading, and has nothing to do for a host whose upgrade is not due.
  const reading = readingOf<ContainerdInstall>(UPGRADE_STEP, { ...context, args: { version: context.args.version } });
  if (!reading) return survey.taskReadings && {};
  return reading.value
    ? chooseAmongOffers(context, reading.value)
    : obstacle("runtime-unsupported", `Could not find how ${hostName} has containerd: ${reading.error}`, leaveOut);
}

/** An obstacle counts as work, so that it is reported. */
export function hasWork(context: Context): boolean {
  const choice = choose(context);
  return !choice || choice.change !== undefined || choice.obstacle !== undefined;
}
