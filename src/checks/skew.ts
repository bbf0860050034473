import { kubeadmLag, supportedLag } from "../kube/releases/skew.js";
import { hasNoNetworkPlugin, isDown } from "../survey/health.js";
import type { Member } from "../survey/types.js";
import { minorOf, seriesOf } from "../util/version.js";
import { type Draft, perMember } from "./findings.js";
import { controlPlanePath } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

/** The kubelets that stay where they are while the control plane moves on. */
export function checkSkew(input: CheckInput): Finding[] {
  const { survey, changing } = input;
  const path = controlPlanePath(input);
  const moving = new Set(changing.map(({ name }) => name));
  const awaitsNetwork = hasNoNetworkPlugin(survey);
  return perMember(
    survey.members.filter(({ name }) => !moving.has(name)),
    (member) => skewOf(member, path, isDown(member, awaitsNetwork)),
  );
}

function skewOf({ name, kubeletVersion: version }: Member, path: readonly string[], isDead: boolean): Draft[] {
  const last = path.at(-1);
  if (!version || !last) return [];
  const lagAt = (step: string): number => minorOf(step) - minorOf(version);
  const most = supportedLag(version);
  const drafts: Draft[] = [];
  if (isDead && lagAt(last) >= Math.min(most, kubeadmLag(last))) {
    drafts.push({
      id: "dead-worker-skew",
      severity: "warning",
      message: `${name} stays at ${version}, and may join no control plane newer than 1.${minorOf(version) + most}. This run ends at ${last}.`,
      fix: "Revive and upgrade it before the control plane moves further, or delete its Node and rebuild it.",
    });
  }
  const refused = path.find((step) => lagAt(step) > kubeadmLag(step));
  const breach = refused ?? (isDead ? undefined : path.find((step) => lagAt(step) > most));
  if (breach) {
    const why = refused ? "kubeadm refuses to upgrade the control plane" : "that is outside the supported skew";
    drafts.push({
      id: "version-skew",
      severity: "blocker",
      message: `${name} stays at ${version}, ${lagAt(breach)} minors behind ${breach}, and ${why}.`,
      fix: `${isDead ? "Delete its Node" : "Include it in the run"}, or stop before ${seriesOf(breach)}.`,
    });
  }
  return drafts;
}
