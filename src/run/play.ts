import PQueue from "p-queue";
import { steerAwayFrom } from "../kube/marks.js";
import { type HostPlay, hostPlaysOf, type ScheduledPlay, willRun } from "../plan/schedule-types.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { mapLimited } from "../util/collections.js";
import { InterruptedError } from "../util/errors.js";
import type { Run } from "./context.js";
import { HostError } from "./host-error.js";
import { HostPlayRunner, isWorkOnHost } from "./host-play.js";
import { unavailableNodes } from "./invariants.js";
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
  const once = new RunOnce(run.journal, hostPlays);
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

/** A sliding window: the next node starts as soon as any one finishes. */
async function runSliding(
  run: Run,
  play: ScheduledPlay,
  { hostPlays, width }: Batch,
  onDone: (hostPlay: HostPlay) => void,
): Promise<void> {
  const queue = [...hostPlays];
  const window = new Window(run.cluster, width, (hostPlay, others) => mayGoBeside(run, hostPlay, others));
  const running = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const hasRoom = (): boolean =>
    window.size === 0 ||
    (!window.isFull && new Set([...unavailableNodes(run), ...window.nodeNames()]).size < run.scope.maxUnavailable);
  const once = new RunOnce(run.journal, hostPlays);

  while (queue.length > 0 && errors.length === 0 && !run.halt.signal.aborted) {
    const hostPlay = hasRoom() ? window.admit(queue) : undefined;
    if (!hostPlay) {
      await Promise.race(running);
      continue;
    }
    await mayBegin(run, play, hostPlay).catch((error: unknown) => errors.push(error));
    if (errors.length > 0) break;
    const work: Promise<void> = new HostPlayRunner(run, play, hostPlay, once)
      .runAll()
      .then(
        () => onDone(hostPlay),
        (error: unknown) => void errors.push(error),
      )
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

/** Marks the workers that have yet to be drained, so that evicted pods prefer those that are done. */
async function steer(run: Run, play: ScheduledPlay): Promise<void> {
  const waiting = hostPlaysOf(play).filter(
    (hostPlay) =>
      hostPlay.member && !hostPlay.member.isControlPlane && hostPlay.settings.steer && willRun(hostPlay, "drains"),
  );
  if (waiting.length < 2) return;
  const { api } = run.tools({ settings: run.settings, mustStop: () => run.halt.signal.aborted });
  const errors: unknown[] = [];
  await mapLimited(waiting, API_WRITES_AT_ONCE, async ({ member }) => {
    if (!member || errors.length > 0) return;
    const node = await steerAwayFrom(api, member.nodeName).catch((error: unknown) => void errors.push(error));
    if (node) run.cluster.observeNode(node);
  });
  if (errors.length > 0) throw errors[0];
}

export async function runPlay(run: Run, play: ScheduledPlay, onDone: (hostPlay: HostPlay) => void): Promise<void> {
  if (run.halt.signal.aborted) throw new InterruptedError(`Stopped before "${play.name}"`);
  run.emit({
    type: "play-started",
    play: play.name,
    version: play.version,
    hosts: hostPlaysOf(play).map(({ hostName }) => hostName),
  });
  await steer(run, play);
  for (const batch of play.batches) await (play.disruptive ? runSliding : runBatch)(run, play, batch, onDone);
}
