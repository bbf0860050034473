import { z } from "zod";
import type { HostFile } from "../../host/facts.js";
import { defineStep, requireMember, StepError } from "../step.js";
import { awaitAddons } from "./addons.js";
import { type EditContext, hostRecord } from "./edits/record.js";
import { restoreAddons, upgradesKubeProxy } from "./edits/restore-addons.js";

async function replacedUnitFiles(context: EditContext): Promise<HostFile[]> {
  const files = hostRecord(context)?.unitFiles ?? [];
  const present = await Promise.all(files.map(({ path }) => context.host.readFile(path)));
  return files.filter(({ content }, at) => present[at]?.content !== content);
}

export async function restoreUnitFiles(context: EditContext): Promise<boolean> {
  const files = await replacedUnitFiles(context);
  for (const { path, content, mode = "644" } of files) await context.host.writeFile(path, content, { mode });
  return files.length > 0;
}

export const restoreEdits = defineStep({
  name: "restore_edits",
  summary: "Put back hand edits",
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
});
