import { overlay, PATCHES_DIR, type PatchTarget, parsePatch, patchesFor } from "../../kube/patches.js";
import { clusterConfiguration } from "../../survey/configuration.js";
import type { HostDrift, Member } from "../../survey/types.js";
import { groupBy } from "../../util/collections.js";
import { listOf } from "../../util/text.js";
import { unchecked } from "../findings.js";
import type { CheckInput, Finding } from "../types.js";
import { addonFindings } from "./addon-findings.js";
import type { Change } from "./changes.js";
import type { Comparison } from "./compare.js";
import { keepsPositions } from "./flags.js";
import { minorsAhead } from "./manifests.js";
import { missingPathsFinding, unmountedFindings } from "./named-paths.js";
import { type Review, reviewHost } from "./review.js";
import { diffOf, maskCredentials, maskUnitLine, unifiedDiff } from "./show.js";
import type { EditOptions } from "./types.js";
import { unitEdits } from "./units.js";

interface Reviewed {
  member: Member;
  review: Review;
}

const KEEP = "Keep it with --keep-edits, or with plan --write-patches DIR and then upgrade --patches DIR.";

const ADDON_FINDINGS = new Map<PatchTarget, string>([
  ["corednsdeployment", "coredns-edited"],
  ["kubeproxydaemonset", "kube-proxy-edited"],
]);

function kindOf({ subject }: Comparison): { id: string; source: string } {
  if (subject.target === "kubeletconfiguration")
    return { id: "kubelet-config-edited", source: "ConfigMap kubelet-config" };
  return { id: ADDON_FINDINGS.get(subject.target) ?? "manifest-edited", source: "ConfigMap kubeadm-config" };
}

/** Such as `--audit-log-path`, `maxPods` or `volumes.audit`. */
function namesOf(changes: readonly Change[]): string {
  const names = changes.map(({ path }) => {
    const container = path.indexOf("containers");
    const inner = container >= 0 && path.length > container + 2 ? path.slice(container + 2) : path;
    const [field = "", key] = inner.filter((part) => !["spec", "template", "metadata"].includes(part));
    return field === "command" && key ? key : [field, key].filter(Boolean).join(".");
  });
  return listOf([...new Set(names)]);
}

function editFindings(comparison: Comparison, subject: string, { keepEdits }: EditOptions): Finding[] {
  const { current, next, edits, lost, stuck, obstacles, pending } = comparison;
  const { id, source } = kindOf(comparison);
  const { label } = comparison.subject;
  const undone = keepEdits ? stuck : lost;
  const kept = edits.filter((edit) => !undone.includes(edit));
  const findings: Finding[] = [];
  if (undone.length > 0) {
    const cannot = `No patch can keep ${namesOf(stuck)}: ${obstacles.join("; ")}.`;
    const rest = stuck.length < undone.length ? " --keep-edits keeps the rest." : "";
    findings.push({
      id,
      severity: "blocker",
      subject,
      message: `${label} has hand edits that kubeadm would undo: ${namesOf(undone)}.`,
      fix: stuck.length > 0 ? cannot + rest : KEEP,
      diff: diffOf(comparison.subject, next, undone),
      ifAccepted: `kubeadm rewrites ${label}, and these edits are lost.`,
    });
  }
  if (kept.length > 0) {
    findings.push({
      id: "edit-kept",
      severity: "info",
      subject,
      message: `Hand edits to ${label} are kept by patches: ${namesOf(kept)}.`,
      fix: `The patches stay in ${PATCHES_DIR}. Give that folder to any kubeadm that you run yourself.`,
      diff: diffOf(comparison.subject, current, kept),
    });
  }
  if (pending.length > 0) {
    findings.push({
      id: "config-pending",
      severity: "warning",
      subject,
      message: `${label} lacks settings from ${source} or a patch, and the upgrade will bring them in: ${namesOf(pending)}.`,
      fix: `If they are not wanted, take them out of ${source}, or of the patch in ${PATCHES_DIR}.`,
      diff: diffOf(comparison.subject, current, pending),
    });
  }
  return findings;
}

function unitFindings(member: Member, { keepEdits }: EditOptions): Finding[] {
  return unitEdits(member).map(({ file: { path }, settings, stock }) => {
    const text = (lines: string[]): string => lines.map((line) => `${maskUnitLine(line)}\n`).join("");
    const diff = unifiedDiff(text(stock), text(settings), [`${path} (as packaged)`, `${path} (now)`]);
    const move = "Move the edits to a file of your own in /etc/systemd/system/kubelet.service.d";
    const common = { subject: member.name, diff };
    if (keepEdits) {
      const message = `${path} has hand edits, and is put back after the packages have replaced it.`;
      return { ...common, id: "edit-kept", severity: "info", message, fix: `${move}, which no package replaces.` };
    }
    return {
      ...common,
      id: "kubelet-unit-edited",
      severity: "blocker",
      message: `${path} has hand edits, and the new packages would replace it.`,
      fix: `${move}, or have the file put back with --keep-edits.`,
      ifAccepted: `The packages replace ${path}, and these edits are lost.`,
    };
  });
}

