import { getOrSet } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { NOT_UTF8, UNDECODABLE } from "../../util/read-text.js";

export const MAX_HOSTS = 100_000;
const MAX_GROUP_DEPTH = 100;

export interface Definition {
  /** As written: templates are not rendered, nor `!vault` values decrypted. */
  readonly value: unknown;
  readonly origin: string;
  readonly isFromVault?: boolean;
}

export type Definitions = Map<string, Definition>;

export class Host {
  readonly vars: Definitions = new Map();
  /** Only those that list it directly. */
  readonly groups = new Set<Group>();

  constructor(
    readonly name: string,
    /** The absolute path of the file that first named it. */
    readonly file: string | undefined,
  ) {}
}

export class Group {
  readonly vars: Definitions = new Map();
  /** What a YAML inventory has beside `hosts`, `children` and `vars`. */
  readonly skipped: Definitions = new Map();
  readonly hosts = new Set<Host>();
  readonly children = new Set<Group>();
  /** Each with the place that made it a parent. */
  readonly parents = new Map<Group, string>();
  /** The longest way down from `all`; set by `Model.finish`. */
  depth = -1;

  constructor(readonly name: string) {}

  get priority(): number {
    return Number(this.vars.get("ansible_group_priority")?.value ?? 1);
  }

  get isImplicit(): boolean {
    return this.name === "all" || this.name === "ungrouped";
  }
}

/** Where inventory text came from. */
export interface Source {
  /** As the user would recognise it in a message. */
  readonly name: string;
  readonly file?: string;
  readonly isFromVault?: boolean;
}

/** The hosts and groups that all sources add up to. */
export class Model {
  readonly hosts = new Map<string, Host>();
  readonly groups = new Map<string, Group>();
  readonly warnings: string[] = [];
  readonly all = this.group("all");
  readonly ungrouped = this.group("ungrouped");
  private listings = 0;

  constructor() {
    this.addChild(this.all, this.ungrouped, "");
  }

  group(name: string): Group {
    return getOrSet(this.groups, name, () => new Group(name));
  }

  addHost(name: string, group: Group, source: Source, origin: string = source.name): Host {
    if ((name + group.name).includes(UNDECODABLE))
      throw new InputError(`${origin}: the name of ${name}, or of its group, ${NOT_UTF8.message}`, NOT_UTF8);
    const host = getOrSet(this.hosts, name, () => new Host(name, source.file));
    if (this.hosts.size > MAX_HOSTS) throw new InputError(`${source.name}: more than the limit of ${MAX_HOSTS} hosts`);
    if (++this.listings > 10 * MAX_HOSTS) {
      throw new InputError(`${source.name}: hosts are listed more than the limit of ${10 * MAX_HOSTS} times`);
    }
    host.groups.add(group);
    group.hosts.add(host);
    return host;
  }

  addChild(parent: Group, child: Group, origin: string): void {
    if (child === this.all) throw new InputError(`${origin}: the group all cannot be a child of ${parent.name}`);
    parent.children.add(child);
    child.parents.set(parent, origin);
  }

  /** Puts orphans under `all` and `ungrouped`, and works out depths. */
  finish(): void {
    this.all.depth = 0;
    for (const group of this.groups.values()) {
      if (group !== this.all && group.parents.size === 0) this.addChild(this.all, group, "");
    }
    for (const group of this.groups.values()) measureDepth(group, []);
    for (const host of this.hosts.values()) {
      if ([...host.groups].some((group) => !group.isImplicit)) {
        host.groups.delete(this.ungrouped);
        this.ungrouped.hosts.delete(host);
      } else {
        host.groups.add(this.ungrouped);
        this.ungrouped.hosts.add(host);
      }
    }
  }
}

function measureDepth(group: Group, below: readonly Group[]): number {
  if (group.depth >= 0) return group.depth;
  const trail = [group, ...below];
  let depth = 0;
  for (const [parent, origin] of group.parents) {
    if (trail.includes(parent)) {
      const cycle = [parent, ...trail.slice(0, trail.indexOf(parent) + 1)].map(({ name }) => name).join(" > ");
      throw new InputError(`${origin}: groups contain each other: ${cycle}`, { fix: "Remove one of these children." });
    }
    if (trail.length <= MAX_GROUP_DEPTH) depth = Math.max(depth, measureDepth(parent, trail) + 1);
    if (trail.length > MAX_GROUP_DEPTH || depth > MAX_GROUP_DEPTH) {
      throw new InputError(`${origin}: groups are nested deeper than the limit of ${MAX_GROUP_DEPTH} levels`);
    }
  }
  group.depth = depth;
  return depth;
}

/** A group's hosts in Ansible's order: its own, then its children's, level by level. */
export function membersOf(group: Group): string[] {
  const family = new Set([group]);
  const members = new Set<string>();
  for (const relative of family) {
    for (const host of relative.hosts) members.add(host.name);
    for (const child of relative.children) family.add(child);
  }
  return [...members];
}

/** Every group of a host but `all`, weakest first: by depth, then priority, then name. */
export function groupsOf(host: Host): Group[] {
  const groups = new Set(host.groups);
  for (const group of groups) for (const parent of group.parents.keys()) groups.add(parent);
  return [...groups]
    .filter((group) => group.depth > 0)
    .sort((a, b) => a.depth - b.depth || a.priority - b.priority || (a.name < b.name ? -1 : 1));
}

export function valuesOf(definitions: Definitions): Record<string, unknown> {
  return Object.fromEntries([...definitions].map(([name, { value }]) => [name, value]));
}
