import type { Inventory } from "../ansible/inventory/types.js";
import { checkDrift } from "../checks/drift/check.js";
import { suppliedTo } from "../checks/drift/review.js";
import { checkSuppliedPatches } from "../checks/drift/supplied-patches.js";
import { asWarning, runChecks } from "../checks/index.js";
import { checkMembership } from "../checks/membership.js";
import type { CheckInput, Finding } from "../checks/types.js";
import { KEEPS_EDITS } from "../steps/upgrade/keep-edits.js";
import { withReplacedRun } from "../survey/direction.js";
import { byHostsAlone } from "../survey/hosts-alone.js";
import type { UnfinishedRun } from "../survey/journal.js";
import { TOUCHED } from "../survey/journal-entries.js";
import { controlPlanesOf, hasReachedControlPlane } from "../survey/members.js";
import { rememberedTarget } from "../survey/rollback-target.js";
import type { Survey, TargetReadings } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { maskSecrets } from "../util/mask.js";
import { checkKubesprayVariables } from "./checks/kubespray-variables.js";
import { checkPlays } from "./checks/plays.js";
import { type AlteredTask, checkResuming } from "./checks/resuming.js";
import {
  checkApi,
  checkControlPlanesFirst,
  checkIdleHealth,
  checkOtherRun,
  explainOrigin,
  explainSeries,
  isSameRun,
  leftHalfDone,
} from "./checks/run-order.js";
import { checkVariableNames } from "./checks/variable-names.js";
import { describePlan } from "./describe.js";
import { foreseenNodes } from "./foreseen-nodes.js";
import { type Outline, outlineOf } from "./outline.js";
import { ownDoing } from "./own-doing.js";
import { changesNothing, goesByHosts, restores, rollsBack, worksOffline } from "./playbook/traits.js";
import { guestPlays, type PlanRequest, wantedVersion } from "./request.js";
import { hostPlaysOf, membersOf, type Schedule, type ScheduledPlay, willRun, willUpgrade } from "./schedule-types.js";
import { type Scope, scopeOf } from "./scope.js";
import type { Plan } from "./types.js";

/** A plan, with what the runner needs to carry it out. */
export interface Prepared {
  plan: Plan;
  /** Its `unfinished` is set only if this request continues that run. */
  survey: Survey;
  scope: Scope;
  schedule: Schedule;
  /** `kuberoll_on_failure`, for each host that has it. */
  onFailure?: ScheduledPlay;
  outline: Outline;
  target?: TargetReadings;
  /** An unfinished run that this request does not continue. */
  otherRun?: UnfinishedRun;
}

export function blockersOf(plan: Plan): Finding[] {
  return plan.findings.filter((finding) => finding.severity === "blocker");
}

function unusedAcceptance(entries: readonly string[]): Finding[] {
  return entries.map((entry) => ({
    id: "accept-unused",
    severity: "info",
    subject: "cluster",
    message: `--accept ${entry} matches no finding.`,
    fix: "Check its spelling, or leave it out.",
  }));
}

/** What is settled before any version is looked up. */
export interface Basis {
  request: PlanRequest;
  inventory: Inventory;
  survey: Survey;
  scope: Scope;
  wanted?: string;
  /** An unfinished run that this request does not continue. */
  otherRun?: UnfinishedRun;
  membership: Finding[];
  /** No control plane was reached, or kubeadm did not build the cluster. */
  isHopeless: boolean;
}

export function basisOf(request: PlanRequest, inventory: Inventory, surveyed: Survey): Basis {
  const found = goesByHosts(request.playbook) ? byHostsAlone(surveyed, inventory.hosts) : surveyed;
  const goesBack = rollsBack(request.playbook);
  const wanted =
    wantedVersion(request) ?? (goesBack && hasReachedControlPlane(found) ? rememberedTarget(found) : undefined);
  const isResuming = found.unfinished !== undefined && isSameRun(found.unfinished, request.playbook.name, wanted);
  const isUpgrade = found.unfinished?.path[0] !== undefined && !found.unfinished.goesBack;
  const replaced = goesBack && !isResuming && isUpgrade ? found.unfinished : undefined;
  const suppliedPatches = new Map(
    controlPlanesOf(found).map((it) => [it.name, suppliedTo(it, request.edits?.patches)]),
  );
  const survey: Survey = {
    ...found,
    suppliedPatches,
    goesBack,
    replaced,
    unfinished: isResuming ? found.unfinished : undefined,
  };
  // A run that only ever staged files has nothing to finish, so another may take its place.
  const otherRun = !isResuming && !replaced && TOUCHED.in(found.unfinished) ? found.unfinished : undefined;
  const membership = checkMembership(withReplacedRun(survey));
  const isHopeless = !hasReachedControlPlane(survey) || membership.some(({ id }) => id === "not-kubeadm");
  return {
    request,
    inventory,
    survey,
    scope: scopeOf(survey, request, inventory),
    wanted,
    otherRun,
    membership,
    isHopeless,
  };
}

export interface PlanInput extends Basis {
  path: string[];
  schedule: Schedule;
  onFailure?: ScheduledPlay;
  altered: AlteredTask[];
  target?: TargetReadings;
  /** What the steps' own checks found. */
  taskFindings: Finding[];
}

