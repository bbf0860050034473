import { z } from "zod";
import { RUNTIME_SETTING_LOST } from "../../checks/accept.js";
import type { ContainerdReply } from "../../host/containerd.js";
import { groupBy } from "../../util/collections.js";
import { maskText } from "../../util/mask.js";
import type { PlanContext, StepContext } from "../context.js";
import { defineStep } from "../step.js";
import { asStepError, StepError } from "../step-error.js";
import { changeEntry, choose, hasWork, versionArgument, versionLike } from "./choice.js";
import { completeAfresh } from "./job.js";
import { type Loss, losses, newSandboxImage, secretsIn } from "./settings.js";

const args = z.strictObject({
  version: versionArgument,
  runc_version: versionLike(/^\d{1,4}\.\d{1,4}\.\d{1,4}$/, "1.3.3")
    .optional()
    .describe("For bare binaries. Without it, the one that this containerd was tested with."),
});
type Args = z.infer<typeof args>;

/** A host whose change is under way has its stage, and what it has installed is no longer the old one. */
function isNeeded(context: PlanContext<Args>): boolean {
  return hasWork(context) && !changeEntry(context.hostName).in(context.survey.unfinished);
}

async function lossesIn(
  { host }: StepContext,
  { installed, staged, refusal = "" }: ContainerdReply,
  version: string,
): Promise<Loss[]> {
  if (!staged) {
    const fate = `refuses it: ${maskText(refusal, secretsIn(installed))}`;
    return [{ setting: "The whole configuration", fate, fix: "Correct what it complains of" }];
  }
  const found = losses(installed, staged, version);
  const image = newSandboxImage(installed, staged);
  if (!image || (await host.findImages([image]))[image] !== "missing") return found;
  const fix = "Set sandbox_image to one that the host can pull";
  return [...found, { setting: "cri.sandbox_image", fate: `takes ${image}, which its registry lacks`, fix }];
}

async function askStaged(context: StepContext<Args>): Promise<void> {
  const { host, hostName, run, notice } = context;
  const { change, install } = choose(context) ?? {};
  const reply = change && (await host.askContainerd?.(change.to).catch(asStepError));
  if (!reply) return;
  const lost = await lossesIn(context, reply, change.to);
  const line = ({ setting, fate }: Loss): string => `${setting}: containerd ${change.to} ${fate}.`;
  if (run.acceptance.covers({ id: RUNTIME_SETTING_LOST, subject: hostName })) {
    for (const loss of lost) notice("warning", `As accepted: ${line(loss)}`);
  } else if (lost.length > 0) {
    const fixes = [...groupBy(lost, ({ fix }) => fix).keys()].join(". ");
    throw new StepError(`${hostName}: containerd ${change.to} would not keep all of ${install?.configFile}`, {
      details: lost.map(line),
      fix: `${fixes}. Then run the same command again. To go on regardless, add --accept ${RUNTIME_SETTING_LOST}:${hostName}.`,
    });
  }
}

export const stageContainerd = defineStep<Args>({
  name: "stage_containerd",
  summary: "Download containerd and show it the configuration.",
  phase: "prepare",
  args,
  role: "task",
  effect: "prepares",
  concurrency: (settings) => settings.downloadConcurrency,
  typicalSeconds: () => 20,
  isNeeded,
  async apply(context) {
    const version = choose(context)?.change?.to;
    if (!version || !isNeeded(context)) return { changed: false, skipped: true };
    await completeAfresh(
      context,
      { kind: "stage-containerd", version, runc: context.args.runc_version, mirror: context.settings.githubMirror },
      `the download of containerd ${version}`,
      "Check its repository or mirror",
    );
    return { changed: true };
  },
  verify: askStaged,
});
