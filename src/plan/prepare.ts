import { checkDrift } from "../checks/drift/check.js";
import { checkSuppliedPatches } from "../checks/drift/supplied-patches.js";
import { runChecks } from "../checks/index.js";
import { checkMembership } from "../checks/membership.js";
import type { CheckInput, Finding } from "../checks/types.js";
import type { AdminHost } from "../host/backend.js";
import { KEEP_NOTE } from "../steps/upgrade/keep-edits.js";
import type { ReadOnlySite } from "../survey/contact.js";
import { hasReachedControlPlane } from "../survey/members.js";
import { findPushedRelease } from "../survey/pushed-binaries.js";
import { readDrift } from "../survey/read-drift.js";
import { ReleaseFinder, readTarget } from "../survey/read-target.js";
import type { Settings } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { parseTarget, versionPath } from "../survey/version-path.js";
import { BlockedError, InputError, KuberollError, messageOf } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { checkTasks } from "./check-tasks.js";
import { checkKubesprayVariables } from "./checks/kubespray-variables.js";
import { checkPlays } from "./checks/plays.js";
import { type AlteredTask, checkResuming } from "./checks/resuming.js";
import {
  checkApi,
  checkControlPlanesFirst,
  checkIdleHealth,
  checkOtherRun,
  explainSeries,
  isSameRun,
} from "./checks/run-order.js";
import { checkVariableNames } from "./checks/variable-names.js";
import { describePlan } from "./describe.js";
import { type Outline, outlineOf } from "./outline.js";
import { ownDoing } from "./own-doing.js";
import type { PlanRequest } from "./request.js";
import { schedulePlaybook, upgrades, worksOffline } from "./schedule.js";
import { NoteKey, type Schedule, type Turn, turnsOf, willRun, willUpgrade } from "./schedule-types.js";
import { type Scope, scopeOf } from "./scope.js";
import type { Plan } from "./types.js";

export interface PlanningSite extends ReadOnlySite {
  readonly admin: Pick<AdminHost, "readFile" | "exists" | "canConnect">;
}

/** A plan, with what the runner needs to carry it out. */
export interface Prepared {
  plan: Plan;
  /** Its `unfinished` is set only if this request continues that run. */
  survey: Survey;
  scope: Scope;
  schedule: Schedule;
  outline: Outline;
}

export function blockersOf(plan: Plan): Finding[] {
  return plan.findings.filter((finding) => finding.severity === "blocker");
}

/** Checks what can be checked before any host is contacted, and returns the version asked for. */
export function wantedVersion({ playbook, to }: PlanRequest): string | undefined {
  if (!upgrades(playbook)) {
    if (to === undefined) return undefined;
    throw new InputError(`The playbook ${playbook.name} upgrades nothing, so --to has no meaning for it`, {
      fix: "Leave --to out.",
    });
  }
  if (to !== undefined) return parseTarget(to);
  throw new InputError("No version to upgrade to", {
    fix: "Give one, as in --to 1.33.4, or --to 1.33 for its newest patch.",
  });
}

function membersOf(turns: readonly Turn[]): Member[] {
  return [...new Set(turns.flatMap(({ member }) => member ?? []))];
}

function settingsLookup(site: PlanningSite, scope: Scope): (member: Member) => Settings {
  return ({ host = site.inventory.hosts[0] }) => {
    if (!host) throw new InputError("The inventory has no hosts");
    return scope.settingsOf(host);
  };
}

