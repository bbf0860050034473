import type { Inventory, InventoryHost, Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { LazyMap } from "../ansible/jinja/values.js";
import { disrupts } from "../steps/step.js";
import { hostPlayEntry, PUT_OFF } from "../survey/journal-entries.js";
import type { Member, Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { gatheredFacts } from "./ansible-facts.js";
import { batchSizes, inBatches, inWindows } from "./batches.js";
import type { HostPlanInput } from "./host-tasks.js";
import { hookTasks, type Placed, planTasks, stepOf, withHooks } from "./host-tasks.js";
import { playsForLostResults } from "./lost-results.js";
import { hostsOfPlay, nonNodes } from "./play-hosts.js";
import { drains, isDisruptive, upgrades } from "./playbook/traits.js";
import type { HookName, Play, Playbook } from "./playbook/types.js";
import { playIds } from "./playbook/types.js";
import { type HostPlay, hostPlaysOf, type Schedule, type ScheduledPlay } from "./schedule-types.js";
import type { Scope } from "./scope.js";
import { inServicePart, skipsMinor } from "./skipped-minors.js";
import { renderName } from "./task-values.js";
import { FAILURE_VARIABLES } from "./variable-names.js";
import { type Guest, GuestQueue } from "./with/guest-queue.js";
import { refuseOwnSettings } from "./with/guests.js";
import { mergeIntoDrain } from "./with/merge.js";

export interface ScheduleInput {
  playbook: Playbook;
  /** The playbooks of `--with`. */
  guests: readonly Playbook[];
  inventory: Inventory;
  survey: Survey;
  scope: Scope;
  path: readonly string[];
  fileAt: HostPlanInput["fileAt"];
  /** Called for a task that the run being resumed finished with other arguments. */
  onAltered(hostName: string, taskName: string): void;
}

/** A host's tasks in a play, before it is known which are still to do. */
interface Draft {
  host: InventoryHost;
  vars: Variables;
  placed: Placed[];
  /** The same with the tasks of `--with`, if there are any that no earlier drain has taken. */
  withGuests?: () => Placed[];
}

/** It runs outside the runner's guard, and maybe with nobody there. What it will be told is not known yet. */
function asFailureHook(draft: Draft): Draft {
  for (const { task } of draft.placed) {
    const step = stepOf(task);
    if (step.anyHost && !disrupts(step) && !step.asks?.(task.args)) continue;
    throw new InputError(
      `${task.source}: this hook can neither disturb a node nor ask a question, as ${step.name} would`,
      {
        fix: "Keep it to tasks that tell someone, such as uri or shell.",
      },
    );
  }
  return {
    ...draft,
    vars: draft.vars.withFacts(Object.fromEntries(FAILURE_VARIABLES.map((name) => [name, NOT_YET_KNOWN]))),
  };
}

class Scheduler {
  /** By play, every host: also those that are finished or have nothing to do. */
  readonly everyHostPlay = new Map<string, HostPlay[]>();
  private readonly members: Map<string, Member>;
  private readonly nonNodes: Set<string>;
  private readonly factsOf: (hostName: string) => LazyMap | undefined;
  /** By host, the results that the plays so far will have registered. */
  private readonly results = new Map<string, Record<string, unknown>>();

  private readonly guests: GuestQueue[];
  /** The nodes that have the tasks of `--with` in one of the plays so far. */
  private readonly carrying = new Set<string>();

  constructor(private readonly input: ScheduleInput) {
    const { scope, survey, inventory, playbook } = input;
    this.members = new Map(scope.eligible.map((member) => [member.name, member]));
    this.nonNodes = nonNodes(survey);
    this.factsOf = gatheredFacts(survey, inventory.localhost.name);
    const drained = playbook.plays.filter(drains).flatMap((play) => this.hostsOf(play).map(({ name }) => name));
    this.guests = input.guests.map((guest) => new GuestQueue(guest, (play) => this.hostsOf(play), new Set(drained)));
  }

  /** One of the main playbook's plays, after all that must come before it. */
  playsFor(play: Play, id: string | undefined, version: string | undefined): ScheduledPlay[] {
    const { survey, scope, path } = this.input;
    const keyAt = (at = "-"): string => `${at}/${id}`;
    const skips = (host: InventoryHost): boolean => {
      const [hostName, settings] = [host.name, scope.settingsOf(host, play.vars)];
      const context = { hostName, member: this.members.get(hostName), survey, path, target: version, settings };
      return skipsMinor(
        play,
        context,
        (at) => hostPlayEntry(`${keyAt(at)}/${hostName}`).in(survey.unfinished) === "begun",
      );
    };
    const hosts = groupBy(this.hostsOf(play), skips);
    const [skipping = [], taking = []] = [hosts.get(true), hosts.get(false)];
    const inService = inServicePart(play);
    const guests = isDisruptive(play)
      ? this.guests.flatMap((queue) => queue.dueBefore(drains(play) ? taking : [], this.carrying))
      : [];
    return [
      ...guests.map((guest) => this.guestPlay(guest)),
      this.play(
        inService,
        `${keyAt(version)}.in-service`,
        version,
        skipping.map((host) => this.draft(host, play.vars, version, () => inService.tasks.map((task) => ({ task })))),
      ),
      this.play(
        play,
        keyAt(version),
        version,
        taking.map((host) => this.mainDraft(host, play, version)),
      ),
    ];
  }

  remainingGuests(): ScheduledPlay[] {
    return this.guests.flatMap((queue) => queue.rest(this.carrying)).map((guest) => this.guestPlay(guest));
  }

  private hostsOf(play: Play): InventoryHost[] {
    const suitsAnyHost = play.tasks.every((task) => stepOf(task).anyHost);
    // --limit is about the cluster: a gate on the admin host stays.
    return hostsOfPlay(play, this.input.inventory, this.input.survey).filter(
      ({ name, vars }) => this.members.has(name) || !vars.hasHost(name) || (suitsAnyHost && this.nonNodes.has(name)),
    );
  }

  private mainDraft(host: InventoryHost, play: Play, version: string | undefined): Draft {
    const own = play.tasks.map((task) => ({ task }));
    const draft = this.draft(host, play.vars, version, (vars) => this.hooked(host, own, vars));
    if (this.guests.length === 0 || !drains(play) || this.carrying.has(host.name)) return draft;
    const carried = ({ plays }: GuestQueue): Placed[] =>
      plays
        .filter(({ carriers }) => carriers.has(host.name))
        .flatMap((guest) => {
          refuseOwnSettings(guest);
          return this.guestTasks(guest, host, true);
        });
    return { ...draft, withGuests: () => this.hooked(host, mergeIntoDrain(own, this.guests.map(carried)), draft.vars) };
  }

  private guestPlay(guest: Guest): ScheduledPlay {
    const { play, others } = guest;
    const target = this.input.path.at(-1);
    const drafts = others.map((host) =>
      this.draft(host, play.vars, target, (vars) => this.hooked(host, this.guestTasks(guest, host, false), vars)),
    );
    return this.play(play, `-/${play.id}`, undefined, drafts);
  }

  private guestTasks({ playbook, play }: Guest, host: InventoryHost, isCarried: boolean): Placed[] {
    const vars = this.variables(host, play.vars, this.input.path.at(-1)).inPlaybookDir(playbook.directory);
    const guest = { playbook, play, playKey: `-/${play.id}`, vars, isCarried };
    return play.tasks.map((task) => ({ task, guest }));
  }

  private hooked({ name }: InventoryHost, tasks: readonly Placed[], vars: Variables): Placed[] {
    return withHooks(tasks, vars, this.members.get(name)?.isControlPlane === true);
  }

  private play(play: Play, key: string, version: string | undefined, drafts: readonly Draft[]): ScheduledPlay {
    const { inventory, survey, scope } = this.input;
    const hostPlays = this.hostPlays(key, drafts, play.vars, version);
    const disruptive = isDisruptive(play);
    const sizes = batchSizes(play, hostPlays);
    const batches = disruptive ? inWindows(hostPlays, sizes, survey, scope) : inBatches(hostPlays, sizes, undefined);
    const name = renderName(play.name, inventory.localhost.vars.withVars(play.vars));
    return { key, name, version, disruptive, drains: drains(play), batches };
  }

  hookPlay(hook: HookName, name: string, hostNames: ReadonlySet<string>): ScheduledPlay {
    const drafts = this.hookDrafts(hook).filter(({ host }) => hostNames.has(host.name));
    const hostPlays = this.hostPlays(hook, drafts, {}, this.input.path.at(-1));
    return { key: hook, name, disruptive: false, batches: inBatches(hostPlays, [], undefined) };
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
      .map((host) => this.draft(host, {}, this.input.path.at(-1), (vars) => hookTasks(vars, hook)))
      .map((draft) => (hook === "kuberoll_on_failure" ? asFailureHook(draft) : draft));
  }

  private draft(
    host: InventoryHost,
    playVars: Record<string, unknown>,
    target: string | undefined,
    place: (vars: Variables) => Placed[],
  ): Draft {
    const vars = this.variables(host, playVars, target);
    return { host, vars, placed: place(vars) };
  }

  private variables(host: InventoryHost, playVars: Record<string, unknown>, target: string | undefined): Variables {
    const member = this.members.get(host.name);
    return host.vars
      .withGathered(this.factsOf)
      .withVars(playVars)
      .withFacts({
        kuberoll_max_unavailable: this.input.scope.maxUnavailable,
        ...(member && {
          kuberoll_node: member.nodeName,
          kuberoll_role: member.isControlPlane ? "control-plane" : "worker",
        }),
        ...(target && { kuberoll_version: target }),
      });
  }

  private hostPlays(
    playKey: string,
    drafts: readonly Draft[],
    playVars: Record<string, unknown>,
    target: string | undefined,
  ): HostPlay[] {
    const { survey, scope, path, fileAt, onAltered } = this.input;
    const earlier = new Map(this.results);
    this.expectResults(drafts);
    const [every, due]: [HostPlay[], HostPlay[]] = [[], []];
    for (const draft of drafts) {
      const { host, vars, placed, withGuests } = draft;
      const hostName = host.name;
      const key = `${playKey}/${hostName}`;
      const member = this.members.get(hostName);
      const settings = scope.settingsOf(host, playVars);
      // Another host may be further on in this play.
      const resultsOf = (name: string): Record<string, unknown> =>
        (name === hostName ? earlier : this.results).get(name) ?? {};
      const context = { hostName, member, survey, path, target, settings, vars, resultsOf, fileAt };
      const plan = (all: readonly Placed[]): ReturnType<typeof planTasks> =>
        planTasks(playKey, all, context, (planned) => onAltered(hostName, planned.name));
      let { tasks, isDue } = plan(placed);
      // The first drain, so that every new kubelet finds that work done. A node that needs no other gets one for it.
      if (withGuests && (isDue || target === path.at(-1))) {
        const merged = withGuests();
        this.expectResults([{ ...draft, placed: merged }]);
        this.carrying.add(hostName);
        ({ tasks, isDue } = plan(merged));
      }
      const begun = hostPlayEntry(key).in(survey.unfinished) === "begun";
      const isPutOff = PUT_OFF.of(key).in(survey.unfinished) !== undefined;
      const hostPlay = { key, hostName, member, vars, settings, tasks, begun, isPutOff };
      every.push(hostPlay);
      if (isDue) due.push(hostPlay);
    }
    this.everyHostPlay.set(playKey, every);
    return due;
  }
}

/** Expands the playbook, once for each version on the path, into what each host has still to do. */
export function schedulePlaybook(input: ScheduleInput): { schedule: Schedule; onFailure?: ScheduledPlay } {
  const scheduler = new Scheduler(input);
  scheduler.expectResultsOf("kuberoll_before_run");
  const plays: Schedule = [];
  const ids = playIds(input.playbook.plays);
  for (const version of upgrades(input.playbook) ? input.path : [undefined]) {
    for (const [index, play] of input.playbook.plays.entries())
      plays.push(...scheduler.playsFor(play, ids[index], version));
  }
  plays.push(...scheduler.remainingGuests());
  const changing = new Set([
    ...plays.flatMap(hostPlaysOf).map((hostPlay) => hostPlay.hostName),
    ...(input.survey.unfinished?.hosts ?? []),
  ]);
  const schedule = [
    scheduler.hookPlay("kuberoll_before_run", "Before the run", changing),
    ...plays,
    scheduler.hookPlay("kuberoll_after_run", "After the run", changing),
  ];
  // A failure that belongs to no host needs one for its variables, also when only localhost has work.
  const first = input.scope.eligible.slice(0, 1).map(({ name }) => name);
  const onFailure = scheduler.hookPlay("kuberoll_on_failure", "On failure", new Set([...changing, ...first]));
  const lostResults = playsForLostResults([...schedule, onFailure], scheduler.everyHostPlay, input.survey);
  return {
    schedule: [...lostResults, ...schedule.filter((play) => play.batches.length > 0)],
    onFailure: onFailure.batches.length > 0 ? onFailure : undefined,
  };
}
