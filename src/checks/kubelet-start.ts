import type { NodeFacts } from "../host/facts.js";
import { documentIn, valueAt } from "../kube/yaml.js";
import type { Survey } from "../survey/types.js";
import { listOf } from "../util/text.js";
import { minorOf, oldest } from "../util/version.js";
import { type Draft, perHost, type ReachedMember } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

/** A kubelet that runs now may not start again, which shows only once its node has been drained. */

const STAYS_DOWN = "If the kubelet does not start, the run fails with the node cordoned.";

function refusesSwap({ kubelet }: NodeFacts): boolean {
  const flag = kubelet.args.findLast((arg) => /^--fail-swap-on(=|$)/.test(arg));
  if (flag !== undefined) return !/=(f|false|0)$/i.test(flag);
  return valueAt(documentIn(kubelet.config?.content), "failSwapOn") !== false;
}

/** For an upgrade, which restarts the kubelet and not the host. */
export function checkSwap({ changing }: CheckInput): Finding[] {
  return perHost(changing, (node, { name }): Draft[] => {
    if (!node.boot?.swapIsOn || !refusesSwap(node)) return [];
    return [
      {
        id: "swap-on",
        severity: "blocker",
        message: `Swap is on at ${name}, and its kubelet refuses to start with it.`,
        fix: "Run `swapoff -a` there, or set failSwapOn: false for the kubelet.",
        ifAccepted: STAYS_DOWN,
      },
    ];
  });
}

function swapAtBoot({ name, facts: { node } }: ReachedMember): Draft[] {
  if (!node.boot?.swap.length || !refusesSwap(node)) return [];
  return [
    {
      id: "swap-at-boot",
      severity: "blocker",
      message: `A reboot turns swap on at ${name} (${listOf(node.boot.swap)}), and its kubelet refuses to start with it.`,
      fix: "Comment out that line or disable that unit, or set failSwapOn: false for the kubelet.",
      ifAccepted: STAYS_DOWN,
    },
  ];
}

function disabledUnits({ name, facts: { node } }: ReachedMember): Draft[] {
  const units = node.boot?.disabledUnits ?? [];
  if (units.length === 0) return [];
  return [
    {
      id: "unit-disabled",
      severity: "blocker",
      message: `Nothing starts ${listOf(units)} when ${name} boots.`,
      fix: `Run \`systemctl enable ${units.join(" ")}\` there.`,
      ifAccepted: STAYS_DOWN,
    },
  ];
}

function newerKubelet({ name, facts: { node } }: ReachedMember, { members }: Survey): Draft[] {
  const installed = node.versions.kubelet;
  const apiServer = oldest(members.map(({ components }) => components["kube-apiserver"]));
  if (!installed || !apiServer || minorOf(installed) <= minorOf(apiServer)) return [];
  if (minorOf(installed) === minorOf(node.kubelet.runningVersion ?? "")) return [];
  return [
    {
      id: "kubelet-replaced",
      severity: "blocker",
      message: `A reboot starts the kubelet ${installed} that is installed on ${name}, which is newer than the API server's ${apiServer}.`,
      fix: "Install the running version again and hold it, or upgrade the cluster first.",
      ifAccepted: "The node runs a kubelet that Kubernetes does not support there, and that may not start pods.",
    },
  ];
}

function expiredCertificate({ name, facts: { node, clock } }: ReachedMember): Draft[] {
  const expired = node.certificates.find((one) => one.name === "kubelet-client" && one.expires <= clock.hostTime);
  if (!expired) return [];
  return [
    {
      id: "certificate-expired",
      severity: "blocker",
      message: `The kubelet on ${name} would not start after a reboot, as its client certificate is expired or lost.`,
      fix: "Run `kuberoll run renew-certs`, which needs only SSH.",
    },
  ];
}

function halfInstalled({ name, facts: { node, jobs } }: ReachedMember): Draft[] {
  if (!node.install.interrupted || jobs.some(({ running }) => running)) return [];
  return [
    {
      id: "package-install-interrupted",
      severity: "blocker",
      message: `A package transaction on ${name} is unfinished, and a half-installed kernel or runtime may not boot.`,
      fix: "Let it end or, if nothing is at work on it, finish it, as with `dpkg --configure -a`.",
      ifAccepted: "The host is rebooted all the same. With apt, os_patch finishes the transaction first.",
      transient: true,
    },
  ];
}

/** What would keep this node from working after a reboot. */
export function bootHazards(member: ReachedMember, survey: Survey): Draft[] {
  return [
    ...swapAtBoot(member),
    ...disabledUnits(member),
    ...newerKubelet(member, survey),
    ...expiredCertificate(member),
    ...halfInstalled(member),
  ];
}
