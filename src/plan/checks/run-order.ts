import type { Finding } from "../../checks/types.js";
import { controlPlaneVersions } from "../../survey/components.js";
import { hasNoNetworkPlugin, isDown, nodesWithoutNetwork } from "../../survey/health.js";
import type { UnfinishedRun } from "../../survey/journal.js";
import { controlPlanesOf, hasReachedControlPlane } from "../../survey/members.js";
import { versionsOn } from "../../survey/running-versions.js";
import type { Member, Survey } from "../../survey/types.js";
import { fulfils } from "../../survey/version-path.js";
import { listOf } from "../../util/text.js";
import { isNewer, isOlder } from "../../util/version.js";
import { changesNothing, restores } from "../playbook/traits.js";
import type { Playbook } from "../playbook/types.js";
import type { PlanRequest } from "../request.js";
import type { Scope } from "../scope.js";

/** Whether this run may follow what has gone before: another run, an interrupted kubeadm, or an earlier window. */

export function isSameRun(unfinished: UnfinishedRun, playbook: string, wanted: string | undefined): boolean {
  const target = unfinished.path.at(-1);
  return unfinished.playbook === playbook && (target && wanted ? fulfils(target, wanted) : target === wanted);
}

export function checkApi(survey: Survey, worksOffline: boolean): Finding[] {
  const { error } = survey.cluster;
  if (error === undefined || !hasReachedControlPlane(survey)) return [];
  const finding = { id: "api-down", subject: "cluster", message: error };
  if (worksOffline) return [{ ...finding, severity: "info", fix: "Nothing: this playbook works over SSH alone." }];
  if (survey.unfinished) {
    return [
      {
        ...finding,
        severity: "warning",
        fix: "The run first finishes what was cut short and waits for the API, then checks the cluster again.",
      },
    ];
  }
  return [
    { ...finding, severity: "blocker", fix: "See `kuberoll status`, and the kubelet's journal on a control plane." },
  ];
}

function besideOtherRun(playbook: Playbook): Pick<Finding, "severity" | "fix"> {
  if (changesNothing(playbook)) return { severity: "info", fix: "Nothing: it stays as it is, and can be resumed." };
  if (!restores(playbook))
    return { severity: "blocker", fix: "Run that command again to finish it, or give it up with `kuberoll abort`." };
  const fix = "The restore gives it up, and leaves the hosts as far as it got. Afterwards, run that command anew.";
  return { severity: "warning", fix };
}

export function checkOtherRun(
  survey: Survey,
  other: UnfinishedRun | undefined,
  scope: Scope,
  playbook: Playbook,
): Finding[] {
  const findings: Finding[] = [];
  if (survey.lock) {
    const { holder, command, since } = survey.lock.record;
    const message = `${holder} has held the cluster's lock since ${since}, for \`${command}\`. What follows may be that run's passing state.`;
    findings.push({
      id: "run-in-progress",
      severity: "warning",
      subject: "cluster",
      message,
      fix: "Follow it with `kuberoll status --watch`.",
    });
  }
  if (other) {
    findings.push({
      id: "unfinished-run",
      subject: "cluster",
      message: `${other.startedBy} began \`${other.command}\` at ${other.startedAt}, and it has not finished.`,
      ...besideOtherRun(playbook),
    });
  }
  const covered = new Set([...scope.eligible, ...scope.givenUp].map(({ name }) => name));
  for (const { host, step } of survey.unfinished?.inProgress ?? []) {
    if (covered.has(host) || !survey.outsideLimit?.has(host)) continue;
    const message = `The unfinished run stopped at ${step} on ${host}, which --limit leaves out.`;
    findings.push({
      id: "unfinished-run",
      severity: "blocker",
      subject: host,
      message,
      fix: `Add ${host} to --limit, or run \`kuberoll abort\`.`,
    });
  }
  return findings;
}

/** Any kubelet's upgrade, and any second minor, needs every control plane to have come along. */
export function checkControlPlanesFirst(
  survey: Survey,
  scope: Scope,
  path: readonly string[],
  upgradesKubelets: boolean,
): Finding[] {
  const target = path.at(-1);
  if (!target || !upgradesKubelets) return [];
  const isBehind = (member: Member): boolean =>
    controlPlaneVersions(member).some((version) => isOlder(version, target));
  const behind = controlPlanesOf(survey).filter((member) => !member.selected && member.host && isBehind(member));
  if (behind.length === 0 || scope.eligible.length === 0) return [];
  const names = behind.map(({ name }) => name);
  return [
    {
      id: "control-plane-first",
      severity: "blocker",
      subject: names[0] ?? "cluster",
      message: `No kubelet may be newer than an API server, and --limit leaves out ${listOf(names)}, which ${names.length === 1 ? "is" : "are"} not yet at v${target}.`,
      fix: `Upgrade all control planes first, with --limit ${controlPlanesOf(survey)
        .map(({ name }) => name)
        .join(",")}.`,
    },
  ];
}

/** With nothing to change, exit 0 still promises that every selected node is healthy. */
export function checkIdleHealth(survey: Survey, scope: Scope): Finding[] {
  const withoutNetwork = nodesWithoutNetwork(survey);
  const awaitsNetwork = hasNoNetworkPlugin(survey);
  return survey.members
    .filter((member) => member.selected && !scope.givenUp.includes(member))
    .filter((member) => isDown(member, awaitsNetwork && withoutNetwork.has(member.nodeName)))
    .map(({ name, isControlPlane, facts }) => ({
      id: isControlPlane ? "control-plane-not-ready" : "dead-worker",
      severity: "blocker",
      subject: name,
      message: `There is nothing else to do, but ${name} is not Ready.`,
      fix: facts ? `Look at its kubelet: journalctl -u kubelet on ${name}.` : "Bring the host back.",
      ifAccepted: isControlPlane ? undefined : `${name} is left out.`,
      transient: facts !== undefined,
    }));
}

export function explainSeries(wanted: string, path: readonly string[]): Finding[] {
  const target = path.at(-1);
  if (!target || wanted === target) return [];
  const message = `The control plane is at ${wanted} already, so --to ${wanted} means its patch, ${target}.`;
  return [
    {
      id: "patch-kept",
      severity: "info",
      subject: "cluster",
      message,
      fix: "For a newer patch, give its full version.",
    },
  ];
}

/** The upgrade that a rollback with nothing to do would give up, though it has changed versions. */
export function leftHalfDone({ replaced, members }: Survey, [target]: readonly string[]): UnfinishedRun | undefined {
  const from = replaced?.from ?? target;
  return from && members.flatMap(versionsOn).some((version) => isNewer(version, from)) ? replaced : undefined;
}

export function explainOrigin({ to }: PlanRequest, [target]: readonly string[]): Finding[] {
  if (to !== undefined || !target) return [];
  const message = `The last upgrade began at v${target}, and no selected node is newer than that.`;
  return [
    { id: "nothing-newer", severity: "info", subject: "cluster", message, fix: "For an earlier version, give --to." },
  ];
}
