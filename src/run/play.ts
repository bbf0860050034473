import PQueue from "p-queue";
import { steerAwayFrom } from "../kube/marks.js";
import { tasksLeft } from "../plan/pending.js";
import { goesOut, type HostPlay, hostPlaysOf, type ScheduledPlay } from "../plan/schedule-types.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { mapLimited } from "../util/collections.js";
import { InterruptedError } from "../util/errors.js";
import type { Run } from "./context.js";
import { runFailureHook } from "./failure-hook.js";
import { HostError, PutOffError } from "./host-error.js";
import { HostPlayRunner, isWorkOnHost } from "./host-play.js";
import { unavailableNodes } from "./invariants.js";
import { PutOffs } from "./put-off.js";
import { asksFirst } from "./questions.js";
import { RunOnce } from "./run-once.js";
import { Window } from "./window.js";

const API_WRITES_AT_ONCE = 8;

/** The run stops between nodes, because its deadline has passed or the operator said no. */
export class PausedError extends InterruptedError {}

type Batch = ScheduledPlay["batches"][number];

/** Of all that went wrong in a batch, the cause: the hosts that merely stopped followed from it. */
function causeAmong(errors: readonly unknown[]): unknown {
  return (
    errors.find((error) => !((error instanceof HostError ? error.cause : error) instanceof InterruptedError)) ??
    errors[0]
  );
}

/** As Ansible does it: every host finishes a task before any begins the next. */
async function runInStep(
  run: Run,
  play: ScheduledPlay,
  hostPlays: readonly HostPlay[],
  once: RunOnce,
  onDone: (hostPlay: HostPlay) => void,
): Promise<void> {
  const runners = hostPlays.map((hostPlay) => new HostPlayRunner(run, play, hostPlay, once));
  const errors: unknown[] = [];
  async function everyHost(concurrency: number, work: (runner: HostPlayRunner) => Promise<void>): Promise<void> {
    const queue = new PQueue({ concurrency });
    await queue.addAll(runners.map((runner) => () => work(runner).catch((error: unknown) => errors.push(error))));
    if (errors.length === 0) return;
    for (const runner of runners) runner.abandon();
    throw causeAmong(errors);
  }

  const taskCount = hostPlays.reduce((most, { tasks }) => Math.max(most, tasks.length), 0);
  for (let index = 0; index < taskCount; index++) {
    const [first] = hostPlays;
    const concurrency = first?.tasks[index]?.step.concurrency?.(first.settings) ?? HOSTS_AT_ONCE;
    await everyHost(concurrency, (runner) => runner.runTaskAt(index));
  }
  await everyHost(HOSTS_AT_ONCE, async (runner) => {
    await runner.finish();
    onDone(runner.hostPlay);
  });
}

async function mayBegin({ request, site, confirm, halt }: Run, play: ScheduledPlay, hostPlay: HostPlay): Promise<void> {
  // A node that an earlier run left half done is always finished.
  if (hostPlay.begun && hostPlay.member?.node?.spec.unschedulable) return;
  const asks = request.confirmEach || asksFirst(play, hostPlay);
  if (asks && !(await confirm?.(`${play.name}: go on with ${hostPlay.hostName}?`)) && !halt.signal.aborted) {
    throw new PausedError(`Stopped before ${hostPlay.hostName}, as asked`);
  }
  if (request.deadline !== undefined && site.clock.now() >= request.deadline) {
    throw new PausedError(`The deadline has passed, so ${hostPlay.hostName} was not begun`);
  }
}

/** Under `--confirm-each` a batch's hosts go one at a time, so that each answer follows the last host's result. */
async function runBatch(
  run: Run,
  play: ScheduledPlay,
  { hostPlays }: Batch,
  onDone: (hostPlay: HostPlay) => void,
): Promise<void> {
  const once = new RunOnce(run, hostPlays);
  const asks = hostPlays.some((hostPlay) => isWorkOnHost(play, hostPlay));
  for (const together of asks && run.request.confirmEach ? hostPlays.map((hostPlay) => [hostPlay]) : [hostPlays]) {
    if (asks && together[0]) await mayBegin(run, play, together[0]);
    await runInStep(run, play, together, once, onDone);
  }
}

/** A control plane goes alone, no two of etcd's members go together, and hosts keep the limits that they share. */
function mayGoBeside(run: Run, hostPlay: HostPlay, others: readonly HostPlay[]): boolean {
  const everyone = [hostPlay, ...others];
  if (everyone.some(({ member }) => member?.isControlPlane)) return false;
  if (everyone.filter(({ hostName }) => run.survey.etcdHosts?.has(hostName)).length > 1) return false;
  const out = new Set([...unavailableNodes(run), ...everyone.flatMap(({ member }) => member?.nodeName ?? [])]);
  return run.scope
    .limitsOn(hostPlay.hostName)
    .every(({ nodes, most }) => [...out].filter((name) => nodes.has(name)).length <= most);
}

/** A play under way. */
interface Pass {
  run: Run;
  play: ScheduledPlay;
  putOffs: PutOffs;
  onDone(hostPlay: HostPlay): void;
}

