import { actorName } from "../host/actor.js";
import { Surroundings } from "../kube/drain/surroundings.js";
import { isOurCordon, isTakenOut } from "../kube/marks.js";
import { deleteTestPods } from "../kube/test-pod.js";
import { OUTLINE } from "../plan/outline.js";
import { changesNothing, isDisruptive, restores, worksOffline } from "../plan/playbook/traits.js";
import type { Prepared } from "../plan/prepare.js";
import { type HostPlay, hostPlaysOf, type ScheduledPlay, willRun } from "../plan/schedule-types.js";
import { pathSoFar, wayBackFrom } from "../plan/way-back.js";
import { NOTES } from "../steps/notes.js";
import { StepError, StuckError } from "../steps/step-error.js";
import { withReplacedRun } from "../survey/direction.js";
import { nodesWithoutNetwork } from "../survey/health.js";
import { ATTEMPTED_AT, BACKUPS, TOUCHED, WITHOUT_NETWORK } from "../survey/journal-entries.js";
import { runOriginIn } from "../survey/run-origin.js";
import type { Survey } from "../survey/types.js";
import { holdingTime } from "../util/clock.js";
import { Queues } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import { ExitCode, InterruptedError, messageOf } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { newest } from "../util/version.js";
import { cleanUpHosts, cleanUpSteps, removeMarks } from "./clean-up.js";
import type { Control, Run, RunRequest, Tools } from "./context.js";
import { kindOf, recordFailure } from "./ending.js";
import type { RunEventBody, RunIo, RunSummary } from "./events.js";
import { runFailureHook } from "./failure-hook.js";
import { finalCheck } from "./final-check.js";
import { HostError, PutOffError } from "./host-error.js";
import { recordStorageHealth } from "./invariants.js";
import { findUnfit } from "./left-cordoned.js";
import { owedHooks } from "./leftovers.js";
import { LockLostError } from "./lock.js";
import { nodeEventWriter } from "./node-events.js";
import { NodeWatch } from "./node-watch.js";
import { runPlay } from "./play.js";
import { trackProgress } from "./progress.js";
import { describePutOff, stillPutOff, withoutStuck } from "./put-off.js";
import { Results } from "./results.js";
import { describeCordons, describeMix, describeUnproven, failureOf, nodeOutcomes } from "./summary.js";

/** How long a run that is stopping waits for the API, to take its marks off. */
const STOPPING_TIMEOUTS = { readyTimeoutMs: 30 * SECOND, reconnectTimeoutMs: 30 * SECOND };

/** Before anything is changed. */
export function recordAttempt(
  control: Control,
  { playbook }: RunRequest,
  prepared: Prepared,
  found: Survey = prepared.survey,
): Promise<void> {
  const { plan, survey } = prepared;
  return control.history.begin(
    {
      run: control.openJournal(survey.unfinished).run,
      playbook: plan.playbook,
      with: plan.with,
      path: plan.path,
      ...runOriginIn(plan),
      clusterId: survey.clusterId,
      standalone: changesNothing(playbook) || undefined,
      hosts: [...new Set(plan.steps.map(({ host }) => host))],
      accepted: plan.findings.flatMap(({ id, subject, accepted }) => (accepted ? `${id}:${subject}` : [])),
    },
    found.unfinished,
  );
}

