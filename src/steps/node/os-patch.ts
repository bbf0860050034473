import { z } from "zod";
import type { Draft } from "../../checks/findings.js";
import { CLUSTER } from "../../checks/findings.js";
import { type HostFacts, PACKAGE_NAMES } from "../../host/facts.js";
import type { Update } from "../../host/types.js";
import { taskEntry } from "../../survey/journal-entries.js";
import { CommandError } from "../../util/errors.js";
import { lastLines, listOf, plural } from "../../util/text.js";
import { seriesOf } from "../../util/version.js";
import type { CheckContext } from "../context.js";
import { flag } from "../modules/argument-types.js";
import { refuseUnguardedHost } from "../modules/place-of-work.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";

const NOTHING_TO_DO = /^(0 upgraded, 0 newly installed, 0 to remove|Nothing to do|No packages marked for update)/m;

const UNAVAILABLE = "updates-unavailable";
/** As they were before the patching. */
const VERSIONS = taskEntry<string>("versions");
const RUNTIME = taskEntry<string>("runtime");

const args = z.strictObject({
  // A resumed run compares its arguments with the journal's, in which "no" is written as nothing.
  upgrade_runtime: flag
    .transform((isAsked) => isAsked || undefined)
    .optional()
    .describe("Let the container runtime move to a later major or minor version."),
});
type Args = z.infer<typeof args>;

export const osPatch = defineStep({
  name: "os_patch",
  summary: "Upgrade the system's packages, except Kubernetes' own.",
  args,
  role: "task",
  effect: "disturbs-node",
  anyHost: true,
  typicalSeconds: () => 120,
  jobs: () => [{ kind: "patch-os" }],
  check: checkUpdates,
  async apply(context) {
    refuseUnguardedHost(context, "os_patch");
    const { host, journal, runJob, run, args } = context;
    const before = await journal.remember(VERSIONS, async () => kubernetesVersions(await host.facts()));
    const runtime = await journal.remember(RUNTIME, async () => runtimeSeries(await host.facts()));
    const skipUnreachable = run.findings.some(
      ({ id, subject, accepted }) => accepted && id === UNAVAILABLE && [host.name, CLUSTER].includes(subject),
    );
    const { code, stdout, stderr } = await runJob({
      kind: "patch-os",
      upgradeRuntime: args.upgrade_runtime,
      skipUnreachable,
    });
    const logs = [{ title: "The package manager's last lines", lines: lastLines(`${stdout}\n${stderr}`, 20) }];
    if (code !== 0) {
      throw new StepError(`The package manager ${code === undefined ? "was cut short" : `gave exit code ${code}`}`, {
        logs,
        fix: "Fix what it complains of, then run the same command again.",
      });
    }

    const facts = await host.facts();
    if (facts.node?.install.interrupted) {
      throw new StepError("The package manager left a transaction unfinished", {
        logs,
        fix: "Finish it on the host, then run the same command again.",
      });
    }
    const after = kubernetesVersions(facts);
    if (after !== before) {
      throw new StepError("Patching changed Kubernetes' own packages", {
        details: [`Before: ${before}`, `Now: ${after}`],
        logs,
        fix: "Put the earlier versions back before the kubelet restarts, then run the same command again.",
      });
    }
    if (!args.upgrade_runtime && runtime && runtimeSeries(facts) !== runtime) {
      throw new StepError(`Patching took the container runtime from ${runtime} to ${runtimeSeries(facts) || "none"}`, {
        logs,
        fix: "Put the earlier version back and hold its package, then run the same command again.",
      });
    }
    return { changed: !NOTHING_TO_DO.test(stdout), reboot_required: facts.rebootRequired, stdout };
  },
});

function kubernetesVersions({ node }: HostFacts): string {
  return PACKAGE_NAMES.map((name) => `${name} ${node?.versions[name] ?? "absent"}`).join(", ");
}

function runtimeSeries({ node }: HostFacts): string {
  return seriesOf(node?.runtime.version ?? "");
}

function named(updates: readonly Update[]): string {
  return listOf(
    updates.map(({ name, version }) => `${name} ${version}`),
    Number.POSITIVE_INFINITY,
  );
}

async function checkUpdates({ host, args, member, foreseen }: CheckContext<Args>): Promise<Draft[]> {
  const updates = await host.findUpdates?.({ upgradeRuntime: args?.upgrade_runtime }).catch((error: unknown) => {
    if (error instanceof CommandError) return error;
    throw error;
  });
  if (!updates) return [];
  if (updates instanceof CommandError) {
    return [
      {
        id: UNAVAILABLE,
        severity: "blocker",
        message: `${host.name} cannot list its updates: ${updates.details.join(" ")}`,
        fix: "Fix that repository or the way to it, or disable it.",
        ifAccepted: "The host is patched from the repositories that answer.",
        transient: true,
      },
    ];
  }
  const { packages, withheld } = updates;
  const listing: Draft = {
    id: "os-updates",
    severity: "info",
    message:
      packages.length > 0
        ? `${host.name} gets ${plural(packages.length, "package")}: ${named(packages)}.`
        : `${host.name} has no updates.`,
    fix: "",
  };
  const runtime: Draft = {
    id: "runtime-withheld",
    severity: "info",
    message: `The container runtime on ${host.name} keeps its series, though ${named(withheld.slice(-1))} is on offer.`,
    fix: withheld.some(({ name }) => name.includes("containerd"))
      ? "Upgrade it with `kuberoll run containerd` or --with containerd, which first check its configuration."
      : "Read its release notes, then ask for it with -e upgrade_runtime=true.",
  };
  const staysAsItIs = !foreseen || foreseen.runtime.version === member?.facts?.node.runtime.version;
  return withheld.length > 0 && staysAsItIs ? [listing, runtime] : [listing];
}
