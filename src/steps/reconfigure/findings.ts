import type { Draft } from "../../checks/findings.js";
import { listOf } from "../../util/text.js";

export function overridden(hostName: string, settings: readonly string[], by: string): Draft {
  return {
    id: "setting-overridden",
    severity: "blocker",
    message: `On ${hostName}, ${listOf(settings)} would not come out as the file says, because of ${by}.`,
    fix: "Take it out of one of the two.",
    ifAccepted: `${hostName} has its own value, and gets the rest of the file.`,
  };
}

export function brokenPatch(why: string): Draft {
  return {
    id: "patch-broken",
    severity: "blocker",
    message: `With the new settings, the next upgrade would trip over a kubeadm patch. ${why}.`,
    fix: "Correct that patch, or put what it does into the file and remove it.",
    ifAccepted: "The change is made without a look at the patches.",
  };
}