async function begin(run: Run, tools: Tools, command: string): Promise<void> {
  const { survey, schedule, plan, site, cluster } = run;
  const hostPlays = schedule.flatMap(hostPlaysOf);
  const { unfinished } = survey;
  const excusesAll = plan.findings.some(({ id, accepted }) => id === "no-network-plugin" && accepted);
  if (excusesAll) cluster.withoutNetwork = new Set(survey.members.map(({ nodeName }) => nodeName));
  await recordAttempt(run, run.request, run);
  await run.journal.begin(
    {
      run: run.id,
      playbook: plan.playbook,
      ...runOriginIn(plan),
      path: plan.path,
      hosts: [
        ...new Set([...((unfinished ?? survey.replaced)?.hosts ?? []), ...hostPlays.map(({ hostName }) => hostName)]),
      ],
      controlPlanes: run.clusterSize,
      accepted: run.scope.acceptance.granted(plan.findings),
      startedAt: unfinished?.startedAt ?? plan.createdAt,
      startedBy: unfinished?.startedBy ?? actorName(run.origin),
      command,
      reason: run.origin.reason ?? unfinished?.reason,
    },
    OUTLINE.to(run.outline),
    ATTEMPTED_AT.to(new Date(site.clock.now()).toISOString()),
    WITHOUT_NETWORK.to(survey.cluster.value ? [...cluster.withoutNetwork] : WITHOUT_NETWORK.in(run.journal)),
  );
  if (!survey.cluster.value && worksOffline(run.request.playbook)) return;
  await recordStorageHealth(run);
  await tools.waitUntil(() => undefined);
  await deleteTestPods(tools.api, cluster);

  // A cordon of ours that no play is going to release must not count as unavailable, unless its node is sick.
  const awaited = new Set(
    hostPlays
      .filter((hostPlay) => (hostPlay.begun || survey.goesBack) && willRun(hostPlay, "uncordons"))
      .map(({ member }) => member?.nodeName),
  );
  const left = survey.members.filter(({ nodeName }) => !awaited.has(nodeName) && !run.givenUp.has(nodeName));
  const unfit = await findUnfit(run, run.watch, survey, left, tools.persistence.mustStop);
  const selected = run.scope.eligible.flatMap(({ nodeName }) => unfit.get(nodeName) ?? []);
  if (selected.length > 0 && selected.length < run.scope.eligible.length) {
    throw new StepError("An earlier run has left a sick node, so no other is taken out", {
      details: selected,
      fix: "Fix it, then run the same command again. With --limit you can work on it alone, or leave it out.",
    });
  }
  for (const message of unfit.values()) run.emit({ type: "notice", level: "warning", message });
  await removeMarks(
    tools.api,
    cluster,
    ({ metadata: { name } }) => !awaited.has(name) && !run.givenUp.has(name) && !unfit.has(name),
  );
  for (const { nodeName } of run.scope.eligible) {
    const node = cluster.node(nodeName);
    if (node && isTakenOut(node)) run.takenOut.add(nodeName);
  }
}

/** For the selected nodes that no uncordon has given back. A dead or unselected one keeps its cordon. */
async function releaseRemaining(run: Run, tools: Tools): Promise<void> {
  const remaining = run.scope.eligible.filter(({ nodeName }) => run.takenOut.has(nodeName));
  for (const member of remaining) await run.watch.awaitReturn(tools, member, undefined);
  await cleanUpSteps(tools.api, run.journal);
  const kept = new Set(run.survey.members.map(({ nodeName }) => nodeName));
  for (const { nodeName } of run.scope.eligible) kept.delete(nodeName);
  await removeMarks(tools.api, run.cluster, (node) => !isOurCordon(node) || !kept.has(node.metadata.name));
  await deleteTestPods(tools.api, run.cluster);
}

/** Workers that stay stuck fail the run, once the others have done what they may and have been checked. */
async function runPlays(
  run: Run,
  tools: Tools,
  plays: readonly ScheduledPlay[],
  onDone: (hostPlay: HostPlay) => void,
): Promise<void> {
  const stuck: PutOffError[] = [];
  const left = [...plays];
  let version: string | undefined;
  while (left[0]) {
    const play = stuck.length > 0 ? withoutStuck(left[0], version, stuck) : left[0];
    if (!play) break;
    left.shift();
    version = play.version;
    stuck.push(...(await runPlay(run, play, onDone)));
  }
  if (stuck.length === 0) return;
  const isOther = (name: string): boolean => !stuck.some(({ host }) => host === name);
  const eligible = run.scope.eligible.filter(({ name }) => isOther(name));
  const reached = left.length === 0 ? run.plan.path.at(-1) : undefined;
  await finalCheck({ ...run, scope: { ...run.scope, eligible } }, tools, reached);
  throw stuck[0];
}

