import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Inventory, InventoryHost, Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { LazyMap } from "../ansible/jinja/values.js";
import type { AdminHost } from "../host/backend.js";
import { zoneOf } from "../kube/objects.js";
import { disrupts, takesOut } from "../steps/step.js";
import { controlPlaneVersions } from "../survey/components.js";
import { resolveShare } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { parseShare } from "../survey/variable-kinds.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { isOlder } from "../util/version.js";
import { gatheredFacts } from "./ansible-facts.js";
import { playsForLostResults } from "./lost-results.js";
import { hostsOfPlay, nonNodes } from "./play-hosts.js";
import type { HookName, Play, Playbook } from "./playbook/types.js";
import { NoteKey, type Schedule, type ScheduledPlay, type Turn, turnsOf } from "./schedule-types.js";
import type { Scope } from "./scope.js";
import { renderName } from "./task-values.js";
import { fillSlots, hookTasks, type Placed, stepOf, withHooks } from "./turn-tasks.js";

export interface ScheduleInput {
  playbook: Playbook;
  inventory: Inventory;
  survey: Survey;
  scope: Scope;
  path: readonly string[];
  readFile: AdminHost["readFile"];
  /** Called for a task that the run being resumed finished with other arguments. */
  onAltered(hostName: string, taskName: string): void;
}

export function upgrades(playbook: Playbook): boolean {
  return playbook.plays.some((play) => play.tasks.some((task) => stepOf(task).role === "upgrade"));
}

export function worksOffline(playbook: Playbook): boolean {
  return playbook.plays.every((play) => play.tasks.every((task) => stepOf(task).worksOffline));
}

export function isDisruptive(play: Play): boolean {
  return play.tasks.some((task) => disrupts(stepOf(task)) || takesOut(stepOf(task)));
}

/** Work that was cut short goes first, then control planes, then the workers: zone by zone if several go at once. */
function inSafeOrder(turns: Turn[], { survey, scope }: ScheduleInput): Turn[] {
  const configured = survey.cluster.value?.configuredVersion;
  // `kubeadm upgrade apply` must be finished on the host where it was begun.
  const isAheadOfConfig = (member: Member): boolean =>
    configured !== undefined &&
    controlPlaneVersions(member).some((version) => version === undefined || isOlder(configured, version));
  const rank = ({ begun, member }: Turn): number => {
    if (begun) return 0;
    if (!member?.isControlPlane) return 3;
    return isAheadOfConfig(member) ? 1 : 2;
  };
  const byZone =
    scope.budget > 1
      ? [
          ...groupBy(turns, ({ member }) =>
            member?.isControlPlane ? "" : member?.node && zoneOf(member.node),
          ).values(),
        ].flat()
      : turns;
  return byZone.toSorted((a, b) => rank(a) - rank(b));
}

function batchSizes(play: Play, vars: Variables, total: number): number[] {
  return play.serial.map((written) => {
    const share = parseShare(String(vars.render(written)));
    if (share) return resolveShare(share, total);
    throw new InputError(`${play.source}: serial is ${JSON.stringify(vars.render(written))}`, {
      fix: "Make it a count or a share, such as 3 or 10%.",
    });
  });
}

/** As Ansible's `serial`, except that disruptive work repeats the last size as a sliding window. */
function inBatches(turns: Turn[], sizes: readonly number[], budget: number | undefined): ScheduledPlay["batches"] {
  const batches: ScheduledPlay["batches"] = [];
  for (let at = 0; at < turns.length; ) {
    const size = sizes[Math.min(batches.length, sizes.length - 1)] ?? turns.length;
    const slides = budget !== undefined && batches.length >= sizes.length - 1;
    const end = slides ? turns.length : at + size;
    batches.push({ turns: turns.slice(at, end), width: Math.min(size, budget ?? size) });
    at = end;
  }
  return batches;
}

/** A host's tasks in a play, before it is known which are still to do. */
interface Draft {
  host: InventoryHost;
  vars: Variables;
  placed: Placed[];
}

class Scheduler {
  /** By play, every turn: also those that are finished or have nothing to do. */
  readonly everyTurn = new Map<string, Turn[]>();
  private readonly members: Map<string, Member>;
  private readonly nonNodes: Set<string>;
  private readonly factsOf: (hostName: string) => LazyMap | undefined;
  /** By host, the results that the plays so far will have registered. */
  private readonly results = new Map<string, Record<string, unknown>>();

  constructor(private readonly input: ScheduleInput) {
    const { scope, survey, inventory } = input;
    this.members = new Map(scope.eligible.map((member) => [member.name, member]));
    this.nonNodes = nonNodes(survey);
    this.factsOf = gatheredFacts(survey, inventory.localhost.name);
  }

