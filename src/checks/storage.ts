import { storageHealth } from "../kube/storage-health.js";
import { listOf } from "../util/text.js";
import { operatorOf } from "./drain-operators.js";
import { CLUSTER, unchecked } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

export function checkStorage({ survey, draining, disturbed = draining, settingsOf }: CheckInput): Finding[] {
  const operators = survey.cluster.value?.operators;
  if (!operators || disturbed.length === 0) return [];
  if (!operators.value) return [unchecked("Ceph, Longhorn and CloudNativePG", operators.error)];
  const { ceph, longhorn } = storageHealth(operators.value);
  // An operator's budgets hold a drain back from the last copy of any data.
  const isDrained = disturbed.every((member) => settingsOf(member).drain);
  const guardians = new Set(isDrained ? survey.cluster.value?.budgets.map(operatorOf) : []);
  const finding = (subject: string, state: string, isAtRisk: boolean): Finding => ({
    id: "storage-unhealthy",
    severity: isAtRisk ? "blocker" : "warning",
    subject,
    message: `${state}. The run waits only for storage to be as healthy as it is now.`,
    fix: "Let it recover first, so that taking a node out cannot take the last copy of some data.",
    ...(isAtRisk && { ifAccepted: "Nodes are taken out while some data has fewer copies.", transient: true }),
  });
  const findings = Object.entries(ceph)
    .filter(([, { health }]) => health !== "HEALTH_OK")
    .map(([name, { health, checks }]) =>
      finding(
        name,
        `Ceph cluster ${name} is ${[health, ...checks].join(", ")}`,
        !guardians.has("Rook") && (checks.length > 0 || health === "HEALTH_ERR"),
      ),
    );
  const volumes = Object.entries(longhorn);
  if (volumes.length === 0) return findings;
  const states = listOf(
    volumes.map(([name, robustness]) => `${name} is ${robustness}`),
    3,
  );
  return [
    ...findings,
    finding(
      (volumes.length === 1 && volumes[0]?.[0]) || CLUSTER,
      `Longhorn volume ${states}`,
      !guardians.has("Longhorn"),
    ),
  ];
}
