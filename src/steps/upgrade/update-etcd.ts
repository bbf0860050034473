import { ETCD_PATH, etcdSubject } from "../../checks/etcd-version.js";
import type { HostFile } from "../../host/facts.js";
import { parseDocument } from "../../kube/yaml.js";
import { componentImage, manifestPath } from "../../survey/components.js";
import type { EtcdMove } from "../../survey/etcd-path.js";
import { etcdMoveAt } from "../../survey/etcd-path.js";
import { MINUTE, SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { imageVersion, isOlder, seriesOf } from "../../util/version.js";
import type { HostContext } from "../context.js";
import { type HostOfPlay, requireMember, requireTarget } from "../context.js";
import { awaitedEtcd } from "../gates/control-plane.js";
import { type NoArgs, noArgs } from "../node/shared.js";
import { backupOf, makeChange, pickUpChange } from "../static-pod/change.js";
import { declaredPod } from "../static-pod/manifest.js";
import { defineStep } from "../step.js";
import { StepError, WaitTimeoutError } from "../step-error.js";

/** Long enough for the kubelet to have started a member whose manifest was written just before. */
const START_MS = 2 * MINUTE;

function moveOf(context: HostOfPlay): EtcdMove | undefined {
  return etcdMoveAt(context.survey, requireMember(context), context.path, requireTarget(context));
}

function imageIn({ path, content }: HostFile): string {
  return componentImage(parseDocument(content, path), "etcd") ?? "";
}

/** The run that wrote the new image is gone, and cannot take it back if the member stays down. */
async function reviveMember(context: HostContext): Promise<void> {
  const { host, survey, waitUntil, notice } = context;
  const path = manifestPath("etcd");
  const [live, backup] = await Promise.all([
    host.readFile(path),
    host.readFile(backupOf(path, survey.unfinished?.run ?? "")),
  ]);
  if (!live || !backup || live.content === backup.content) return;
  // The backup may be from an earlier minor of this run, whose etcd cannot read the data.
  const [now, then] = [live, backup].map((file) => seriesOf(imageVersion(imageIn(file)) ?? ""));
  if (now !== then) return;
  async function awaitedMember(): Promise<string | undefined> {
    const { value } = await attempt(() => host.etcdHealth());
    const isUp = value?.members.some(({ name, healthy }) => healthy && name === requireMember(context).nodeName);
    return isUp ? undefined : "its etcd member to be healthy";
  }
  await waitUntil(awaitedMember, { pollMs: SECOND, timeoutMs: START_MS }).catch(async (error: unknown) => {
    if (!(error instanceof WaitTimeoutError)) throw error;
    notice("warning", `${imageIn(live)} does not come up: putting back the earlier etcd.yaml.`);
    await host.writeFile(path, backup.content, { mode: "600" });
    await waitUntil(awaitedMember, { pollMs: SECOND, fix: "Look at the kubelet's journal there." });
  });
}

/** No kubeadm deploys the patch release from which etcd's next minor is safe, so it is put in the manifest here. */
export const updateEtcd = defineStep<NoArgs>({
  name: "update_etcd",
  summary: "Update etcd to the patch that its next minor needs",
  phase: "kubeadm",
  args: noArgs,
  role: "upgrade",
  goes: "forward",
  upgrades: "etcd",
  effect: "restarts-static-pods",
  typicalSeconds: () => 30,
  isNeeded: (context) => moveOf(context)?.waypoint !== undefined,
  describe: (context) => ({ detail: moveOf(context)?.waypoint }),
  async apply(context) {
    const { host, hostName, run } = context;
    const path = manifestPath("etcd");
    const { content: old = "" } = (await host.readFile(path)) ?? {};
    const running = imageIn({ path, content: old });
    // A run that was cut short has written it already, so the survey no longer calls for it.
    const move = moveOf(context);
    const image = move?.waypoint ?? running;
    const content = old.replaceAll(running, image);
    const begun = await pickUpChange(context, content);
    if (!begun) {
      const isWaived = run.findings.some(
        ({ id, subject, accepted }) => accepted && id === ETCD_PATH && move && subject === etcdSubject(move),
      );
      if (isWaived || !isOlder(imageVersion(running), imageVersion(image) ?? "")) return { changed: false };
      // The kubelet stops the old member first, and only then looks for the image.
      if (!["present", "available"].includes((await host.findImages([image]))[image] ?? ""))
        throw new StepError(`${hostName} does not have ${image}, and its registry does not offer it`, {
          fix: "Pull it there, or push it to that registry, then run the same command again.",
        });
    }
    await makeChange(context, begun ?? { path, pod: declaredPod(content), content });
    return { changed: true };
  },
  verify: ({ host, waitUntil }) =>
    waitUntil(() => awaitedEtcd(host), { pollMs: SECOND, fix: "Fix etcd, then run the same command again." }),
  recover: reviveMember,
});