async function carryOut(run: Run, command: string): Promise<void> {
  const tools = run.tools({ settings: run.settings, mustStop: () => run.halt.signal.aborted });
  await begin(run, tools, command);
  const onHostDone = trackProgress(run);
  const afterRun = run.schedule.filter((play) => play.key === "kuberoll_after_run");
  await runPlays(
    run,
    tools,
    run.schedule.filter((play) => !afterRun.includes(play)),
    onHostDone,
  );

  // With the API down from the start, a playbook that only runs commands has nothing to be judged against.
  const { playbook } = run.request;
  const isJudged = run.survey.cluster.value !== undefined || playbook.plays.some(isDisruptive) || restores(playbook);
  if (isJudged) {
    await releaseRemaining(run, tools);
    await finalCheck(run, tools, run.plan.path.at(-1));
  }
  for (const play of afterRun) await runPlay(run, play, onHostDone);
  if (isJudged) await run.watch.awaitFinished(tools, ...run.scope.eligible);

  const reachable = new Set(run.scope.eligible.map(({ name }) => name));
  // What is on the hosts may belong to a run that is still to be resumed.
  if (!(run.otherRun && changesNothing(playbook)))
    await cleanUpHosts(
      run,
      new Set([
        ...run.used,
        ...(withReplacedRun(run.survey).unfinished?.hosts.filter((name) => reachable.has(name)) ?? []),
      ]),
    );
  // In this order, a kill in between leaves a run to resume, and not a finished one that passes for killed.
  await run.history.end("done");
  await run.journal.end();
}

async function windDown(run: Run): Promise<void> {
  try {
    const { api } = run.tools({ settings: STOPPING_TIMEOUTS, mustStop: () => false });
    await Promise.all([removeMarks(api, run.cluster, () => false), run.journal.settled()]);
  } catch (error) {
    run.emit({
      type: "notice",
      level: "warning",
      message: `kuberoll's taint could not be taken off the nodes: ${messageOf(error)}`,
    });
  }
}

function summarise(run: Run, error: unknown, tally: Pick<RunSummary, "seconds" | "podsMoved">): RunSummary {
  const { survey, cluster, plan } = run;
  const nodes = nodeOutcomes(survey.members, cluster);
  const soFar = error === undefined ? plan.path : pathSoFar(plan, newest(nodes.map(({ apiServer }) => apiServer)));
  const common = {
    ...tally,
    journalSeconds: run.journal.busyMs / SECOND,
    nodes,
    leftBehind: plan.leftBehind,
    wayBack: TOUCHED.in(run.journal) && wayBackFrom(survey, run.request, { ...plan, path: soFar }),
    backups: BACKUPS.in(run.journal) ?? [],
  };
  if (error === undefined)
    return {
      outcome: "done",
      exitCode: ExitCode.done,
      ...common,
      notes: [
        ...(plan.leftBehind.length > 0 ? [describeMix(nodes)] : []),
        ...describeCordons(survey.members, cluster),
        ...describeUnproven(run.watch.unproven),
      ],
    };

  const cause = error instanceof HostError ? error.cause : error;
  const putOff = stillPutOff(run);
  const undone = { ...common, ...(putOff.length > 0 && { putOff }) };
  const state = [
    ...describePutOff(putOff, error),
    ...(cause instanceof StuckError && /\s--plan\b/.test(run.request.command ?? "")
      ? ["A saved plan runs only as it was reviewed: to change a setting, leave --plan out."]
      : []),
    ...run.looseEnds,
    ...describeCordons(survey.members, cluster),
    ...(plan.path.length > 0 ? [describeMix(nodes)] : []),
  ];
  const giveUp = changesNothing(run.request.playbook) ? "" : "To give the run up, run `kuberoll abort`.";
  const goOn = `To go on, run the same command again, from any admin host. ${giveUp}`.trimEnd();
  if (cause instanceof InterruptedError) {
    return {
      outcome: kindOf(error),
      exitCode: ExitCode.interrupted,
      ...undone,
      notes: [`${cause.message}.`, ...state, goOn],
    };
  }
  const wasTakenOver = cause instanceof LockLostError && run.lock.isLost;
  const exitCode = wasTakenOver ? ExitCode.locked : ExitCode.failed;
  const failure = failureOf(error);
  const notes = wasTakenOver ? [] : [...state, failure.fix?.includes("same command") ? giveUp : goOn].filter(Boolean);
  return { outcome: "failed", exitCode, ...undone, failure, notes };
}

