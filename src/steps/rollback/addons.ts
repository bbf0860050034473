import { coreDnsGoesBackTo, kubeProxyGoesBackTo } from "../../checks/rollback/bundled.js";
import { mapAt, textAt, withValue } from "../../kube/yaml.js";
import { mainContainer, withImage } from "../../survey/components.js";
import { controlPlanesOf } from "../../survey/members.js";
import { withVersion } from "../../util/version.js";
import { type HostOfPlay, requireMember, requireTarget, type StepContext } from "../context.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { defineStep } from "../step.js";
import { WaitTimeoutError } from "../step-error.js";
import { awaitAddons } from "../upgrade/addons.js";
import { COREDNS_PATH, converge, KUBE_PROXY_PATH } from "../upgrade/edits/saved-addons.js";

type Context = StepContext<NoArgs>;

interface Move {
  name: string;
  path: string;
  version: string;
}

/** What belongs to the whole cluster is the work of one control plane. */
export function actsForCluster(context: HostOfPlay): boolean {
  return controlPlanesOf(context.survey).find(({ selected, facts }) => selected && facts)?.name === context.hostName;
}

function movesOf(context: HostOfPlay): Move[] {
  const { survey } = context;
  const target = requireTarget(context);
  return [
    { name: "kube-proxy", path: KUBE_PROXY_PATH, version: kubeProxyGoesBackTo(survey, target) },
    { name: "coredns", path: COREDNS_PATH, version: coreDnsGoesBackTo(survey, requireMember(context), target) },
  ].filter((move): move is Move => move.version !== undefined);
}

/** Returns the image that it had. */
async function setImage({ api }: Context, { name, path }: Move, imageFor: (image: string) => string): Promise<string> {
  let before = "";
  await converge(api, path, (workload) => {
    const pod = mapAt(workload, "spec", "template");
    before = textAt(mainContainer(pod, name), "image") ?? "";
    return withValue(workload, ["spec", "template"], withImage(pod, name, imageFor(before)));
  });
  return before;
}

/** Only the image changes. kubeadm's other settings for the two are the same from one minor to the next. */
export const rollBackAddons = defineStep<NoArgs>({
  name: "roll_back_addons",
  summary: "Roll back kube-proxy and CoreDNS",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  goes: "back",
  typicalSeconds: ({ survey }) => 10 + 2.5 * survey.members.length,
  isNeeded: (context) => actsForCluster(context) && movesOf(context).length > 0,
  async apply(context) {
    const moves = movesOf(context);
    for (const move of moves) {
      const before = await setImage(context, move, (image) => withVersion(image, move.version));
      await awaitAddons(context).catch(async (error: unknown) => {
        if (!(error instanceof WaitTimeoutError)) throw error;
        await setImage(context, move, () => before);
        context.notice("warning", `${move.name} ${move.version} did not come up, so it has ${before} again.`);
        throw error;
      });
    }
    return { changed: moves.length > 0 };
  },
  // A run that was cut short may have set the images, and left the wait.
  verify: awaitAddons,
});
