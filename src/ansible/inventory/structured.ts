import { isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { type ParsedYaml, parseYaml, type YamlPath } from "../yaml/parse.js";
import { addHosts } from "./host-range.js";
import type { Definitions, Group, Model, Source } from "./model.js";

/** A YAML or JSON document that knows where each of its parts was written. */
export class Document {
  constructor(
    readonly source: Source,
    private readonly parsed: Pick<ParsedYaml, "value" | "lineOf">,
  ) {}

  static parse(text: string, source: Source, warnings: string[]): Document {
    const parsed = parseYaml(text, source.name, { numerals: true });
    for (const warning of parsed.warnings) warnings.push(warning);
    return new Document(source, parsed);
  }

  origin(path: YamlPath): string {
    const line = this.parsed.lineOf(path);
    return line === undefined ? this.source.name : `${this.source.name}:${line}`;
  }

  at(path: YamlPath): unknown {
    return path.reduce<unknown>(
      (value, key) => (isPlainMap(value) && Object.hasOwn(value, key) ? value[key] : undefined),
      this.parsed.value,
    );
  }

  /** The keys of a map that may also be empty or absent. */
  keys(path: YamlPath, what: string): string[] {
    const value = this.at(path) ?? {};
    if (isPlainMap(value)) return Object.keys(value);
    throw new InputError(
      `${this.origin(path)}: ${what} must be a map, not ${Array.isArray(value) ? "a list" : "text"}`,
      {
        fix: "Write each entry as `name:` or `name: value`, with no dash before it.",
      },
    );
  }

  definitions(path: YamlPath, what: string, into: Definitions = new Map()): Definitions {
    for (const name of this.keys(path, what)) {
      const place = [...path, name];
      into.set(name, { value: this.at(place), origin: this.origin(place), isFromVault: this.source.isFromVault });
    }
    return into;
  }
}

export function readYamlInventory(document: Document, model: Model): void {
  const plugin = document.at(["plugin"]);
  if (typeof plugin === "string") {
    throw new InputError(`${document.origin(["plugin"])}: the inventory plugin ${plugin} runs only inside Ansible`, {
      fix: `Save its hosts with \`ansible-inventory -i ${document.source.name} --list --output hosts.json\`, and pass that.`,
    });
  }
  if (document.at(["_meta"]) !== undefined) readListing(document, model);
  else for (const name of document.keys([], "an inventory")) readGroup(name, [name], document, model);
}

function readGroup(name: string, path: YamlPath, document: Document, model: Model): Group {
  const group = model.group(name);
  for (const key of document.keys(path, `the group ${name}`)) {
    const section = [...path, key];
    const what = `\`${key}\` of ${name}`;
    const value = document.at(section);
    const names = (): string[] =>
      typeof value === "string" && !/\s/.test(value) ? [value] : document.keys(section, what);
    if (key === "vars") document.definitions(section, what, group.vars);
    else if (key === "hosts") {
      for (const entry of names()) {
        const place = [...section, entry];
        const vars = document.definitions(place, `the variables of ${entry}`);
        addHosts(model, group, entry, vars, document.source, document.origin(place));
      }
    } else if (key === "children") {
      for (const child of names()) {
        const place = [...section, child];
        model.addChild(group, readGroup(child, place, document, model), document.origin(place));
      }
    } else {
      group.skipped.set(key, { value, origin: document.origin(section) });
      model.warnings.push(
        `${document.origin(section)}: ${key} is skipped: the group ${name} can hold only hosts, children and vars`,
      );
    }
  }
  return group;
}

/** Reads the JSON that inventory scripts and `ansible-inventory --list` print. */
export function readListing(document: Document, model: Model): string[] {
  const listed = new Set<string>();
  const namesAt = (path: YamlPath): string[] => {
    const names = document.at(path) ?? [];
    if (Array.isArray(names) && names.every((name) => typeof name === "string" && name !== "")) return names;
    throw new InputError(`${document.origin(path)}: ${path.join(".")} must be a list of names`);
  };
  for (const name of document.keys([], "an inventory").filter((key) => key !== "_meta")) {
    const group = model.group(name);
    const isBareList = Array.isArray(document.at([name]));
    if (!isBareList) document.keys([name], `the group ${name}`);
    for (const host of namesAt(isBareList ? [name] : [name, "hosts"])) {
      listed.add(model.addHost(host, group, document.source).name);
    }
    for (const child of namesAt([name, "children"])) model.addChild(group, model.group(child), document.origin([name]));
    document.definitions([name, "vars"], `\`vars\` of ${name}`, group.vars);
  }
  for (const name of listed) {
    document.definitions(["_meta", "hostvars", name], `the variables of ${name}`, model.hosts.get(name)?.vars);
  }
  return [...listed];
}
