import { z } from "zod";
import type { HostFile } from "../../host/facts.js";
import type { HostContext } from "../context.js";
import { requireMember } from "../context.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { awaitAddons } from "./addons.js";
import { hostRecord } from "./edits/record.js";
import { restoreAddons, upgradesKubeProxy } from "./edits/restore-addons.js";

async function replacedUnitFiles(context: HostContext): Promise<HostFile[]> {
  const files = hostRecord(context)?.unitFiles ?? [];
  const present = await Promise.all(files.map(({ path }) => context.host.readFile(path)));
  return files.filter(({ content }, at) => present[at]?.content !== content);
}

async function restoreUnitFiles(context: HostContext): Promise<boolean> {
  const files = await replacedUnitFiles(context);
  for (const { path, content, mode = "644" } of files) await context.host.writeFile(path, content, { mode });
  return files.length > 0;
}

export const restoreEdits = defineStep({
  name: "restore_edits",
  summary: "Put back hand edits",
  title: ({ of }) =>
    of === "kubelet"
      ? "Put back edits to the kubelet's systemd unit"
      : "Put back edits to the add-ons, and wait for them",
  phase: "prepare",
  args: z.strictObject({ of: z.enum(["addons", "kubelet"]) }),
  freeForm: "of",
  role: "support",
  typicalSeconds: () => 0,
  async apply(context) {
    if (context.args.of === "addons") {
      return { changed: requireMember(context).isControlPlane && (await restoreAddons(context)) };
    }
    return { changed: await restoreUnitFiles(context) };
  },
  async verify(context) {
    if (context.args.of === "addons") {
      if (requireMember(context).isControlPlane && (await upgradesKubeProxy(context))) await awaitAddons(context);
      return;
    }
    const [file] = await replacedUnitFiles(context);
    if (!file) return;
    throw new StepError(`${file.path} on ${context.hostName} lacks the edits that were put back`, {
      fix: "Find what else writes to that file, then run the same command again.",
    });
  },
  // kubeadm and the packages undo edits that this step would have put back. Only the journal has them.
  async abort(context) {
    if (!context.target || !context.member) return;
    await restoreUnitFiles(context);
    if (context.member.isControlPlane) await restoreAddons(context);
  },
});