function patchFindings({ member, review }: Reviewed, path: readonly string[], { keepEdits }: EditOptions): Finding[] {
  const refusal = (why: string, fix: string): Finding => ({
    id: "patch-broken",
    severity: "blocker",
    subject: member.name,
    message: `kubeadm would stop at a patch. ${why}.`,
    fix,
  });
  const findings = review.broken.map((why) => refusal(why, "Correct that patch, or remove it."));
  for (const { subject, stale, keepers } of review.comparisons) {
    if (stale && !keepEdits) findings.push(refusal(stale, "Have it written anew with --keep-edits, or remove it."));
    if (stale || keepsPositions(subject.target, minorsAhead(member, path))) continue;
    for (const file of patchesFor(subject.target, overlay(review.patches, keepEdits ? keepers : []))) {
      const operations = parsePatch(file).flatMap((patch) => (patch.type === "json" ? patch.operations : []));
      if (!operations.some(({ op, path }) => op !== "add" && /\/command\/\d+$/.test(path))) continue;
      findings.push({
        id: "patch-by-position",
        severity: "blocker",
        subject: member.name,
        message: `Patch ${file.name} finds a flag by its position, which may shift on the way to ${path.at(-1)}.`,
        fix: "Set the flag under extraArgs in ConfigMap kubeadm-config, and take it out of the patch.",
        ifAccepted:
          "If the position shifts, kubeadm stops at the patch's test or, if it has none, changes another flag.",
      });
    }
  }
  return findings;
}

function skipped(subject: string, what: string, why: string): Finding {
  return {
    id: "check-skipped",
    severity: "blocker",
    subject,
    message: `Could not look for hand edits in ${what}: ${maskCredentials(why)}`,
    fix: "Put that right, and plan again.",
    ifAccepted: "kubeadm undoes any hand edits there.",
  };
}

/** One finding for all the hosts that share a cause, or a set of patches. */
function summaries(reviewed: readonly Reviewed[]): Finding[] {
  const subjectOf = (hosts: readonly { member: Member }[]): string =>
    (hosts.length === 1 && hosts[0]?.member.name) || "cluster";
  const names = (hosts: readonly { member: Member }[]): string => listOf(hosts.map(({ member }) => member.name));
  const skips = reviewed.flatMap(({ member, review }) => review.skipped.map((skip) => ({ member, ...skip })));
  const findings: Finding[] = [...groupBy(skips, ({ what, why }) => what + why).values()].flatMap((group) =>
    group.slice(0, 1).map(({ member, what, why }) => ({
      ...skipped(subjectOf(group), `${what} on ${names(group)}`, why),
      hosts: group.map((skip) => skip.member.name),
      // A manifest that an interrupted kubeadm had moved away is compared once the run has put it back.
      transient: Boolean(member.facts?.node.kubeadmBackups.length),
    })),
  );
  const patched = reviewed.filter(({ review }) => review.patches.length > 0);
  for (const [files, hosts] of groupBy(patched, ({ review }) =>
    listOf(review.patches.map(({ name }) => name).sort(), 20),
  )) {
    findings.push({
      id: "patches-in-use",
      severity: "info",
      subject: subjectOf(hosts),
      message: `kubeadm will apply ${files} on ${names(hosts)}.`,
      fix: `They are kept in ${PATCHES_DIR}. Remove a file there to stop applying it.`,
    });
  }
  return findings;
}

function pathFindings(member: Member, drift: HostDrift | undefined): Finding[] {
  const { value = [], error } = drift?.missingPaths ?? {};
  if (error !== undefined)
    return [unchecked(`that ${member.name} has the files that kubeadm-config names`, error, member.name)];
  return value.length > 0 ? [missingPathsFinding(member, value)] : [];
}

/** Hand edits that the upgrade would undo, and what it does to keep patches and add-ons as they are. */
export function checkDrift(input: CheckInput, edits: EditOptions): Finding[] {
  const { survey, path, changing } = input;
  if (path.length === 0 || changing.length === 0) return [];
  if (!survey.drift) return [skipped("cluster", "the cluster", "its files were not read")];
  const reviewed = changing.flatMap((member) => {
    const drift = survey.drift?.hosts.get(member.name);
    return drift ? [{ member, review: reviewHost(survey, member, drift, path, edits.patches) }] : [];
  });
  const onHosts = reviewed.flatMap(({ member, review }) => [
    ...review.comparisons.flatMap((one) =>
      ADDON_FINDINGS.has(one.subject.target) ? [] : editFindings(one, member.name, edits),
    ),
    ...patchFindings({ member, review }, path, edits),
    ...review.comparisons.flatMap((one) => unmountedFindings(member, one, clusterConfiguration(survey) ?? {})),
  ]);
  // Any control plane may be the one that upgrades the add-ons, so the one whose patches keep least decides.
  const undone = (one: Comparison): number => (edits.keepEdits ? one.stuck : one.lost).length;
  const addons = [...ADDON_FINDINGS.keys()].flatMap((target) =>
    reviewed
      .flatMap(({ review }) => review.comparisons.filter(({ subject }) => subject.target === target))
      .sort((a, b) => undone(b) - undone(a))
      .slice(0, 1),
  );
  return [
    ...onHosts,
    ...changing.flatMap((member) => unitFindings(member, edits)),
    ...addons.flatMap((addon) => editFindings(addon, addon.subject.label, edits)),
    ...(reviewed.some(({ member }) => member.isControlPlane) ? addonFindings(survey, path) : []),
    ...changing.flatMap((member) => pathFindings(member, survey.drift?.hosts.get(member.name))),
    ...summaries(reviewed),
  ];
}
