import PQueue from "p-queue";
import { steerAwayFrom } from "../kube/marks.js";
import { type ScheduledPlay, type Turn, turnsOf, willRun } from "../plan/schedule-types.js";
import { HOSTS_AT_ONCE } from "../survey/contact.js";
import { mapLimited } from "../util/collections.js";
import { InterruptedError } from "../util/errors.js";
import type { Run } from "./context.js";
import { unavailableNodes } from "./invariants.js";
import { asksFirst } from "./questions.js";
import { RunOnce } from "./run-once.js";
import { isWorkOnHost, TurnRunner } from "./turn.js";
import { TurnError } from "./turn-error.js";
import { Window } from "./window.js";

const API_WRITES_AT_ONCE = 8;

/** The run stops between nodes, because its deadline has passed or the operator said no. */
export class PausedError extends InterruptedError {}

type Batch = ScheduledPlay["batches"][number];

/** Of all that went wrong in a batch, the cause: the turns that merely stopped followed from it. */
function causeAmong(errors: readonly unknown[]): unknown {
  return (
    errors.find((error) => !((error instanceof TurnError ? error.cause : error) instanceof InterruptedError)) ??
    errors[0]
  );
}

/** As Ansible does it: every host finishes a task before any begins the next. */
async function runInStep(
  run: Run,
  play: ScheduledPlay,
  turns: readonly Turn[],
  once: RunOnce,
  onDone: (turn: Turn) => void,
): Promise<void> {
  const runners = turns.map((turn) => new TurnRunner(run, play, turn, once));
  const errors: unknown[] = [];
  async function everyHost(concurrency: number, work: (runner: TurnRunner) => Promise<void>): Promise<void> {
    const queue = new PQueue({ concurrency });
    await queue.addAll(runners.map((runner) => () => work(runner).catch((error: unknown) => errors.push(error))));
    if (errors.length === 0) return;
    for (const runner of runners) runner.abandon();
    throw causeAmong(errors);
  }

  const taskCount = turns.reduce((most, { slots }) => Math.max(most, slots.length), 0);
  for (let index = 0; index < taskCount; index++) {
    const downloads = turns[0]?.slots[index]?.step.name === "stage";
    await everyHost(downloads && turns[0] ? turns[0].settings.downloadConcurrency : HOSTS_AT_ONCE, (runner) =>
      runner.runSlot(index),
    );
  }
  await everyHost(HOSTS_AT_ONCE, async (runner) => {
    await runner.finish();
    onDone(runner.turn);
  });
}

async function mayBegin({ request, site, confirm, halt }: Run, play: ScheduledPlay, turn: Turn): Promise<void> {
  // A node that an earlier run left half done is always finished.
  if (turn.begun && turn.member?.node?.spec.unschedulable) return;
  const asks = request.confirmEach || asksFirst(play, turn);
  if (asks && !(await confirm?.(`${play.name}: go on with ${turn.hostName}?`)) && !halt.signal.aborted) {
    throw new PausedError(`Stopped before ${turn.hostName}, as asked`);
  }
  if (request.deadline !== undefined && site.clock.now() >= request.deadline) {
    throw new PausedError(`The deadline has passed, so ${turn.hostName} was not begun`);
  }
}

/** Under `--confirm-each` a batch's hosts go one at a time, so that each answer follows the last host's result. */
async function runBatch(run: Run, play: ScheduledPlay, { turns }: Batch, onDone: (turn: Turn) => void): Promise<void> {
  const once = new RunOnce(run.journal, turns);
  const asks = turns.some((turn) => isWorkOnHost(play, turn));
  for (const together of asks && run.request.confirmEach ? turns.map((turn) => [turn]) : [turns]) {
    if (asks && together[0]) await mayBegin(run, play, together[0]);
    await runInStep(run, play, together, once, onDone);
  }
}

/** A control plane goes alone, no two of etcd's members go together, and hosts keep the limits that they share. */
function mayGoBeside(run: Run, turn: Turn, others: readonly Turn[]): boolean {
  const everyone = [turn, ...others];
  if (everyone.some(({ member }) => member?.isControlPlane)) return false;
  if (everyone.filter(({ hostName }) => run.survey.etcdHosts?.has(hostName)).length > 1) return false;
  const out = new Set([...unavailableNodes(run), ...everyone.flatMap(({ member }) => member?.nodeName ?? [])]);
  return run.scope
    .limitsOn(turn.hostName)
    .every(({ nodes, most }) => [...out].filter((name) => nodes.has(name)).length <= most);
}

/** A sliding window: the next node starts as soon as any one finishes. */
async function runSliding(
  run: Run,
  play: ScheduledPlay,
  { turns, width }: Batch,
  onDone: (turn: Turn) => void,
): Promise<void> {
  const queue = [...turns];
  const window = new Window(run.cluster, width, (turn, others) => mayGoBeside(run, turn, others));
  const running = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const hasRoom = (): boolean =>
    window.size === 0 ||
    (!window.isFull && new Set([...unavailableNodes(run), ...window.nodeNames()]).size < run.scope.budget);
  const once = new RunOnce(run.journal, turns);

  while (queue.length > 0 && errors.length === 0 && !run.halt.signal.aborted) {
    const turn = hasRoom() ? window.admit(queue) : undefined;
    if (!turn) {
      await Promise.race(running);
      continue;
    }
    await mayBegin(run, play, turn).catch((error: unknown) => errors.push(error));
    if (errors.length > 0) break;
    const work: Promise<void> = new TurnRunner(run, play, turn, once)
      .runAll()
      .then(
        () => onDone(turn),
        (error: unknown) => void errors.push(error),
      )
      .finally(() => {
        window.leave(turn);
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
  const waiting = turnsOf(play).filter(
    (turn) => turn.member && !turn.member.isControlPlane && turn.settings.steer && willRun(turn, "drains"),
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

export async function runPlay(run: Run, play: ScheduledPlay, onDone: (turn: Turn) => void): Promise<void> {
  if (run.halt.signal.aborted) throw new InterruptedError(`Stopped before "${play.name}"`);
  run.emit({
    type: "play-started",
    play: play.name,
    version: play.version,
    hosts: turnsOf(play).map(({ hostName }) => hostName),
  });
  await steer(run, play);
  for (const batch of play.batches) await (play.disruptive ? runSliding : runBatch)(run, play, batch, onDone);
}
