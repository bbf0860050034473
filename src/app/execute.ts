import type { Site } from "../host/backend.js";
import { worksOffline } from "../plan/playbook/traits.js";
import { blockersOf } from "../plan/prepare.js";
import { wantedVersion } from "../plan/request.js";
import type { Plan } from "../plan/types.js";
import { hasAnythingToAbort } from "../run/abort.js";
import type { RunRequest } from "../run/context.js";
import { emitter, takeControl } from "../run/control.js";
import type { RunIo, RunSummary } from "../run/events.js";
import { takeOver } from "../run/leftovers.js";
import { outwaitLock } from "../run/lock.js";
import { refuseQuestions } from "../run/questions.js";
import { checkReason } from "../run/reason.js";
import { needsRecovery, recover } from "../run/recover.js";
import { recordAttempt, reportEarlyFailure, runPrepared } from "../run/runner.js";
import { isControlPlane } from "../survey/contact.js";
import { withReplacedRun } from "../survey/direction.js";
import { reachedControlPlanes, surveyWithJournal } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { BlockedError, InterruptedError, LinkError } from "../util/errors.js";
import { maskingErrors } from "../util/mask.js";
import { listOf, plural } from "../util/text.js";
import { preparePlan } from "./plan.js";

/** A survey older than this, as after a long look at the plan, is taken again. */
const FRESH_MS = 20 * SECOND;
const REBOOT_TIMEOUT_MS = 90 * SECOND;
const FIRST_CONTACT_TIMEOUT_MS = 12 * SECOND;

export interface ExecuteIo extends RunIo {
  /** Called with the plan before anything is changed, blocked or not. It may throw to refuse it. */
  onPlan?(plan: Plan): void | Promise<void>;
  /** Called when a new survey, under the lock, has replaced that plan. It may throw to refuse it. */
  onReplan?(plan: Plan): void;
  /** Asked once there is something to do and nothing blocks it. Without it, the run goes ahead. */
  approve?(plan: Plan): Promise<boolean>;
}

/** Blocked before any change. Its plan holds the blockers. */
export class PlanBlockedError extends BlockedError {
  constructor(readonly plan: Plan) {
    const blockers = blockersOf(plan);
    super(`${plural(blockers.length, "blocker")} found, so nothing was changed`, {
      details: blockers.slice(0, 20).map(({ id, subject, message }) => `${id} (${subject}): ${message}`),
      fix: "Fix each as the plan says. Where it offers --accept, it also says what happens then.",
    });
  }
}

/** Hosts that may only be rebooting: those of the unfinished run or, with none to tell of it, any. */
function awaitedHosts({ contacts, unfinished, members }: Survey): { names: string[]; timeoutMs: number } {
  const silent = contacts
    .filter(({ failure, answersAsTalos }) => failure instanceof LinkError && failure.isTransient && !answersAsTalos)
    .map(({ host }) => host.name);
  if (!contacts.some(isControlPlane)) return { names: silent, timeoutMs: FIRST_CONTACT_TIMEOUT_MS };
  const needed = new Set([
    ...(unfinished?.inProgress.map(({ host }) => host) ?? []),
    ...(unfinished ? members.filter((member) => member.isControlPlane).map(({ name }) => name) : []),
  ]);
  return { names: silent.filter((name) => needed.has(name)), timeoutMs: REBOOT_TIMEOUT_MS };
}

/** Surveys once no other run is alive, since a run's passing states would read as blockers. */
export async function surveyWhenFree(site: Site, limit: string | undefined, io: RunIo): Promise<Survey> {
  const { clock } = site;
  const emit = emitter(site, io);
  const onWait = (reason: string): void => emit({ type: "waiting", reason });
  const began = clock.now();
  for (;;) {
    const survey = await surveyWithJournal(site, { limit });
    const { names, timeoutMs } = awaitedHosts(survey);
    if (io.stop?.aborted) throw new InterruptedError("Interrupted before any change");
    if (survey.lock) {
      await outwaitLock({ controlPlanes: reachedControlPlanes(site, survey), clock, stop: io.stop, onWait });
    } else if (names.length > 0 && clock.now() - began < timeoutMs) {
      onWait(`${listOf(names)} to be reachable`);
      await sleep(clock, 2 * SECOND, io.stop);
    } else return survey;
  }
}

