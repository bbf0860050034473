import { isIPv4 } from "node:net";
import { dirname, resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import { readText } from "../../util/read-text.js";
import type { Handover } from "../handover.js";
import { type Fallbacks, isMiscased, ResolvedHost } from "./host.js";
import { ADMIN_HOST_NAMES, LOCALHOST } from "./localhost.js";
import { type Definition, type Definitions, type Group, groupsOf, Host, type Model, membersOf } from "./model.js";
import { matchPattern } from "./patterns.js";
import { findStrays } from "./strays.js";
import type { Inventory, InventoryHost, StrayVariable } from "./types.js";
import { HostVariables, type Renderer } from "./variables.js";
import type { VarsDirectory } from "./vars-files.js";

/** Gives each host of a finished model its variables, in Ansible's order of precedence. */
export class ResolvedInventory implements Inventory {
  readonly hosts: readonly InventoryHost[];
  readonly groups: ReadonlyMap<string, readonly string[]>;
  readonly localhost: ResolvedHost;
  readonly warnings: string[];
  private readonly byName = new Map<string, ResolvedHost>();
  private readonly everyGroup: ReadonlyMap<string, readonly string[]>;

  constructor(
    private readonly model: Model,
    /** Weakest first: those beside each source, the current directory's, then the playbook's. */
    private readonly directories: readonly VarsDirectory[],
    private readonly renderer: Renderer,
    private readonly fallbacks: Fallbacks,
    private readonly forAnsible: Handover | undefined,
  ) {
    this.warnings = model.warnings;
    this.everyGroup = new Map([...model.groups].map(([name, group]) => [name, membersOf(group)]));
    this.groups = new Map(
      [...this.everyGroup].filter(([name, hosts]) => hosts.length > 0 && !model.group(name).isImplicit),
    );
    const shared = Object.entries({ groups: Object.fromEntries(this.everyGroup), ansible_check_mode: false });
    for (const host of model.hosts.values()) this.byName.set(host.name, this.resolve(host, shared));
    this.hosts = [...this.byName.values()];
    this.localhost = this.byName.get(LOCALHOST) ?? this.resolve(new Host(LOCALHOST, undefined), shared);
    this.warnOfMiscasedNames();
  }

  match(pattern: string, extraGroups?: ReadonlyMap<string, readonly string[]>): InventoryHost[] {
    const names = matchPattern(pattern, {
      hosts: this.byName,
      groups: extraGroups ? new Map([...this.everyGroup, ...extraGroups]) : this.everyGroup,
      readFile: (path) => readText(resolve(this.renderer.where.cwd, path), path),
    });
    return [...new Set(names.flatMap((name) => this.named(name) ?? []))];
  }

  get files(): readonly string[] {
    const { file } = this.fallbacks.config;
    return [...this.renderer.vault.files, ...(file ? [file] : [])];
  }

  mentions(word: string): boolean {
    const isIn = ({ value }: Definition): boolean =>
      JSON.stringify(value ?? "")
        .split(/\\.|\W/)
        .includes(word);
    return this.everyLayer().some((layer) => [...layer.values()].some(isIn));
  }

  strays(): StrayVariable[] {
    return findStrays(this.model, this.directories);
  }

  secrets(): readonly string[] {
    return this.renderer.secrets.list();
  }

  handover(hostName?: string): Handover | undefined {
    for (const { vars } of [
      this.localhost,
      ...(hostName === undefined ? [] : [this.named(hostName) ?? this.localhost]),
    ]) {
      for (const name of vars.names()) {
        try {
          vars.raw(name);
        } catch (error) {
          // What these passwords do not open, Ansible cannot print.
          if (!(error instanceof InputError)) throw error;
        }
      }
    }
    return this.forAnsible;
  }

  private named(name: string): ResolvedHost | undefined {
    return this.byName.get(name) ?? (ADMIN_HOST_NAMES.has(name) ? this.localhost : undefined);
  }

  private everyLayer(): Definitions[] {
    const inline = [...this.model.groups.values(), ...this.model.hosts.values()].map(({ vars }) => vars);
    const inFiles = this.directories.flatMap(({ groups, hosts }) => [...groups.values(), ...hosts.values()].flat());
    return [...inline, ...inFiles, ...this.renderer.extraVars];
  }

  private warnOfMiscasedNames(): void {
    const found = new Map<string, string>();
    for (const layer of this.everyLayer()) {
      for (const [name, { origin }] of layer) if (isMiscased(name) && !found.has(name)) found.set(name, origin);
    }
    for (const [name, origin] of found)
      this.warnings.push(`${origin}: ${name} has no effect; write ${name.toLowerCase()}`);
  }

  private resolve(host: Host, shared: readonly [string, unknown][]): ResolvedHost {
    const { name, file } = host;
    const groups = groupsOf(host);
    const magic = new Map<string, unknown>(shared)
      .set("inventory_hostname", name)
      .set("inventory_hostname_short", isIPv4(name) ? name : name.split(".")[0])
      .set("group_names", groups.map((group) => group.name).sort());
    if (file !== undefined) magic.set("inventory_file", file).set("inventory_dir", dirname(file));
    const vars = new HostVariables(this.renderer, {
      host: name,
      layers: this.layersOf(host, groups),
      magic,
      peer: (other) => this.named(other)?.vars,
      implied: (variable) => this.implied(name, variable),
    });
    const groupNames = groups.filter((group) => !group.isImplicit).map((group) => group.name);
    return new ResolvedHost(name, groupNames, vars, this.fallbacks);
  }

  private layersOf(host: Host, groups: readonly Group[]): Definitions[] {
    const inFiles = (some: readonly Group[]): Definitions[] =>
      this.directories.flatMap((directory) => some.flatMap(({ name }) => directory.groups.get(name) ?? []));
    const weakestFirst = [
      this.model.all.vars,
      ...groups.map((group) => group.vars),
      ...inFiles([this.model.all]),
      ...inFiles(groups),
      host.vars,
      ...this.directories.flatMap((directory) => directory.hosts.get(host.name) ?? []),
    ];
    return weakestFirst.filter((layer) => layer.size > 0).reverse();
  }

  private implied(host: string, variable: string): unknown {
    const { flags, config } = this.fallbacks;
    const legacy = (name: string): unknown => this.byName.get(host)?.vars.evaluate(name);
    if (variable === "ansible_host") return legacy("ansible_ssh_host") ?? host;
    if (variable === "ansible_user") return legacy("ansible_ssh_user") ?? flags.user ?? config.get("user")?.value;
    return undefined;
  }
}
