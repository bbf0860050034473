import { type Draft, perHost } from "./findings.js";
import { involved } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

/** Work on the hosts that someone else has begun, or left half done. */
export function checkHostActivity(input: CheckInput): Finding[] {
  return perHost(involved(input), (node, { name, facts }) => {
    const drafts: Draft[] = [];
    const isOurs = facts.jobs.some(({ running }) => running);
    if (node.kubeadmRunning && !isOurs) {
      drafts.push({
        id: "kubeadm-running",
        severity: "blocker",
        message: `A \`kubeadm upgrade\` that kuberoll did not start is running on ${name}.`,
        fix: "Let it finish, then plan again.",
      });
    }
    if (node.install.interrupted && !isOurs) {
      drafts.push({
        id: "package-install-interrupted",
        severity: "warning",
        message: `A package transaction on ${name} was cut short. An upgrade completes it before installing anything.`,
        fix: "Nothing, unless you would rather see what it completes: `dpkg --audit` lists that.",
      });
    }
    return drafts;
  });
}
