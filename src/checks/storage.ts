import { storageHealth } from "../kube/storage-health.js";
import { listOf } from "../util/text.js";
import { CLUSTER, skipped } from "./findings.js";
import type { CheckInput, Finding } from "./types.js";

export function checkStorage({ survey, draining }: CheckInput): Finding[] {
  const operators = survey.cluster.value?.operators;
  if (!operators || draining.length === 0) return [];
  if (!operators.value) return [skipped("Ceph, Longhorn and CloudNativePG", operators.error)];
  const { ceph, longhorn } = storageHealth(operators.value);
  const warning = (subject: string, state: string): Finding => ({
    id: "storage-unhealthy",
    severity: "warning",
    subject,
    message: `${state}. The run waits only for storage to be as healthy as it is now.`,
    fix: "Let it recover first, so that taking a node out cannot take the last copy of some data.",
  });
  const findings = Object.entries(ceph)
    .filter(([, { health }]) => health !== "HEALTH_OK")
    .map(([name, { health, checks }]) => warning(name, `Ceph cluster ${name} is ${[health, ...checks].join(", ")}`));
  const volumes = Object.entries(longhorn);
  if (volumes.length === 0) return findings;
  const states = listOf(
    volumes.map(([name, robustness]) => `${name} is ${robustness}`),
    3,
  );
  return [...findings, warning((volumes.length === 1 && volumes[0]?.[0]) || CLUSTER, `Longhorn volume ${states}`)];
}