function openRun(control: Control, prepared: Prepared, request: RunRequest, io: RunIo): Run {
  const journal = control.openJournal(prepared.survey.unfinished, changesNothing(request.playbook) ? [] : undefined);
  const members = prepared.survey.members.filter((member) => !prepared.scope.givenUp.includes(member));
  const watch = new NodeWatch(control, journal, members);
  return {
    ...control,
    ...prepared,
    id: journal.run,
    request,
    journal,
    results: new Results(journal),
    watch,
    confirm: io.confirm && holdingTime(control.site.clock, io.confirm),
    choose: io.choose,
    halt: new AbortController(),
    takenOut: new Set(),
    givenUp: new Set(prepared.scope.givenUp.map(({ nodeName }) => nodeName)),
    drains: {
      displaced: new Map(),
      budgetQueues: new Queues(),
      queued: new Set(),
      evicting: new Set(),
      around: new Surroundings(
        control.cluster,
        () => control.site.clock.now(),
        prepared.survey.cluster.value,
        prepared.survey.podImages,
      ),
      awaitedFinishedNode: () => watch.awaitedLatest(),
    },
    looseEnds: [],
    used: new Set(),
  };
}

/** For trouble under the lock but before the run, as in recovery. No step's event may come before `run-started`. */
export async function reportEarlyFailure(
  control: Control,
  prepared: Prepared,
  request: RunRequest,
  error: unknown,
): Promise<void> {
  const emit = (event: RunEventBody): void => void (event.type === "notice" && control.emit(event));
  await recordFailure(control, error);
  await runFailureHook({ ...openRun(control, prepared, request, { emit() {} }), emit }, kindOf(error), error);
}

/** Carries out a plan under a held lock. A failure or an interruption is reported in the summary, not thrown. */
export async function runPrepared(
  control: Control,
  prepared: Prepared,
  request: RunRequest,
  command: string,
  io: RunIo,
): Promise<RunSummary> {
  const { site } = control;
  let podsMoved = 0;
  function emit(event: RunEventBody): void {
    if (event.type === "pod-evicted") podsMoved++;
    nodeEvents.observe(event);
    control.emit(event);
  }
  control.cluster.withoutNetwork = nodesWithoutNetwork(prepared.survey);
  const run: Run = { ...openRun(control, prepared, request, io), emit };
  const nodeEvents = nodeEventWriter(run);
  const halt = (): void => run.halt.abort();
  io.stop?.addEventListener("abort", halt);
  if (io.stop?.aborted) halt();

  const startedAt = site.clock.now();
  emit({ type: "run-started", run: run.id, origin: run.origin, plan: prepared.plan });
  const error = await carryOut(run, command).then(
    () => undefined,
    (thrown: unknown) => thrown ?? new Error("unknown failure"),
  );
  io.stop?.removeEventListener("abort", halt);
  // A node that stuck again was reported as it did.
  const isNews = error !== undefined && !(error instanceof PutOffError);
  const [unsent] = await Promise.all([
    isNews ? runFailureHook(run, kindOf(error), error) : [],
    error !== undefined && !run.lock.isLost && windDown(run),
    error !== undefined && recordFailure(run, error),
  ]);
  await nodeEvents.flush();
  const summary = summarise(run, error, { seconds: (site.clock.now() - startedAt) / SECOND, podsMoved });
  const owed = restores(request.playbook) ? owedHooks(prepared.otherRun, prepared.survey.members) : [];
  summary.notes.unshift(...unsent, ...owed, ...Object.values(NOTES.in(run.journal) ?? {}));
  emit({ type: "run-finished", summary });
  return maskSecrets(summary, site.inventory.secrets());
}