/** A sliding window: the next node starts as soon as any one finishes. `substitute` gives one in place of a node that is put off. */
async function runSliding(
  { run, play, putOffs, onDone }: Pass,
  { hostPlays, width }: Batch,
  once: RunOnce,
  substitute?: () => HostPlay | undefined,
): Promise<void> {
  const queue = [...hostPlays];
  const window = new Window(run.cluster, width, (hostPlay, others) => mayGoBeside(run, hostPlay, others));
  const running = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const hasRoom = (): boolean =>
    window.size === 0 ||
    (!window.isFull && new Set([...unavailableNodes(run), ...window.nodeNames()]).size < run.scope.maxUnavailable);
  async function workOn(hostPlay: HostPlay): Promise<void> {
    try {
      await new HostPlayRunner(run, play, hostPlay, once, () => putOffs.wouldTryAgain(hostPlay)).runAll();
      putOffs.noteFinished();
      onDone(hostPlay);
    } catch (error) {
      if (!(error instanceof PutOffError)) throw error;
      const oneTooMany = putOffs.add(hostPlay, once, error);
      const steering = run.halt.signal.aborted ? undefined : steerAway(run, [hostPlay]);
      const telling = runFailureHook(run, hostPlay.isPutOff ? "failed" : "put-off", error);
      await Promise.allSettled([steering, telling]);
      await steering;
      if (oneTooMany) throw oneTooMany;
      const next = substitute?.();
      if (next) queue.push(next);
    }
  }

  while ((queue.length > 0 || running.size > 0) && errors.length === 0 && !run.halt.signal.aborted) {
    const hostPlay = queue.length > 0 && hasRoom() ? window.admit(queue) : undefined;
    if (!hostPlay) {
      await Promise.race(running);
      continue;
    }
    await mayBegin(run, play, hostPlay).catch((error: unknown) => errors.push(error));
    if (errors.length > 0) break;
    const work: Promise<void> = workOn(hostPlay)
      .catch((error: unknown) => {
        errors.push(error);
        run.halt.abort();
      })
      .finally(() => {
        window.leave(hostPlay);
        running.delete(work);
      });
    running.add(work);
  }
  await Promise.all(running);
  if (errors.length > 0) throw causeAmong(errors);
  if (queue.length > 0) throw new InterruptedError("Stopped between nodes");
}

function isSteerable(hostPlay: HostPlay): boolean {
  return hostPlay.member?.isControlPlane === false && hostPlay.settings.steer && goesOut(hostPlay);
}

/** Marks workers that have yet to be taken out, so that evicted pods prefer those that are done. */
async function steerAway(run: Run, hostPlays: readonly HostPlay[]): Promise<void> {
  const { api } = run.tools({ settings: run.settings, mustStop: () => run.halt.signal.aborted });
  const errors: unknown[] = [];
  await mapLimited(hostPlays.filter(isSteerable), API_WRITES_AT_ONCE, async ({ member }) => {
    if (!member || errors.length > 0) return;
    const node = await steerAwayFrom(api, member.nodeName).catch((error: unknown) => void errors.push(error));
    if (node) run.cluster.observeNode(node);
  });
  if (errors.length > 0) throw errors[0];
}

function announce({ run, play }: Pass, hostPlays: readonly HostPlay[], secondTry?: true): void {
  if (hostPlays.length === 0) return;
  if (run.halt.signal.aborted)
    throw new InterruptedError(`Stopped before ${secondTry ? "the second tries of " : ""}"${play.name}"`);
  const hosts = hostPlays.map(({ hostName }) => hostName);
  run.emit({ type: "play-started", play: play.name, version: play.version, hosts, secondTry });
}

async function tryAgain(pass: Pass): Promise<void> {
  const { run, putOffs, onDone } = pass;
  announce(
    pass,
    putOffs.waiting.map(({ hostPlay }) => hostPlay),
    true,
  );
  for (let next = putOffs.waiting.shift(); next; next = putOffs.waiting.shift()) {
    const { hostPlay, once } = next;
    const again = { ...hostPlay, begun: true, isPutOff: true, tasks: tasksLeft(hostPlay.tasks, run.journal) };
    once.repeatHooks();
    await runSliding({ ...pass, onDone: () => onDone(hostPlay) }, { hostPlays: [again], width: 1 }, once);
  }
}

/** Returns the errors of the workers that stuck in their second try too. */
export async function runPlay(run: Run, play: ScheduledPlay, onDone: Pass["onDone"]): Promise<PutOffError[]> {
  const pass: Pass = { run, play, putOffs: new PutOffs(run), onDone };
  const everyone = hostPlaysOf(play);
  const isUntried = ({ isPutOff }: HostPlay): boolean => !isPutOff;
  const batches = play.batches.map(({ hostPlays, width }) => ({ hostPlays: hostPlays.filter(isUntried), width }));
  for (const hostPlay of everyone)
    if (hostPlay.isPutOff) pass.putOffs.waiting.push({ hostPlay, once: new RunOnce(run, everyone) });

  announce(pass, everyone.filter(isUntried));
  if (everyone.filter(isSteerable).length > 1) await steerAway(run, everyone);
  // A batch is over once as many hosts have finished as it has: a canary that is put off has proved nothing.
  const substitute = (): HostPlay | undefined =>
    batches.find(({ hostPlays }) => hostPlays.length > 0)?.hostPlays.shift();
  for (let batch = batches.shift(); batch; batch = batches.shift()) {
    if (play.disruptive) await runSliding(pass, batch, new RunOnce(run, batch.hostPlays), substitute);
    else await runBatch(run, play, batch, onDone);
  }
  await tryAgain(pass);
  return pass.putOffs.stuckAgain;
}
