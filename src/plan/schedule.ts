import type { Inventory, InventoryHost, Variables } from "../ansible/inventory/types.js";
import { NOT_YET_KNOWN } from "../ansible/jinja/index.js";
import type { LazyMap } from "../ansible/jinja/values.js";
import { zoneOf } from "../kube/objects.js";
import { disrupts, takesOut } from "../steps/step.js";
import { controlPlaneVersions } from "../survey/components.js";
import { hostPlayEntry, PUT_OFF } from "../survey/journal-entries.js";
import { resolveShare } from "../survey/settings.js";
import type { Member, Survey } from "../survey/types.js";
import { parseShare } from "../survey/variable-kinds.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { isOlder } from "../util/version.js";
import { gatheredFacts } from "./ansible-facts.js";
import type { HostPlanInput } from "./host-tasks.js";
import { hookTasks, type Placed, planTasks, stepOf, withHooks } from "./host-tasks.js";
import { playsForLostResults } from "./lost-results.js";
import { hostsOfPlay, nonNodes } from "./play-hosts.js";
import type { HookName, Play, Playbook } from "./playbook/types.js";
import { playIds } from "./playbook/types.js";
import { type HostPlay, hostPlaysOf, type Schedule, type ScheduledPlay } from "./schedule-types.js";
import type { Scope } from "./scope.js";
import { renderName } from "./task-values.js";
import { FAILURE_VARIABLES } from "./variable-names.js";

export interface ScheduleInput {
  playbook: Playbook;
  inventory: Inventory;
  survey: Survey;
  scope: Scope;
  path: readonly string[];
  fileAt: HostPlanInput["fileAt"];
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
function inSafeOrder(hostPlays: HostPlay[], { survey, scope }: ScheduleInput): HostPlay[] {
  const configured = survey.cluster.value?.configuredVersion;
  // `kubeadm upgrade apply` must be finished on the host where it was begun.
  const isAheadOfConfig = (member: Member): boolean =>
    configured !== undefined &&
    controlPlaneVersions(member).some((version) => version === undefined || isOlder(configured, version));
  const rank = ({ begun, member }: HostPlay): number => {
    if (begun) return 0;
    if (!member?.isControlPlane) return 3;
    return isAheadOfConfig(member) ? 1 : 2;
  };
  const byZone =
    scope.maxUnavailable > 1
      ? [
          ...groupBy(hostPlays, ({ member }) =>
            member?.isControlPlane ? "" : member?.node && zoneOf(member.node),
          ).values(),
        ].flat()
      : hostPlays;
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
function inBatches(
  hostPlays: HostPlay[],
  sizes: readonly number[],
  maxUnavailable: number | undefined,
): ScheduledPlay["batches"] {
  const batches: ScheduledPlay["batches"] = [];
  for (let at = 0; at < hostPlays.length; ) {
    const size = sizes[Math.min(batches.length, sizes.length - 1)] ?? hostPlays.length;
    const slides = maxUnavailable !== undefined && batches.length >= sizes.length - 1;
    const end = slides ? hostPlays.length : at + size;
    batches.push({ hostPlays: hostPlays.slice(at, end), width: Math.min(size, maxUnavailable ?? size) });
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

  constructor(private readonly input: ScheduleInput) {
    const { scope, survey, inventory } = input;
    this.members = new Map(scope.eligible.map((member) => [member.name, member]));
    this.nonNodes = nonNodes(survey);
    this.factsOf = gatheredFacts(survey, inventory.localhost.name);
  }

  play(play: Play, id: string | undefined, version: string | undefined): ScheduledPlay {
    const { inventory, survey, scope } = this.input;
    const key = `${version ?? "-"}/${id}`;
    const suitsAnyHost = play.tasks.every((task) => stepOf(task).anyHost);
    // --limit is about the cluster: a gate on the admin host stays.
    const takesPart = ({ name, vars }: InventoryHost): boolean =>
      this.members.has(name) || !vars.hasHost(name) || (suitsAnyHost && this.nonNodes.has(name));
    const drafts = hostsOfPlay(play, inventory, survey)
      .filter(takesPart)
      .map((host) =>
        this.draft(host, play.vars, version, (vars) =>
          withHooks(play.tasks, vars, this.members.get(host.name)?.isControlPlane === true),
        ),
      );
    const hostPlays = this.hostPlays(key, drafts, play.vars, version);
    const disruptive = isDisruptive(play);
    const sizes = hostPlays[0] ? batchSizes(play, hostPlays[0].vars, hostPlays.length) : [];
    const untried = hostPlays.filter(({ isPutOff }) => !isPutOff);
    const putOff = hostPlays.filter(({ isPutOff }) => isPutOff);
    const batches = disruptive
      ? [
          ...inBatches(inSafeOrder(untried, this.input), sizes, scope.maxUnavailable),
          ...inBatches(putOff, [1], undefined),
        ]
      : inBatches(hostPlays, sizes, undefined);
    const drains = play.tasks.some((task) => stepOf(task).effect === "drains");
    const name = renderName(play.name, inventory.localhost.vars.withVars(play.vars));
    return { key, name, version, disruptive, drains, batches };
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
    const member = this.members.get(host.name);
    const vars = host.vars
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
    return { host, vars, placed: place(vars) };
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
    for (const { host, vars, placed } of drafts) {
      const hostName = host.name;
      const key = `${playKey}/${hostName}`;
      const member = this.members.get(hostName);
      const settings = scope.settingsOf(host, playVars);
      // Another host may be further on in this play.
      const expecting = vars.withResults((name) => (name === hostName ? earlier : this.results).get(name) ?? {});
      const context = { hostName, member, survey, path, target, settings, vars: expecting, fileAt };
      const { tasks, isDue } = planTasks(key, placed, context, (planned) => onAltered(hostName, planned.name));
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
    for (const [index, play] of input.playbook.plays.entries()) plays.push(scheduler.play(play, ids[index], version));
  }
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
