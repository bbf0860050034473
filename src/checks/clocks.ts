import { formatDuration, MINUTE, SECOND } from "../util/duration.js";
import { perHost, type ReachedMember, reached } from "./findings.js";
import { involved } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

const NOTICEABLE_MS = 5 * SECOND;
/** Kubernetes backdates the certificates that it issues by this much. */
const HARMFUL_MS = 5 * MINUTE;

function offsetOf({ facts: { clock } }: ReachedMember): number {
  return clock.hostTime - clock.adminTime;
}

/** Hosts are compared with one another. The admin host's clock only breaks a tie, since it may be the wrong one. */
export function checkClocks(input: CheckInput): Finding[] {
  const hosts = reached(input.survey.members).sort((a, b) => offsetOf(a) - offsetOf(b));
  const [reference] = hosts
    .slice(Math.floor((hosts.length - 1) / 2), Math.floor(hosts.length / 2) + 1)
    .sort((a, b) => Math.abs(offsetOf(a)) - Math.abs(offsetOf(b)));
  if (!reference) return [];
  return perHost(involved(input), (_, member) => {
    const skew = offsetOf(member) - offsetOf(reference);
    const certain = Math.abs(skew) - member.facts.clock.uncertaintyMs - reference.facts.clock.uncertaintyMs;
    if (certain <= NOTICEABLE_MS) return [];
    const isHarmful = certain > HARMFUL_MS;
    return [
      {
        id: "clock-skew",
        severity: isHarmful ? "blocker" : "warning",
        message: `The clock of ${member.name} is ${formatDuration(Math.abs(skew))} ${skew > 0 ? "ahead of" : "behind"} that of ${reference.name}.`,
        fix: "Repair its time synchronisation; `timedatectl` shows the state.",
        ...(isHarmful && { ifAccepted: "New certificates and tokens may be refused as not yet valid." }),
      },
    ];
  });
}
