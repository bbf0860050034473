import { z } from "zod";
import { type HostFacts, PACKAGE_NAMES } from "../../host/facts.js";
import { lastLines } from "../../util/text.js";
import { defineStep, StepError } from "../step.js";
import { refuseUnguardedHost } from "./place-of-work.js";

const NOTHING_TO_DO = /^(0 upgraded, 0 newly installed, 0 to remove|Nothing to do|No packages marked for update)/m;

export const osPatch = defineStep({
  name: "os_patch",
  summary: "Upgrade the system's packages, except Kubernetes' own.",
  args: z.strictObject({}),
  role: "task",
  disrupts: "node",
  anyHost: true,
  typicalSeconds: () => 120,
  async apply(context) {
    refuseUnguardedHost(context, "os_patch");
    const { host, notes, runJob } = context;
    const before = await notes.task.remember("versions", async () => kubernetesVersions(await host.facts()));
    const { code, stdout, stderr } = await runJob({ kind: "patch-os" });
    const logs = [{ title: "The package manager's last lines", lines: lastLines(`${stdout}\n${stderr}`, 20) }];
    if (code !== 0) {
      throw new StepError(`The package manager ${code === undefined ? "was cut short" : `gave exit code ${code}`}`, {
        logs,
        fix: "Mend what it complains of, then run the same command again.",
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
    return { changed: !NOTHING_TO_DO.test(stdout), reboot_required: facts.rebootRequired, stdout };
  },
});

function kubernetesVersions({ node }: HostFacts): string {
  return PACKAGE_NAMES.map((name) => `${name} ${node?.versions[name] ?? "absent"}`).join(", ");
}
