import { z } from "zod";
import { awaitedNode } from "../../gates/node-health.js";
import type { Host } from "../../host/types.js";
import { SECOND } from "../../util/duration.js";
import { ExitCode, KuberollError, LinkError } from "../../util/errors.js";
import { defineStep, type StepContext } from "../step.js";
import { amount, flag } from "./argument-types.js";
import { refuseUnguardedHost, surveyedFacts } from "./place-of-work.js";
import { letTimePass, timeLimit } from "./waiting.js";

/** A task's own notes go when it fails, as it does if the host is slow to return. This one stays until it has. */
const UNFINISHED = "unfinished-reboot";

export const reboot = defineStep({
  name: "reboot",
  summary: "Reboot the host.",
  args: z.strictObject({
    only_if_required: flag.default(false).describe("Reboot only a host whose updates ask for it."),
    reboot_timeout: amount.default(600).describe("Seconds that the host may take to come back."),
    post_reboot_delay: amount.default(0).describe("Seconds to wait once it is back."),
  }),
  role: "task",
  disrupts: "node",
  anyHost: true,
  typicalSeconds: () => 90,
  isNeeded: (context) =>
    !context.args.only_if_required || (surveyedFacts(context, context.hostName)?.rebootRequired ?? true),
  describe: ({ args }) => ({ detail: args.only_if_required ? "only if the host asks for it" : undefined }),
  async apply(context) {
    refuseUnguardedHost(context, "reboot");
    const { args, host, clock, notes, member } = context;
    const began = clock.now();
    const oldBoot = await notes.task.remember("boot", async () => {
      const unfinished = notes.turn.get<string>(UNFINISHED);
      if (unfinished) return unfinished;
      const { bootId, rebootRequired } = await host.facts();
      return args.only_if_required && !rebootRequired ? "" : bootId;
    });
    if (!oldBoot) return { changed: false, rebooted: false, elapsed: 0, msg: "no reboot is required" };

    await notes.turn.set(UNFINISHED, oldBoot);
    context.cluster.avoid(host.name);
    await host.reboot(oldBoot);
    const newBoot = await awaitNewBoot(context, oldBoot, timeLimit(context, args.reboot_timeout));
    await letTimePass(context, args.post_reboot_delay * SECOND, "post_reboot_delay to pass");
    if (member?.name === host.name) await awaitNode(context, member.nodeName, oldBoot, newBoot);
    await notes.turn.unset(UNFINISHED);
    return { changed: true, rebooted: true, elapsed: Math.round((clock.now() - began) / SECOND) };
  },
});

async function awaitNewBoot(
  { host, waitUntil }: StepContext<unknown>,
  oldBoot: string,
  timeoutMs: number,
): Promise<string> {
  let boot: string | undefined;
  await waitUntil(
    async () => {
      boot = await bootOf(host);
      if (boot === undefined) return `${host.name} to come back`;
      return boot === oldBoot ? `${host.name} to restart` : undefined;
    },
    {
      timeoutMs,
      pollMs: 2 * SECOND,
      fix: "Look at the host's console. Once it is up, run the same command again: it is not rebooted twice.",
    },
  );
  return boot ?? oldBoot;
}

/** A host on its way down or up also refuses logins and kills commands, which here only means "not yet". */
async function bootOf(host: Host): Promise<string | undefined> {
  try {
    // Unlike facts, this is not tried again for as long as a host may be away, so reboot_timeout decides.
    await host.kubeletLog(1).catch((error: unknown) => {
      if (error instanceof LinkError) throw error;
    });
    return (await host.facts()).bootId;
  } catch (error) {
    const isImpostor = error instanceof LinkError && error.fault === "host-key";
    if (error instanceof KuberollError && error.exitCode === ExitCode.failed && !isImpostor) return undefined;
    throw error;
  }
}

/** A Node still reads Ready from before the reboot, so only a status with the new boot ID counts. */
function awaitNode(
  { cluster, host, waitUntil }: StepContext<unknown>,
  nodeName: string,
  oldBoot: string,
  newBoot: string,
): Promise<void> {
  let bootId = newBoot;
  return waitUntil(
    async () => {
      const node = cluster.node(nodeName);
      const reported = node?.status.nodeInfo.bootID;
      // The host may have restarted once more, as after a firmware update.
      if (reported !== oldBoot && reported !== bootId) bootId = (await bootOf(host)) ?? bootId;
      if (!node || reported !== bootId) return `Node ${nodeName} to report its new boot`;
      return awaitedNode(cluster, nodeName);
    },
    { fix: "On the host, check that the container runtime and the kubelet start at boot, and that swap is as it was." },
  );
}
