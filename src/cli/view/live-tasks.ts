import { Readable } from "node:stream";
import { Listr, type ListrTask, type ListrTaskWrapper, type SilentRenderer } from "listr2";
import type { PlanStep } from "../../plan/types.js";
import type { RunEvent } from "../../run/events.js";
import { findStep } from "../../steps/index.js";
import { waitOf } from "./event-line.js";
import type { Group } from "./fold.js";

type Task = ListrTask<unknown, typeof SilentRenderer>;
type TaskWrapper = ListrTaskWrapper<unknown, typeof SilentRenderer, typeof SilentRenderer>;
export type HostTask = PlayTasks["list"]["tasks"][number];

/** What a host's line shows besides its task, and keeps from play to play. */
export interface HostInfo {
  name: string;
  /** The kubelet's. */
  version?: string;
  cordoned?: boolean;
  isPutOff?: boolean;
  /** The plan's steps for the plays that it has yet to begin. */
  plays: Group<PlanStep>[];
  /** Absent between two steps. */
  step?: { since: number; evicted: number; estimatedSeconds?: number };
  /** Of the plays that it has finished: the time spent in them, and when the last ended. */
  finished?: { seconds: number; at: number };
}

/**
 * A play as a listr2 list, with a task for each host that reads that host's events. Its output is what the host waits
 * for, and it gets its steps as subtasks when the host begins.
 */
export class PlayTasks {
  // listr2's own renderers take over process.stdout, and draw every task however short the terminal is.
  readonly list = new Listr<unknown, "silent">([], {
    renderer: "silent",
    concurrent: true,
    exitOnError: false,
    registerSignalListeners: false,
  });
  private readonly inboxes = new Map<string, Readable>();
  private readonly ended: Promise<unknown>;

  constructor(
    readonly title: string,
    readonly since: number,
    hosts: readonly HostInfo[],
  ) {
    for (const info of hosts) {
      const inbox = new Readable({ objectMode: true, read() {} });
      this.inboxes.set(info.name, inbox);
      this.list.add({ title: info.name, task: (_, host) => followHost(info, inbox, host) });
    }
    this.ended = this.list.run();
  }

  /** False if the host is not in the play, or has finished it. */
  send(host: string, event: RunEvent): boolean {
    const inbox = this.inboxes.get(host);
    inbox?.push(event);
    if (event.type === "host-finished" && this.inboxes.delete(host)) inbox?.push(null);
    return inbox !== undefined;
  }

  /** Skips whatever has not run. */
  async end(): Promise<void> {
    for (const inbox of this.inboxes.values()) inbox.push(null);
    await this.ended;
  }
}

async function followHost(info: HostInfo, inbox: Readable, host: TaskWrapper): Promise<unknown> {
  let begun = "";
  let isDone = false;
  let planned: Group<PlanStep> | undefined;

  async function* events(): AsyncGenerator<RunEvent> {
    for await (const event of inbox.iterator({ destroyOnReturn: false })) {
      host.output = waitOf(event);
      if (event.type === "host-finished" && event.putOff) {
        Object.assign(info, { isPutOff: true, cordoned: false });
        if (planned) info.plays.unshift(planned);
      }
      yield event;
    }
  }

  /** The last step lasts until the host has finished. So does one that failed, as the node may yet be put back. */
  async function followStep(
    step: TaskWrapper,
    { version, estimatedSeconds }: Partial<PlanStep>,
    isLast: boolean,
  ): Promise<void> {
    info.step = undefined;
    for await (const event of events()) {
      if (event.type === "step-started") {
        step.title = begun = event.hook ? `Hook: ${event.name}` : event.name;
        info.step = { since: Date.parse(event.time), evicted: 0, estimatedSeconds };
      } else if (event.type === "pod-evicted" && info.step) info.step.evicted++;
      else if (event.type === "step-finished" && event.outcome !== "failed") {
        if (event.outcome !== "skipped") noteEffect(info, event.step, version);
        if (!isLast) return event.outcome === "skipped" ? step.skip() : undefined;
      } else if (event.type === "host-finished") {
        info.finished = { seconds: (info.finished?.seconds ?? 0) + event.seconds, at: Date.parse(event.time) };
        if (event.outcome === "failed") throw new Error(`${step.title} failed`);
        isDone = event.outcome === "done";
        if (isDone) return;
      }
    }
    if (!isDone) host.skip(begun || step.title);
    step.skip();
  }

  for await (const event of events()) {
    if (event.type !== "host-started") continue;
    const at = info.plays.findIndex(([{ play, version }]) => play === event.play && version === event.version);
    planned = info.plays.splice(0, at + 1).at(-1);
    info.isPutOff = false;
    const steps = (planned ?? [{ name: event.play }]).map((each, index, all): Task => {
      return {
        title: each.name,
        task: (_, step) => followStep(step, { ...each, version: event.version }, index === all.length - 1),
      };
    });
    return host.newListr(steps, { concurrent: false, exitOnError: true });
  }
  return host.skip();
}

function noteEffect(info: HostInfo, name: string, version: string | undefined): void {
  const { effect, upgrades } = findStep(name) ?? {};
  if (effect === "cordons" || effect === "drains") info.cordoned = true;
  if (effect === "uncordons") info.cordoned = false;
  if (upgrades === "kubelet") info.version = version ?? info.version;
}