  async play(play: Play, index: number, version: string | undefined): Promise<ScheduledPlay> {
    const { inventory, survey, scope } = this.input;
    const key = `${version ?? "-"}/${index}`;
    const suitsAnyHost = play.tasks.every((task) => stepOf(task).anyHost);
    // --limit is about the cluster: a gate on the admin host stays.
    const takesPart = ({ name, vars }: InventoryHost): boolean =>
      this.members.has(name) || !vars.hasHost(name) || (suitsAnyHost && this.nonNodes.has(name));
    const drafts = hostsOfPlay(play, inventory, survey)
      .filter(takesPart)
      .map((host) => this.draft(host, play.vars, version, (vars) => withHooks(play.tasks, vars)));
    const turns = await this.turns(key, drafts, play.vars, version);
    const disruptive = isDisruptive(play);
    const sizes = turns[0] ? batchSizes(play, turns[0].vars, turns.length) : [];
    const batches = disruptive
      ? inBatches(inSafeOrder(turns, this.input), sizes, scope.budget)
      : inBatches(turns, sizes, undefined);
    const drains = play.tasks.some((task) => task.step === "drain");
    const name = renderName(play.name, inventory.localhost.vars.withVars(play.vars));
    return { key, name, version, disruptive, drains, batches };
  }

  async hookPlay(hook: HookName, name: string, hostNames: ReadonlySet<string>): Promise<ScheduledPlay> {
    const drafts = this.hookDrafts(hook).filter(({ host }) => hostNames.has(host.name));
    const turns = await this.turns(hook, drafts, {}, this.input.path.at(-1));
    return { key: hook, name, disruptive: false, batches: inBatches(turns, [], undefined) };
  }

  /** For a hook that runs before the plays, and is scheduled after them. */
  expectResultsOf(hook: HookName): void {
    this.expectResults(this.hookDrafts(hook));
  }

  private expectResults(drafts: readonly Draft[]): void {
    for (const { host, placed } of drafts) {
      const names = placed.flatMap(({ task }) => (task.register ? [[task.register, NOT_YET_KNOWN]] : []));
      this.results.set(host.name, { ...this.results.get(host.name), ...Object.fromEntries(names) });
    }
  }

  private hookDrafts(hook: HookName): Draft[] {
    return this.input.inventory.hosts
      .filter(({ name, vars }) => (this.members.has(name) || this.nonNodes.has(name)) && vars.has(hook))
      .map((host) => this.draft(host, {}, this.input.path.at(-1), (vars) => hookTasks(vars, hook)));
  }

  private draft(
    host: InventoryHost,
    playVars: Record<string, unknown>,
    target: string | undefined,
    place: (vars: Variables) => Placed[],
  ): Draft {
    const member = this.members.get(host.name);
    const vars = host.vars
      .withGathered(this.factsOf)
      .withVars(playVars)
      .withFacts({
        kuberoll_max_unavailable: this.input.scope.budget,
        ...(member && {
          kuberoll_node: member.nodeName,
          kuberoll_role: member.isControlPlane ? "control-plane" : "worker",
        }),
        ...(target && { kuberoll_version: target }),
      });
    return { host, vars, placed: place(vars) };
  }

  private async turns(
    playKey: string,
    drafts: readonly Draft[],
    playVars: Record<string, unknown>,
    target: string | undefined,
  ): Promise<Turn[]> {
    const { survey, scope, playbook, readFile, onAltered } = this.input;
    const readLocalFile = (path: string): Promise<Uint8Array> => buffer(readFile(resolve(playbook.directory, path)));
    const earlier = new Map(this.results);
    this.expectResults(drafts);
    const [every, due]: [Turn[], Turn[]] = [[], []];
    for (const { host, vars, placed } of drafts) {
      const hostName = host.name;
      const key = `${playKey}/${hostName}`;
      const member = this.members.get(hostName);
      const settings = scope.settingsOf(host, playVars);
      // Another host may be further on in this play.
      const expecting = vars.withResults((name) => (name === hostName ? earlier : this.results).get(name) ?? {});
      const context = { hostName, member, survey, target, settings, vars: expecting, readLocalFile };
      const { slots, isDue } = await fillSlots(key, placed, context, (slot) => onAltered(hostName, slot.name));
      const begun = survey.unfinished?.notes.get(NoteKey.turn(key)) === "begun";
      const turn = { key, hostName, member, vars, settings, slots, begun };
      every.push(turn);
      if (isDue) due.push(turn);
    }
    this.everyTurn.set(playKey, every);
    return due;
  }
}

/** Expands the playbook, once for each version on the path, into the turns that are still to do. */
export async function schedulePlaybook(input: ScheduleInput): Promise<Schedule> {
  const scheduler = new Scheduler(input);
  scheduler.expectResultsOf("kuberoll_before_run");
  const plays: Schedule = [];
  for (const version of upgrades(input.playbook) ? input.path : [undefined]) {
    for (const [index, play] of input.playbook.plays.entries()) plays.push(await scheduler.play(play, index, version));
  }
  const changing = new Set([
    ...plays.flatMap(turnsOf).map((turn) => turn.hostName),
    ...(input.survey.unfinished?.hosts ?? []),
  ]);
  const schedule = [
    await scheduler.hookPlay("kuberoll_before_run", "Before the run", changing),
    ...plays,
    await scheduler.hookPlay("kuberoll_after_run", "After the run", changing),
  ];
  return [
    ...playsForLostResults(schedule, scheduler.everyTurn, input.survey),
    ...schedule.filter((play) => play.batches.length > 0),
  ];
}