async function choosePath(
  survey: Survey,
  scope: Scope,
  finder: ReleaseFinder,
  request: PlanRequest,
  wanted: string,
): Promise<string[]> {
  const asker = survey.members.find((member) => member.facts);
  if (!asker) return [];
  return versionPath({
    survey,
    eligible: scope.eligible,
    wanted,
    pinned: survey.unfinished?.path ?? request.path ?? [],
    findRelease: (asked) =>
      finder.find(asker, asked).catch((error: unknown) => {
        const { details, fix } = error instanceof KuberollError ? error : { details: [], fix: undefined };
        throw new BlockedError(`Could not look up version ${asked}: ${messageOf(error)}`, {
          details,
          fix: fix ?? `Check the version, and that ${asker.name} reaches its repository or mirror.`,
        });
      }),
  });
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

/** Turns a survey into a plan. It reads a little more, about the versions on the path, and changes nothing. */
export async function preparePlan(site: PlanningSite, request: PlanRequest, found: Survey): Promise<Prepared> {
  const { playbook } = request;
  const wanted = wantedVersion(request);
  const isResuming = found.unfinished !== undefined && isSameRun(found.unfinished, playbook.name, wanted);
  const survey: Survey = { ...found, unfinished: isResuming ? found.unfinished : undefined };
  // A run that only ever staged files has nothing to finish, so another may take its place.
  const otherRun = !isResuming && found.unfinished?.notes.has(NoteKey.touched) ? found.unfinished : undefined;
  const scope = scopeOf(survey, request);
  const settingsOf = settingsLookup(site, scope);
  const finder = new ReleaseFinder(
    site,
    (member) => settingsOf(member).binarySource,
    (member, asked) =>
      findPushedRelease(site.admin, settingsOf(member).binaryDir ?? "", asked, member.facts?.architecture ?? ""),
  );

  const membership = checkMembership(survey);
  const isHopeless = !hasReachedControlPlane(survey) || membership.some(({ id }) => id === "not-kubeadm");
  const path = wanted && !isHopeless ? await choosePath(survey, scope, finder, request, wanted) : [];
  const readFile: AdminHost["readFile"] = (file) => site.admin.readFile(file);
  const altered: AlteredTask[] = [];
  const onAltered = (host: string, task: string): void => void altered.push({ host, task });
  const schedule = isHopeless
    ? []
    : await schedulePlaybook({ playbook, inventory: site.inventory, survey, scope, path, readFile, onAltered });
  const turns = schedule.flatMap(turnsOf);
  const changing = membersOf(turns);

  const toCompare = survey.cluster.value ? membersOf(turns.filter((turn) => willUpgrade(turn, "manifests"))) : [];
  const [target, drift, taskFindings] = await Promise.all([
    path.length > 0 ? readTarget(site, finder, survey, changing, path) : undefined,
    toCompare.length > 0 ? readDrift(survey, toCompare, (name) => site.host(name)) : undefined,
    checkTasks(site, turns),
  ]);
  survey.drift = drift;
  const draining = membersOf(turns.filter((turn) => willRun(turn, "drains")));
  const disturbed = membersOf(schedule.filter((play) => play.drains).flatMap(turnsOf));
  // A play's vars may change them. Where plays differ, one that drains the node counts.
  const inDrainingPlay = new Map(
    [
      ...schedule.filter((play) => play.drains).flatMap(turnsOf),
      ...turns.filter((turn) => willRun(turn, "drains")),
    ].map(({ member, settings }) => [member, settings]),
  );
  const input: CheckInput = {
    survey,
    path,
    target,
    changing,
    draining,
    disturbed,
    otherHosts: schedule
      .flatMap((play) => (play.disruptive ? turnsOf(play) : []))
      .flatMap(({ member, hostName }) => (member ? [] : hostName)),
    settingsOf: (member) => inDrainingPlay.get(member) ?? settingsOf(member),
    worksOffline: worksOffline(playbook),
  };
  const isIdle = wanted !== undefined && turns.length === 0;
  const idleHealth = turns.length === 0 && !isHopeless ? checkIdleHealth(survey, scope) : [];
  const involved = new Set([...(survey.unfinished?.hosts ?? []), ...turns.map(({ hostName }) => hostName)]);
  const outline = outlineOf(
    request,
    site.inventory.hosts.filter(({ name }) => involved.has(name)),
  );
  const keepEdits = request.edits?.keepEdits || survey.unfinished?.notes.has(NoteKey.runNotes + KEEP_NOTE) === true;
  const findings = [
    ...membership,
    ...checkVariableNames(site.inventory, playbook),
    ...checkKubesprayVariables(turns),
    ...(isHopeless ? [] : checkPlays(playbook, site.inventory, survey)),
    ...checkApi(survey, worksOffline(playbook)),
    ...checkResuming(survey, outline, site.inventory.hosts, altered),
    ...checkOtherRun(survey, otherRun, scope),
    ...checkControlPlanesFirst(
      survey,
      scope,
      path,
      turns.some((turn) => willUpgrade(turn, "kubelet")),
    ),
    ...(isIdle ? explainSeries(wanted, path) : []),
    ...idleHealth,
    ...(isHopeless ? [] : runChecks(input)).filter(
      (finding) => !idleHealth.some(({ subject, id }) => subject === finding.subject && id === finding.id),
    ),
    ...(drift ? checkDrift(input, { ...request.edits, keepEdits }) : []),
    ...checkSuppliedPatches(survey, request.edits?.patches),
    ...taskFindings,
  ];
  findings.push(...(isResuming || isIdle ? [] : unusedAcceptance(scope.acceptance.unused(findings))));

  const plan = describePlan({
    playbook: playbook.name,
    survey,
    scope,
    path,
    schedule,
    findings: scope.acceptance.apply(findings, ownDoing(survey)),
  });
  return { plan: maskSecrets(plan, site.inventory.secrets()), survey, scope, schedule, outline };
}
