import { text } from "node:stream/consumers";
import { z } from "zod";
import { type Draft, reached } from "../../checks/findings.js";
import { bootHazards } from "../../checks/kubelet-start.js";
import type { HostFacts } from "../../host/facts.js";
import type { Host } from "../../host/types.js";
import { awaitedNode } from "../../kube/node-health.js";
import { playEntry, taskEntry } from "../../survey/journal-entries.js";
import { SECOND } from "../../util/duration.js";
import { ExitCode, KuberollError, LinkError } from "../../util/errors.js";
import { attempt } from "../../util/reading.js";
import type { CheckContext, StepContext } from "../context.js";
import { defineStep } from "../step.js";
import { managerStateRemover } from "../upgrade/manager-state.js";
import { letTimePass, timeLimit } from "../waiting.js";
import { amount, flag } from "./argument-types.js";
import { refuseUnguardedHost, surveyedFacts } from "./place-of-work.js";

/** The boot ID from before the reboot, or empty if none is required. */
const OLD_BOOT = taskEntry<string>("boot");
/** A task's own entries go when it fails, as it does if the host is slow to return. This one stays until it has. */
const UNFINISHED = playEntry<string>("unfinished-reboot");

export const reboot = defineStep({
  name: "reboot",
  summary: "Reboot the host.",
  args: z.strictObject({
    only_if_required: flag.default(false).describe("Reboot only a host whose updates ask for it."),
    reboot_timeout: amount.default(600).describe("Seconds that the host may take to come back; 0 is no limit."),
    post_reboot_delay: amount.default(0).describe("Seconds to wait once it is back."),
  }),
  role: "task",
  effect: "disturbs-node",
  anyHost: true,
  shared: (own, all) => ({
    ...own,
    reboot_timeout: all.some((it) => it.reboot_timeout === 0) ? 0 : Math.max(...all.map((it) => it.reboot_timeout)),
    post_reboot_delay: Math.max(...all.map((it) => it.post_reboot_delay)),
  }),
  typicalSeconds: () => 90,
  isNeeded: (context) => !context.args.only_if_required || asksForReboot(surveyedFacts(context, context.hostName)),
  describe: ({ args }) => ({ detail: args.only_if_required ? "only if the host asks for it" : undefined }),
  async check(context) {
    const { args, host } = context;
    if (surveyedFacts(context, host.name)?.isContainer) return args?.only_if_required ? [] : [cannotReboot(host.name)];
    const [node] = reached(context.member?.name === host.name ? [context.member] : []);
    return [...(await ownHost(context)), ...(node ? bootHazards(node, context.survey) : [])];
  },
  async apply(context) {
    refuseUnguardedHost(context, "reboot");
    const { args, host, clock, journal, member } = context;
    const began = clock.now();
    const oldBoot = await journal.remember(OLD_BOOT, async () => {
      const unfinished = journal.get(UNFINISHED);
      if (unfinished) return unfinished;
      const facts = await host.facts();
      return args.only_if_required && !asksForReboot(facts) ? "" : facts.bootId;
    });
    if (!oldBoot) return { changed: false, rebooted: false, elapsed: 0, msg: "no reboot is required" };

    await journal.set(UNFINISHED, oldBoot);
    context.cluster.avoid(host.name);
    await host.reboot(oldBoot);
    const newBoot = await awaitNewBoot(
      context,
      oldBoot,
      timeLimit(context, args.reboot_timeout || Number.POSITIVE_INFINITY),
    );
    await letTimePass(context, args.post_reboot_delay * SECOND, "post_reboot_delay to pass");
    if (member?.name === host.name) await awaitNode(context, member.nodeName, oldBoot, newBoot);
    await journal.set(UNFINISHED, undefined);
    return { changed: true, rebooted: true, elapsed: Math.round((clock.now() - began) / SECOND) };
  },
});

function asksForReboot(facts: HostFacts | undefined): boolean {
  return !facts || (facts.rebootRequired && !facts.isContainer);
}

function cannotReboot(hostName: string): Draft {
  return {
    id: "cannot-reboot",
    severity: "blocker",
    message: `${hostName} is a container, with no kernel of its own. A reboot would stop it, perhaps for good.`,
    fix: `Leave it out with --limit 'all:!${hostName}'. To try reboots, use virtual machines or the fake cluster.`,
  };
}

async function ownHost(context: CheckContext): Promise<Draft[]> {
  const { host, admin } = context;
  const facts = surveyedFacts(context, host.name);
  const ownBoot = await attempt(() => text(admin.readFile("/proc/sys/kernel/random/boot_id")));
  if (!facts || facts.bootId !== ownBoot.value?.trim()) return [];
  return [
    {
      id: "reboots-itself",
      severity: "blocker",
      message: `kuberoll is running on ${host.name}, which it would reboot.`,
      fix: `Run it from another machine, or leave this one out with --limit 'all:!${host.name}'.`,
      ifAccepted: "The run dies at that reboot, with the node cordoned, until you give the same command again.",
    },
  ];
}

async function awaitNewBoot({ host, waitUntil }: StepContext, oldBoot: string, timeoutMs: number): Promise<string> {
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
function awaitNode(context: StepContext, nodeName: string, oldBoot: string, newBoot: string): Promise<void> {
  const { cluster, host, waitUntil } = context;
  const removeStaleState = managerStateRemover(context);
  let bootId = newBoot;
  return waitUntil(
    async () => {
      await removeStaleState();
      const node = cluster.node(nodeName);
      const reported = node?.status.nodeInfo.bootID;
      // The host may have restarted once more, as after a firmware update.
      if (reported !== oldBoot && reported !== bootId) bootId = (await bootOf(host)) ?? bootId;
      if (!node || reported !== bootId) return `Node ${nodeName} to report its new boot`;
      return awaitedNode(cluster, nodeName);
    },
    {
      pollMs: SECOND / 2,
      fix: "On the host, check that the container runtime, the kubelet and the network plugin start at boot.",
    },
  );
}
