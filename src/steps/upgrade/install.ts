import { PACKAGE_NAMES, type PackageName } from "../../host/facts.js";
import type { Job } from "../../host/types.js";
import { isShortOf } from "../../survey/direction.js";
import { listOf } from "../../util/text.js";
import { type HostOfPlay, type JobsContext, requireMember, requireTarget, type StepContext } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { defineStep, type StepResult } from "../step.js";
import { StepError } from "../step-error.js";
import { needsKubeadm } from "./kubeadm-need.js";
import { PREVIOUS_KUBELET, requireLegalSkew } from "./kubelet-skew.js";
import {
  abortInstall,
  completeJob,
  holdsEntry,
  installedAfter,
  installedPackages,
  needsKubelet,
  outdatedPackages,
  recordedHolds,
  repairPackages,
} from "./packages.js";

function installJob(context: HostOfPlay, packages: PackageName[], hold: PackageName[]): Job {
  const job: Job = { kind: "install", version: requireTarget(context), packages, hold };
  return context.survey.goesBack ? { ...job, downgrades: true } : job;
}

async function install(context: StepContext<NoArgs>, among: readonly PackageName[]): Promise<StepResult> {
  const version = requireTarget(context);
  let facts = await installedPackages(context);
  const hold = await recordedHolds(context, facts);
  if (among.includes("kubelet") && isShortOf(context.survey, facts.versions.kubelet, version)) {
    await context.journal.remember(PREVIOUS_KUBELET, () => facts.versions.kubelet);
  }
  const lacksHolds = hold.some((name) => !facts.install.held.includes(name));
  const packages = outdatedPackages(context, facts, among);
  if (packages.length === 0 && !facts.install.interrupted && !lacksHolds) return { changed: false };

  if (facts.install.interrupted) await repairPackages(context, hold);
  // After an interruption the binaries may be new while their packages are not, so those are installed too.
  const again = among.filter((name) => facts.versions[name] === version);
  if (facts.install.interrupted || lacksHolds) packages.push(...again);
  await completeJob(
    context,
    installJob(context, packages, hold),
    `the install of ${listOf(packages)}`,
    "Fix its package manager",
  );

  facts = await installedPackages(context);
  const [missing] = outdatedPackages(context, facts, among);
  if (missing === undefined) return { changed: true };
  throw new StepError(
    `${context.hostName}: ${missing} is at ${facts.versions[missing] ?? "no version"} after the install of ${version}`,
    {
      fix: `Look for another ${missing} earlier on its PATH, or a pin in its package manager, then run the same command again.`,
    },
  );
}

function installJobs(context: JobsContext, among: readonly PackageName[]): Job[] {
  const node = requireMember(context).facts?.node;
  if (!node) return [];
  const packages = outdatedPackages(
    context,
    { versions: installedAfter(node, context.jobsSoFar(context.hostName)) },
    among,
  );
  const hold = holdsEntry(context.hostName).in(context.survey.unfinished) ?? node.install.held;
  return packages.length > 0 ? [installJob(context, packages, hold)] : [];
}

/** A rollback needs a control plane's later kubeadm until its static pods are back. */
function withKubelet({ survey, member }: HostOfPlay): readonly PackageName[] {
  return survey.goesBack && member?.isControlPlane ? ["kubelet", "kubectl"] : PACKAGE_NAMES;
}

/** Of `among`, as the survey found the host. */
export function hasOutdated(context: HostOfPlay, among: readonly PackageName[]): boolean {
  return outdatedPackages(context, requireMember(context).facts?.node ?? { versions: {} }, among).length > 0;
}

export const installKubeadm = defineStep<NoArgs>({
  name: "install_kubeadm",
  summary: "Install kubeadm",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  typicalSeconds: () => 4,
  isNeeded: (context) => (context.survey.goesBack || needsKubeadm(context)) && hasOutdated(context, ["kubeadm"]),
  jobs: (context) => installJobs(context, ["kubeadm"]),
  apply: (context) => install(context, ["kubeadm"]),
  abort: abortInstall,
});

/** On a worker this brings kubeadm's package too, if that is still to come: installing it can make systemd reload. */
export const installKubelet = defineStep<NoArgs>({
  name: "install_kubelet",
  summary: "Install the kubelet and kubectl",
  phase: "kubelet",
  args: noArgs,
  role: "upgrade",
  upgrades: "packages",
  effect: "disturbs-node",
  typicalSeconds: () => 6,
  // Where an upgrade has gone back to its kept kubelet, the other packages have stayed ahead.
  isNeeded: (context) =>
    needsKubelet(context) || (context.survey.goesBack === true && hasOutdated(context, withKubelet(context))),
  jobs: (context) => installJobs(context, withKubelet(context)),
  async apply(context) {
    await requireLegalSkew(context);
    return install(context, withKubelet(context));
  },
  abort: abortInstall,
});
