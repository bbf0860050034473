import { perMember } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

export function checkUndrained({ survey, changing, disturbed = changing, settingsOf }: CheckInput): Finding[] {
  if (survey.members.length === 1) {
    return perMember(disturbed, ({ name }) => [
      {
        id: "single-node",
        severity: "warning",
        message: `${name} is the only node, so it is not drained. Its pods stay on it, and may restart.`,
        fix: "Choose a time when they can be away.",
      },
    ]);
  }
  return perMember(
    disturbed.filter((member) => !settingsOf(member).drain),
    ({ name }) => [
      {
        id: "drain-disabled",
        severity: "warning",
        message: `${name} is not drained, as kuberoll_drain or drain_nodes is false. Its pods may restart in place, whatever their budgets say.`,
        fix: "Set kuberoll_drain: true to have it drained.",
      },
    ],
  );
}
