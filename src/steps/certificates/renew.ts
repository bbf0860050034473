import { z } from "zod";
import type { HostFacts } from "../../host/facts.js";
import { COMPONENTS } from "../../survey/components.js";
import { taskEntry } from "../../survey/journal-entries.js";
import { dayOf, MINUTE, SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { lastLines, listOf } from "../../util/text.js";
import type { StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { healthyMembers } from "../gates/control-plane.js";
import { requireSpareEtcd } from "../modules/spare-etcd.js";
import { type DeclaredPod, declaredPod, podKey } from "../static-pod/manifest.js";
import { awaitPod, requireRunningKubelet, stopOnce } from "../static-pod/restart.js";
import { isKubeadmPod } from "../static-pod/target.js";
import { type PodState, podIsUp, runningContainers } from "../static-pod/watch.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import type { Condition } from "../waiting.js";
import { allOf, waitAtMost } from "../waiting.js";
import { expiredOn, expiryOf, KUBELET_CERTIFICATE, kubeadmCertificates, refuseUnusableAuthority } from "./expiry.js";
import { kubeletIsHeard } from "./kubelet-contact.js";
import { canHaveQuorum, isStillExpired, renewalEntry, unheardEntry } from "./rescue.js";
import { servesItsCertificates } from "./serving.js";

const RESTART_ORDER: readonly string[] = COMPONENTS;
/** The longest that a kubelet leaves a crashing container down. */
const LONGEST_BACK_OFF_MS = 5 * MINUTE;

interface Before {
  apiServerExpiry?: number;
  /** The members of etcd that were healthy. */
  etcdMembers: string[];
  /** Something had expired, here or on another control plane. */
  isRescue: boolean;
}

const BEFORE = taskEntry<Before>("before");
const RENEWED = taskEntry<true>("renewed");

export const renewCertificates = defineStep({
  name: "renew_certificates",
  summary: "Renew a control plane's certificates and restart what uses them.",
  args: z.strictObject({}),
  role: "task",
  effect: "restarts-static-pods",
  worksOffline: true,
  typicalSeconds: () => 60,
  appliesTo: ({ member }) => member?.isControlPlane === true,
  isNeeded: ({ member }) => member?.isControlPlane === true,
  jobs: () => [{ kind: "renew-certificates" }],
  describe(context) {
    const { facts } = requireMember(context);
    refuseUnusableAuthority(context.hostName, facts);
    const [first] = kubeadmCertificates(facts).sort((a, b) => a.expires - b.expires);
    const tense = expiredOn(facts).length > 0 ? "expired" : "expires";
    return { detail: first && `${first.name} ${tense} on ${dayOf(first.expires)}` };
  },
  async apply(context) {
    const { hostName, journal } = context;
    await requireWorkingKubelet(context);
    const before = await journal.remember(BEFORE, () => readBefore(context));
    const facts = await renewFiles(context, before);
    const restarted = await restartUsers(context, facts);
    await context.journal.set(renewalEntry(hostName), "unproven");

    if (canHaveQuorum(context)) await awaitHealth(context, before, restarted);
    else {
      const message =
        "Renewed and restarted. etcd has no quorum until most control planes are, so health is checked then.";
      context.notice("warning", message);
    }
    return { changed: true, expires: new Date(expiryOf(facts, "apiserver") ?? 0).toISOString() };
  },
});

async function requireWorkingKubelet(context: StepContext): Promise<void> {
  const facts = await context.host.facts();
  if ((expiryOf(facts, KUBELET_CERTIFICATE) ?? Number.POSITIVE_INFINITY) <= facts.clock.hostTime) {
    throw new StepError(
      "The kubelet's own certificate is expired or lost, so it might not start the control plane again",
      {
        fix: "Put the step renew_kubelet_certificate before this one.",
      },
    );
  }
  await requireRunningKubelet(context);
}

async function readBefore(context: StepContext): Promise<Before> {
  const { host, survey } = context;
  // Only before the first change: half way through a rescue, the quorum is bare until this host is done.
  if (context.journal.get(renewalEntry(context.hostName)) === undefined) await requireSpareEtcd(context);
  const isRescue = survey.members.some(
    (member) => isStillExpired(context, member) || context.journal.get(renewalEntry(member.name)) === "unproven",
  );
  return {
    apiServerExpiry: expiryOf(await host.facts(), "apiserver"),
    etcdMembers: isRescue ? [] : healthyMembers(await host.etcdHealth()),
    isRescue,
  };
}

async function renewFiles({ host, runJob, journal }: StepContext, before: Before): Promise<HostFacts> {
  if (journal.get(RENEWED)) return host.facts();
  const { code, stdout, stderr } = await runJob({ kind: "renew-certificates" });
  const facts = await host.facts();
  const stale = expiryOf(facts, "apiserver") === before.apiServerExpiry ? ["apiserver"] : expiredOn(facts);
  if (code !== 0 || stale.length > 0) {
    const what =
      code === 0
        ? `did not renew ${listOf(stale)}`
        : `ended with ${code === undefined ? "no exit code" : `exit code ${code}`}`;
    throw new StepError(`kubeadm certs renew ${what}`, {
      details: ["Nothing was restarted."],
      logs: [{ title: "kubeadm's last lines", lines: lastLines(`${stdout}\n${stderr}`, 20) }],
      fix: "Fix what it complains of, then run the same command again.",
    });
  }
  await journal.set(RENEWED, true);
  return facts;
}

/** kubeadm's own pods, then any such as kube-vip that read the admin's kubeconfig when they start. */
function usersOfCertificates(facts: HostFacts): DeclaredPod[] {
  const pods = (facts.node?.manifests ?? []).flatMap(({ content }) => {
    const pod = declaredPod(content);
    return pod && (isKubeadmPod(pod) || (pod.alwaysRestarts && content.includes("admin.conf"))) ? [pod] : [];
  });
  const rank = (pod: DeclaredPod): number =>
    isKubeadmPod(pod) ? RESTART_ORDER.indexOf(pod.name) : RESTART_ORDER.length;
  return [...new Map(pods.map((pod) => [podKey(pod), pod])).values()].sort((a, b) => rank(a) - rank(b));
}

async function restartUsers(context: StepContext, facts: HostFacts): Promise<Map<DeclaredPod, PodState>> {
  const restarted = new Map<DeclaredPod, PodState>();
  for (const pod of usersOfCertificates(facts)) {
    const before = await stopOnce(context, pod);
    restarted.set(pod, before);
    // An API server that stops or starts without its etcd takes far longer over it.
    if (pod.name === "etcd" && before.running) {
      await awaitPod(context, pod, async () => {
        const isBack = (await runningContainers(context, pod)).some(({ id }) => !before.containerIds.includes(id));
        return isBack ? undefined : "the kubelet to start etcd";
      });
    }
  }
  // A kubelet forgets its back-off when it restarts, and so starts at once what had been crashing.
  if ([...restarted.values()].some(({ running }) => !running)) await context.host.restartKubelet();
  return restarted;
}

async function awaitHealth(context: StepContext, before: Before, restarted: Map<DeclaredPod, PodState>): Promise<void> {
  const { host, survey, settings } = context;
  const unproven = survey.members.filter(({ name }) => context.journal.get(renewalEntry(name)) === "unproven");
  const conditions: Condition[] = [];
  for (const { name } of unproven) {
    const each = context.hostNamed(name);
    conditions.push(servesItsCertificates(each, await each.facts()));
  }
  for (const [pod, restartedSince] of restarted) {
    // In a rescue, the kubelet may report through a load balancer to an API server that is not yet renewed.
    const mayBeUnready = before.isRescue || !restartedSince.ready;
    if (isKubeadmPod(pod) || restartedSince.running) {
      conditions.push(podIsUp(context, pod, { restartedSince, needsApi: true, mayBeUnready }));
    }
  }
  const stages = [allOf(conditions), etcdIsAsBefore(context, before)];
  if (before.isRescue && !survey.members.some((member) => isStillExpired(context, member))) {
    const owed = survey.members.filter(
      ({ name }) => context.journal.get(unheardEntry(name)) || context.journal.get(renewalEntry(name)),
    );
    stages.push(allOf(owed.map(({ nodeName }) => kubeletIsHeard(context, nodeName))));
  }

  const timeoutMs = settings.readyTimeoutMs + (before.isRescue ? LONGEST_BACK_OFF_MS : 0);
  for (const stage of stages) {
    const awaited = await waitAtMost(context, stage, timeoutMs, 2 * SECOND);
    if (awaited === undefined) continue;
    const logs = [];
    for (const { name } of [...restarted.keys()].filter(isKubeadmPod)) {
      const log = await attempt(() => host.staticPodLog(name, 8));
      if (log.value) logs.push({ title: `The log of ${name}`, lines: lastLines(log.value, 8) });
    }
    throw new StepError(`The certificates are renewed, but the wait for ${awaited} ran out`, {
      logs,
      fix: "Fix what keeps it down, then run the same command again.",
    });
  }
  for (const { name } of unproven) await context.journal.set(renewalEntry(name), "proven");
}

function etcdIsAsBefore({ host }: StepContext, { etcdMembers }: Before): Condition {
  return async () => {
    if (etcdMembers.length === 0) return undefined;
    const health = await attempt(() => host.etcdHealth());
    const down = etcdMembers.filter(
      (name) => !health.value?.members.some((member) => member.name === name && member.healthy),
    );
    return down.length > 0 ? `etcd on ${listOf(down)} to be healthy` : undefined;
  };
}
