import { z } from "zod";
import { type HostFacts, UNREADABLE } from "../../host/facts.js";
import { taskEntry } from "../../survey/journal-entries.js";
import { DAY, dayOf, SECOND } from "../../util/duration.js";
import { InputError } from "../../util/errors.js";
import { lastLines } from "../../util/text.js";
import type { PlanContext, StepContext } from "../context.js";
import { requireMember } from "../context.js";
import { amount } from "../modules/argument-types.js";
import { surveyedFacts } from "../modules/place-of-work.js";
import { defineStep } from "../step.js";
import { StepError } from "../step-error.js";
import { waitAtMost } from "../waiting.js";
import { expiryOf, KUBELET_CERTIFICATE, refuseUnusableAuthority } from "./expiry.js";
import { kubeletIsHeard } from "./kubelet-contact.js";
import { isStillExpired, unheardEntry } from "./rescue.js";

const OLD_EXPIRY = taskEntry<number | undefined>("old-expiry");

const args = z.strictObject({
  // A kubelet that rotates its own certificate does so with at least 36 days of a year left.
  within_days: amount.default(30).describe("Renew a certificate that has fewer days than this left."),
});
type Args = z.infer<typeof args>;

export const renewKubeletCertificate = defineStep({
  name: "renew_kubelet_certificate",
  summary: "Give the kubelet a new client certificate if it needs one.",
  args,
  role: "task",
  worksOffline: true,
  typicalSeconds: () => 15,
  isNeeded: (context) => isDue(requireMember(context).facts, context.args),
  describe(context) {
    const { facts } = requireMember(context);
    const expires = expiryOf(facts, KUBELET_CERTIFICATE);
    if (expires === undefined || !isDue(facts, context.args)) return { detail: "not due" };
    const standing = expires === UNREADABLE ? "missing or damaged" : `valid until ${dayOf(expires)}`;
    return { detail: `${standing}; ${signerOf(context)} signs the new one` };
  },
  async apply(context) {
    const { host, journal, args } = context;
    const { nodeName } = requireMember(context);
    const facts = await host.facts();
    const current = expiryOf(facts, KUBELET_CERTIFICATE);
    if (journal.get(OLD_EXPIRY) === undefined && !isDue(facts, args)) return { changed: false };

    const old = await journal.remember(OLD_EXPIRY, () => current);
    if (current === old) {
      const request = await host.requestKubeletCertificate(nodeName);
      const certificate = await context.hostNamed(signerOf(context)).signKubeletCertificate(request);
      await host.installKubeletCertificate(certificate);
    }
    await host.restartKubelet();

    const expires = expiryOf(await host.facts(), KUBELET_CERTIFICATE);
    if (expires === undefined || expires === old) {
      throw new StepError("The kubelet's client certificate is still the old one", {
        fix: "See which certificate /etc/kubernetes/kubelet.conf names.",
      });
    }
    await awaitKubelet(context, nodeName);
    return { changed: true, expires: new Date(expires).toISOString() };
  },
});

function isDue(facts: HostFacts | undefined, { within_days }: Args): boolean {
  const expires = expiryOf(facts, KUBELET_CERTIFICATE);
  return facts !== undefined && expires !== undefined && expires < facts.clock.hostTime + within_days * DAY;
}

function signerOf(context: PlanContext<Args>): string {
  const controlPlanes = context.survey.members.filter(({ isControlPlane }) => isControlPlane);
  const signer = controlPlanes.find(({ name }) => surveyedFacts(context, name)?.node?.hasCaKey) ?? controlPlanes[0];
  if (!signer) {
    throw new InputError("No control plane was reached to sign the kubelet's certificate", {
      fix: "Add one to the inventory.",
    });
  }
  refuseUnusableAuthority(signer.name, surveyedFacts(context, signer.name));
  return signer.name;
}

async function awaitKubelet(context: StepContext<Args>, nodeName: string): Promise<void> {
  const { host, survey, settings, hostName } = context;
  const mayHaveNoApi = survey.members.some((member) => isStillExpired(context, member));
  const isHeard = kubeletIsHeard(context, nodeName);
  const awaited = await waitAtMost(
    context,
    async () => {
      if (!(await host.serviceState("kubelet")).active) return "the kubelet to run";
      return mayHaveNoApi ? undefined : isHeard();
    },
    settings.readyTimeoutMs,
    SECOND,
  );
  if (awaited !== undefined) {
    throw new StepError(`The kubelet has a new certificate, but the wait for ${awaited} ran out`, {
      logs: [{ title: "The kubelet's log", lines: lastLines(await host.kubeletLog(20), 20) }],
      fix: "Fix what its log complains of, then run the same command again.",
    });
  }
  if (mayHaveNoApi) await context.journal.set(unheardEntry(hostName), true);
}