/** Only an update that comes before any control plane's kubeadm is in time. */
function etcdUpdatesIn(schedule: Schedule): CheckInput["etcdUpdates"] {
  return [...groupBy(schedule, ({ version }) => version)].flatMap(([version, plays]) => {
    const onControlPlanes = plays.flatMap(hostPlaysOf).filter(({ member }) => member?.isControlPlane);
    const due = onControlPlanes.flatMap(({ hostName: host, tasks }) =>
      tasks.flatMap(({ pending, isSkipped, step }) => (pending && !isSkipped ? { host, part: step.upgrades } : [])),
    );
    const kubeadm = due.findIndex(({ part }) => part === "manifests");
    const inTime = kubeadm < 0 ? due : due.slice(0, kubeadm);
    return inTime.flatMap(({ host, part }) => (part === "etcd" ? { host, version } : []));
  });
}

function checkInputOf({ request, survey, scope, path, schedule, target }: PlanInput): CheckInput {
  const hostPlays = schedule.flatMap(hostPlaysOf);
  const draining = hostPlays.filter((hostPlay) => willRun(hostPlay, "drains"));
  const inDrainingPlay = schedule.filter((play) => play.drains).flatMap(hostPlaysOf);
  // A play's vars may change them. Where plays differ, one that drains the node counts.
  const settings = new Map([...inDrainingPlay, ...draining].map(({ member, settings }) => [member, settings]));
  return {
    survey: withReplacedRun(survey),
    path,
    target,
    changing: membersOf(hostPlays),
    draining: membersOf(draining),
    disturbed: membersOf(inDrainingPlay),
    otherHosts: schedule
      .flatMap((play) => (play.disruptive ? hostPlaysOf(play) : []))
      .flatMap(({ member, hostName }) => (member ? [] : hostName)),
    etcdUpdates: etcdUpdatesIn(schedule),
    foreseen: foreseenNodes(hostPlays),
    settingsOf: (member) => settings.get(member) ?? scope.settingsOfMember(member),
    maxUnavailable: scope.maxUnavailable,
    worksOffline: worksOffline(request.playbook),
    restores: restores(request.playbook),
  };
}

/** Runs every check on what has been read and scheduled. */
export function makePlan(given: PlanInput): Prepared {
  const { request, inventory, survey, scope, wanted, isHopeless, path, schedule, onFailure } = given;
  const { playbook } = request;
  const plays = [...playbook.plays, ...guestPlays(request)];
  const input = checkInputOf(given);
  const hostPlays = schedule.flatMap(hostPlaysOf);
  const isIdle = wanted !== undefined && hostPlays.length === 0;
  const idleHealth = hostPlays.length === 0 && !isHopeless ? checkIdleHealth(survey, scope) : [];
  const involved = new Set([...(survey.unfinished?.hosts ?? []), ...hostPlays.map(({ hostName }) => hostName)]);
  const outline = outlineOf(
    request,
    inventory.hosts.filter(({ name }) => involved.has(name)),
  );
  const keepEdits = request.edits?.keepEdits || KEEPS_EDITS.in(survey.unfinished) === true;
  const asksNoHealth = changesNothing(playbook) && !isHopeless;
  const checked = isHopeless || asksNoHealth ? undefined : runChecks(input);
  const findings = [
    ...(asksNoHealth ? given.membership.map(asWarning) : given.membership),
    ...checkVariableNames(inventory, plays),
    ...checkKubesprayVariables(hostPlays),
    ...(isHopeless ? [] : checkPlays(plays, inventory, survey)),
    ...(goesByHosts(playbook) ? [] : checkApi(input.survey, worksOffline(playbook))),
    ...checkResuming(survey, outline, inventory.hosts, given.altered),
    ...checkOtherRun(
      input.survey,
      given.otherRun ?? (isIdle ? leftHalfDone(survey, path) : undefined),
      scope,
      playbook,
    ),
    ...checkControlPlanesFirst(
      survey,
      scope,
      path,
      hostPlays.some((hostPlay) => willUpgrade(hostPlay, "kubelet")),
    ),
    ...(isIdle ? (survey.goesBack ? explainOrigin(request, path) : explainSeries(wanted, path)) : []),
    ...idleHealth,
    ...(checked?.findings ?? []).filter(
      (finding) => !idleHealth.some(({ subject, id }) => subject === finding.subject && id === finding.id),
    ),
    ...(survey.drift ? checkDrift(input, { ...request.edits, keepEdits }) : []),
    ...checkSuppliedPatches(survey, request.edits?.patches),
    ...given.taskFindings,
  ];
  findings.push(...(survey.unfinished || isIdle ? [] : unusedAcceptance(scope.acceptance.unused(findings))));

  const plan = describePlan({
    request,
    survey,
    scope,
    path,
    schedule,
    onFailure,
    workloads: checked?.workloads ?? [],
    podsToMove: checked?.podsToMove ?? [],
    findings: scope.acceptance.apply(findings, ownDoing(input.survey)),
  });
  return {
    plan: maskSecrets(plan, inventory.secrets()),
    survey,
    scope,
    schedule,
    onFailure,
    outline,
    target: given.target,
    otherRun: given.otherRun,
  };
}