function refuseBlocked(plan: Plan): void {
  if (blockersOf(plan).length > 0) throw new PlanBlockedError(plan);
}

/** What a person approved covers the same steps, or fewer. Recovery may show that kubeadm has more to finish. */
function refuseNewSteps(approved: Plan, current: Plan): void {
  const known = new Set(approved.steps.map(({ host }) => host));
  const added = [...new Set(current.steps.map(({ host }) => host))].filter((host) => !known.has(host));
  if (approved.resumes || approved.replaces || (added.length === 0 && current.path.at(-1) === approved.path.at(-1)))
    return;
  throw new BlockedError("The cluster has changed since the plan was shown, so nothing was changed", {
    details: added.length > 0 ? [`There is now work on ${listOf(added)}.`] : [],
    fix: "Run the same command again, to see the new plan.",
  });
}

/**
 * Plans and runs a playbook, or resumes its unfinished run. Until the run has begun, trouble is thrown as a
 * KuberollError; after that it is in the summary. There is no summary when there was nothing to do.
 */
export function execute(site: Site, request: RunRequest, io: ExecuteIo): Promise<RunSummary | undefined> {
  return maskingErrors(site.inventory, () => planAndRun(site, request, io));
}

async function planAndRun(site: Site, request: RunRequest, io: ExecuteIo): Promise<RunSummary | undefined> {
  wantedVersion(request);
  if (request.reason !== undefined) checkReason(request.reason);
  const command = request.command ?? `kuberoll run ${request.playbook.name}${request.to ? ` --to ${request.to}` : ""}`;
  let prepared = await preparePlan(site, request, await surveyWhenFree(site, request.limit, io));
  const { plan } = prepared;
  const survey = withReplacedRun(prepared.survey);
  await io.onPlan?.(plan);
  refuseBlocked(plan);
  if (plan.steps.length === 0 && !needsRecovery(survey) && !hasAnythingToAbort(survey)) return undefined;
  if (!io.confirm) refuseQuestions(prepared.schedule);
  if (io.approve && !(await io.approve(plan))) throw new InterruptedError("Not confirmed, so nothing was changed");

  const control = await takeControl(site, survey, command, io, request.reason);
  try {
    const mustRecover = needsRecovery(survey);
    if (mustRecover) await recordAttempt(control, request, prepared, survey);
    if (mustRecover) await recover(control, survey, !worksOffline(request.playbook), io.stop);
    if (survey.replaced) await takeOver(control, prepared, io.stop);
    const anotherRanMeanwhile = control.lock.epoch !== (survey.epoch ?? 0) + 1;
    if (mustRecover || anotherRanMeanwhile || site.clock.now() - survey.takenAt > FRESH_MS) {
      const pinned = { ...request, path: plan.path };
      prepared = await preparePlan(
        site,
        pinned,
        await surveyWithApi(site, request, control.settings.readyTimeoutMs, io),
      );
      if (blockersOf(prepared.plan).length > 0) await io.onPlan?.(prepared.plan);
      refuseBlocked(prepared.plan);
      refuseNewSteps(plan, prepared.plan);
      io.onReplan?.(prepared.plan);
    }
    return await runPrepared(control, prepared, request, command, io);
  } catch (error) {
    await reportEarlyFailure(control, prepared, request, error);
    throw error;
  } finally {
    await control.release();
  }
}

/** Under our own lock. An API server that has only just come back may go away once more. */
async function surveyWithApi(site: Site, request: RunRequest, timeoutMs: number, io: RunIo): Promise<Survey> {
  const deadline = site.clock.now() + timeoutMs;
  for (;;) {
    const survey = { ...(await surveyWithJournal(site, { limit: request.limit })), lock: undefined };
    if (survey.cluster.value || worksOffline(request.playbook)) return survey;
    if (io.stop?.aborted) throw new InterruptedError("Interrupted while the API was away");
    if (site.clock.now() >= deadline) throw new BlockedError(survey.cluster.error, { fix: "See `kuberoll status`." });
    await sleep(site.clock, SECOND, io.stop);
  }
}
