import { InputError } from "../../util/errors.js";
import { splitWords } from "../../util/shell-words.js";
import { addHosts } from "./host-range.js";
import type { Definitions, Group, Model, Source } from "./model.js";
import { pythonLiteral } from "./python-literal.js";

const SECTION = /^\[\s*([^:\]\s]+)\s*(?::\s*(\w+)\s*)?\]\s*(?:[#;].*)?$/;
const CHILD = /^([^:\]\s#]+)\s*(?:#.*|\s;.*)?$/;
// Each finds what is escaped or quoted, as a shell or as Python has it, and captures the start of a comment.
const IN_HOST_LINE = /\\.|"(?:\\.|[^"\\])*"?|'[^']*'?|(#|\s;)/g;
const IN_VALUE = /\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|((?<!\s)\s+#)/g;

export function readIni(text: string, source: Source, model: Model): void {
  const declared = new Set(model.groups.values());
  const awaited = new Map<Group, string>();
  let group = model.ungrouped;
  let kind = "hosts";

  for (const [at, untrimmed] of text.split("\n").entries()) {
    const line = untrimmed.trim();
    if (line === "" || line.startsWith("#") || line.startsWith(";")) continue;
    const origin = `${source.name}:${at + 1}`;
    const [, name, suffix = "hosts"] = SECTION.exec(line) ?? [];
    if (name !== undefined) {
      if (!["hosts", "vars", "children"].includes(suffix)) {
        throw new InputError(`${origin}: unknown kind of section [${name}:${suffix}]`, {
          fix: `Write [${name}], [${name}:vars] or [${name}:children].`,
        });
      }
      [group, kind] = [model.group(name), suffix];
      if (kind !== "vars") declared.add(group);
      else if (!awaited.has(group)) awaited.set(group, `${origin}: [${name}:vars] is for`);
    } else if (/^\[(?:[^\]]*|.*\])$/.test(line) && !line.includes("=")) {
      throw new InputError(`${origin}: ${line.slice(0, 80)} is not a section header`, {
        fix: "Write [name], with both brackets and no space in the name.",
      });
    } else if (kind === "hosts") readHostLine(line, group, model, source, origin);
    else if (kind === "vars") readVariableLine(line, group, model, source, origin);
    else {
      const childName = CHILD.exec(line)?.[1];
      if (!childName) throw new InputError(`${origin}: [${group.name}:children] takes one group name a line`);
      const child = model.group(childName);
      model.addChild(group, child, origin);
      if (!awaited.has(child)) awaited.set(child, `${origin}: [${group.name}:children] names`);
    }
  }

  for (const [missing, mention] of awaited) {
    if (declared.has(missing)) continue;
    throw new InputError(`${mention} the group ${missing.name}, which is not defined`, {
      fix: `Correct the name, or add a [${missing.name}] section.`,
    });
  }
}

function readHostLine(line: string, group: Group, model: Model, source: Source, origin: string): void {
  const words = splitWords(withoutComment(line, IN_HOST_LINE));
  if (!words) throw new InputError(`${origin}: a quote is never closed, or the line ends in a backslash`);
  const [entry = "", ...assignments] = words;
  if (entry === "---" || /[^:]:$/.test(entry)) {
    throw new InputError(`${origin}: ${entry} looks like YAML, but the file starts as INI`, {
      fix: "Use one format in a file. After a host's name, a colon must be followed by a port.",
    });
  }
  if (entry.startsWith("```")) throw new InputError(`${origin}: this is a Markdown code fence`, { fix: "Remove it." });
  if (entry.includes("=")) {
    throw new InputError(`${origin}: a host's name is missing before ${entry.split("=")[0]}=`, {
      fix: `Start the line with a host, or move it under [${group.name}:vars].`,
    });
  }
  const vars: Definitions = new Map();
  for (const [at, assignment] of assignments.entries()) {
    const equals = assignment.indexOf("=");
    if (equals < 1) {
      // The word itself is not shown: it may be the second half of a password.
      throw new InputError(`${origin}: word ${at + 2} on the line of ${entry} is not key=value`, {
        fix: "Put no spaces around `=`, and quote a value that holds spaces.",
      });
    }
    const value = typed(assignment.slice(equals + 1));
    vars.set(assignment.slice(0, equals), { value, origin, isFromVault: source.isFromVault });
  }
  addHosts(model, group, entry, vars, source, origin);
}

function readVariableLine(line: string, group: Group, model: Model, source: Source, origin: string): void {
  const equals = line.indexOf("=");
  if (equals < 1) throw new InputError(`${origin}: [${group.name}:vars] takes one key=value a line`);
  const name = line.slice(0, equals).trim();
  const written = line.slice(equals + 1).trim();
  const uncommented = withoutComment(written, IN_VALUE);
  if (uncommented !== written && pythonLiteral(uncommented) === undefined) {
    model.warnings.push(`${origin}: the comment after ${name} is dropped; Ansible would make it part of the value`);
  }
  group.vars.set(name, { value: typed(uncommented), origin, isFromVault: source.isFromVault });
}

function withoutComment(text: string, tokens: RegExp): string {
  const comment = [...text.matchAll(tokens)].find((token) => token[1] !== undefined);
  return text.slice(0, comment?.index);
}

function typed(text: string): unknown {
  const literal = pythonLiteral(text);
  return literal === undefined ? text : literal;
}
