import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import type { AdminHost } from "../backend/types.js";
import type { Inventory, InventoryHost, Variables } from "../inventory/types.js";
import { zoneOf } from "../kube/objects.js";
import type { HookName, Play, Playbook } from "../playbook/types.js";
import { controlPlaneVersions } from "../survey/components.js";
import type { Member, Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { isOlder } from "../util/version.js";
import { NoteKey, type Schedule, type ScheduledPlay, type Turn, turnsOf } from "./schedule-types.js";
import type { Scope } from "./scope.js";
import { parseShare, resolveShare } from "./settings.js";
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

export const ADMIN_HOST_NAMES: ReadonlySet<string> = new Set(["localhost", "127.0.0.1"]);

export function upgrades(playbook: Playbook): boolean {
  return playbook.plays.some((play) => play.tasks.some((task) => stepOf(task).role === "upgrade"));
}

export function worksOffline(playbook: Playbook): boolean {
  return playbook.plays.every((play) => play.tasks.every((task) => stepOf(task).worksOffline));
}

export function isDisruptive(play: Play): boolean {
  return play.tasks.some(
    (task) => stepOf(task).disrupts !== undefined || task.step === "cordon" || task.step === "drain",
  );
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

class Scheduler {
  private readonly members: Map<string, Member>;
  private readonly hosts: Map<string, InventoryHost>;
  private readonly outsiders: Set<string>;
  private readonly groups: Map<string, string[]>;
  private readonly registered = new Set<string>();

  constructor(private readonly input: ScheduleInput) {
    const { scope, survey, inventory } = input;
    this.members = new Map(scope.eligible.map((member) => [member.name, member]));
    this.hosts = new Map(inventory.hosts.map((host) => [host.name, host]));
    this.outsiders = new Set(
      survey.contacts
        .filter(({ host, facts }) => facts && !facts.node && !survey.outsideLimit?.has(host.name))
        .map(({ host }) => host.name),
    );
    const named = (isControlPlane: boolean): string[] =>
      survey.members
        .filter((member) => member.host && member.isControlPlane === isControlPlane)
        .map(({ name }) => name);
    this.groups = new Map([
      ["kuberoll_control_planes", named(true)],
      ["kuberoll_workers", named(false)],
    ]);
  }

  async play(play: Play, index: number, version: string | undefined): Promise<ScheduledPlay> {
    const key = `${version ?? "-"}/${index}`;
    const suitsAnyHost = play.tasks.every((task) => stepOf(task).anyHost);
    const turns: Turn[] = [];
    for (const host of this.input.inventory.match(play.hosts, this.groups)) {
      if (!this.members.has(host.name) && !(suitsAnyHost && this.outsiders.has(host.name))) continue;
      const turn = await this.turn(key, host, play.vars, version, (vars) => withHooks(play.tasks, vars));
      if (turn) turns.push(turn);
    }
    const disruptive = isDisruptive(play);
    const sizes = turns[0] ? batchSizes(play, turns[0].vars, turns.length) : [];
    const batches = disruptive
      ? inBatches(inSafeOrder(turns, this.input), sizes, this.input.scope.budget)
      : inBatches(turns, sizes, undefined);
    const drains = play.tasks.some((task) => task.step === "drain");
    return { key, name: play.name, version, disruptive, drains, batches };
  }

  async hookPlay(hook: HookName, name: string, hostNames: ReadonlySet<string>): Promise<ScheduledPlay> {
    const turns: Turn[] = [];
    for (const host of this.input.inventory.hosts) {
      const isReached = this.members.has(host.name) || this.outsiders.has(host.name);
      if (!isReached || !hostNames.has(host.name) || !host.vars.has(hook)) continue;
      const turn = await this.turn(hook, host, {}, this.input.path.at(-1), (vars) => hookTasks(vars, hook));
      if (turn) turns.push(turn);
    }
    return { key: hook, name, disruptive: false, batches: inBatches(turns, [], undefined) };
  }

  private async turn(
    playKey: string,
    host: InventoryHost,
    playVars: Record<string, unknown>,
    target: string | undefined,
    place: (vars: Variables) => Placed[],
  ): Promise<Turn | undefined> {
    const { survey, scope, playbook, readFile } = this.input;
    const key = `${playKey}/${host.name}`;
    const member = this.members.get(host.name);
    const vars = host.vars.withVars(playVars).withFacts({
      kuberoll_max_unavailable: scope.budget,
      ...(member && {
        kuberoll_node: member.nodeName,
        kuberoll_role: member.isControlPlane ? "control-plane" : "worker",
      }),
      ...(target && { kuberoll_version: target }),
    });
    const placed = place(vars);
    for (const { task } of placed) {
      if (task.register) this.registered.add(task.register);
      this.checkDelegate(task.delegateTo, task.source);
    }
    const settings = scope.settingsOf(host);
    const readLocalFile = (path: string): Promise<Uint8Array> => buffer(readFile(resolve(playbook.directory, path)));
    const context = { hostName: host.name, member, survey, target, settings, vars, readLocalFile };
    const slots = await fillSlots(key, placed, context, [...this.registered], (slot) =>
      this.input.onAltered(host.name, slot.name),
    );
    const begun = survey.unfinished?.notes.get(NoteKey.turn(key)) === "begun";
    return slots && { key, hostName: host.name, member, vars, settings, slots, begun };
  }

  private checkDelegate(name: string | undefined, source: string): void {
    if (name === undefined || name.includes("{") || ADMIN_HOST_NAMES.has(name) || this.hosts.has(name)) return;
    throw new InputError(`${source}: delegate_to names ${name}, which is not in the inventory`, {
      fix: "Add that host, or use localhost.",
    });
  }
}

/** Expands the playbook, once for each version on the path, into the turns that are still to do. */
export async function schedulePlaybook(input: ScheduleInput): Promise<Schedule> {
  const scheduler = new Scheduler(input);
  const plays: Schedule = [];
  for (const version of upgrades(input.playbook) ? input.path : [undefined]) {
    for (const [index, play] of input.playbook.plays.entries()) plays.push(await scheduler.play(play, index, version));
  }
  const changing = new Set([
    ...plays.flatMap(turnsOf).map((turn) => turn.hostName),
    ...(input.survey.unfinished?.hosts ?? []),
  ]);
  return [
    await scheduler.hookPlay("kuberoll_before_run", "Before the run", changing),
    ...plays,
    await scheduler.hookPlay("kuberoll_after_run", "After the run", changing),
  ].filter((play) => play.batches.length > 0);
}
