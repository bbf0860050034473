import { isPlainMap } from "../../util/collections.js";
import { type Named, type Scope, shortName } from "./builtin.js";
import { TemplateError } from "./errors.js";
import { findFilter } from "./filters.js";
import { callMethod } from "./methods.js";
import { operate, range, slice } from "./operators.js";
import type { Arguments, Expression, Loop, Statement } from "./syntax.js";
import { findTest } from "./tests.js";
import {
  checkSize,
  defined,
  entriesOf,
  isMapValue,
  isTruthy,
  itemsOf,
  joinTexts,
  MAX_ITEMS,
  member,
  numberOf,
  textOf,
  Undefined,
} from "./values.js";

const MAX_LOOP_PASSES = 1_000_000;

/** Filters that need to know the admin host, and so go through the scope as lookups do. */
export const SCOPED_FILTERS = new Set(["expanduser", "realpath"]);

type Locals = Map<string, unknown>;

/** Walks a parsed template once. */
export class Evaluator {
  private loopPasses = 0;
  /** Lists and maps that this template made. Only they can be changed, so no variable ever is. */
  private readonly own = new Set<unknown>();

  constructor(private readonly scope: Scope) {}

  /** Gives the pieces of output, each still of its own type. */
  run(statements: readonly Statement[], locals: Locals = new Map(), output: unknown[] = []): unknown[] {
    for (const statement of statements) {
      if (statement.kind === "text") output.push(statement.text);
      else if (statement.kind === "output") output.push(defined(this.evaluate(statement.value, locals)));
      else if (statement.kind === "for") this.loop(statement, locals, output);
      else if (statement.kind === "capture") locals.set(statement.name, joinOutput(this.run(statement.body, locals)));
      else if (statement.kind === "if") {
        this.run(this.holds(statement.condition, locals) ? statement.body : statement.otherwise, locals, output);
      } else if (statement.attribute === undefined) {
        assign(locals, statement.names, this.evaluate(statement.value, locals));
      } else {
        const change = { [statement.attribute]: this.evaluate(statement.value, locals) };
        this.change(locals.get(statement.names.join()), "update", change);
      }
    }
    return output;
  }

  evaluate(node: Expression, locals: Locals = new Map()): unknown {
    const value = (child: Expression): unknown => this.evaluate(child, locals);
    switch (node.kind) {
      case "literal":
        return node.value;
      case "name": {
        const found = locals.has(node.name) ? locals.get(node.name) : this.scope.resolve(node.name);
        return found === undefined ? new Undefined(`${node.name} is undefined`) : found;
      }
      case "list":
        return this.made(node.items.map(value));
      case "map":
        return this.made(Object.fromEntries(node.entries.map(([key, item]) => [textOf(value(key)), value(item)])));
      case "member":
        return member(value(node.of), value(node.key));
      case "slice": {
        const bounds = node.bounds.map((bound) => (bound ? value(bound) : null));
        return slice(
          value(node.of),
          bounds.map((bound) => (bound === null ? undefined : numberOf(bound))),
        );
      }
      case "call":
        return this.call(node.callee, ...this.args(node.args, locals), locals);
      case "filter":
        if (!SCOPED_FILTERS.has(shortName(node.name))) {
          return findFilter(node.name)(value(node.of), ...this.args(node.args, locals));
        }
        return this.scope.lookup(shortName(node.name), textOf(value(node.of)), new Map());
      case "test":
        return findTest(node.name)(value(node.of), ...this.args(node.args, locals));
      case "not":
        return !this.holds(node.of, locals);
      case "and":
      case "or": {
        const left = value(node.left);
        return isTruthy(left) === (node.kind === "or") ? left : value(node.right);
      }
      case "operator":
        return operate(node.operator, value(node.left), value(node.right));
      case "choice":
        if (this.holds(node.condition, locals)) return value(node.yes);
        return node.no ? value(node.no) : new Undefined("an `if` has no `else`", true);
    }
  }

  private holds(condition: Expression, locals: Locals): boolean {
    return isTruthy(this.evaluate(condition, locals));
  }

  private args({ positional, named }: Arguments, locals: Locals): [unknown[], Named] {
    return [
      positional.map((node) => this.evaluate(node, locals)),
      new Map(named.map(([name, node]) => [name, this.evaluate(node, locals)])),
    ];
  }

  private loop({ names, items, condition, body, otherwise }: Loop, locals: Locals, output: unknown[]): void {
    const all = itemsOf(this.evaluate(items, locals));
    this.loopPasses += all.length;
    if (this.loopPasses > MAX_LOOP_PASSES)
      throw new TemplateError(`loops run past the limit of ${MAX_LOOP_PASSES} passes`);
    const localsFor = (item: unknown): Locals => assign(new Map(locals), names, item);
    const kept = condition ? all.filter((item) => this.holds(condition, localsFor(item))) : all;
    const { length } = kept;
    if (length === 0) this.run(otherwise, locals, output);
    kept.forEach((item, at) => {
      const loop = {
        index: at + 1,
        index0: at,
        revindex: length - at,
        first: at === 0,
        last: at === length - 1,
        length,
      };
      this.run(body, localsFor(item).set("loop", loop), output);
    });
  }

  private call(callee: Expression, positional: unknown[], named: Named, locals: Locals): unknown {
    if (callee.kind === "name") return this.callFunction(callee.name, positional, named);
    if (callee.kind !== "member") throw new TemplateError("only functions and methods can be called");
    const of = defined(this.evaluate(callee.of, locals));
    const name = textOf(this.evaluate(callee.key, locals));
    if (["append", "extend", "update"].includes(name)) return this.change(of, name, positional[0]);
    return callMethod(of, name, positional, named);
  }

  private callFunction(name: string, positional: unknown[], named: Named): unknown {
    if (name === "lookup" || name === "query" || name === "q") return this.lookup(positional, named, name !== "lookup");
    if (name === "range") {
      const [first = 0, second, step = 1] = positional.map(numberOf);
      return second === undefined ? range(0, first, 1) : range(first, second, step);
    }
    if (name !== "dict" && name !== "namespace") throw new TemplateError(`unknown function \`${name}\``);
    const [source = []] = positional;
    const pairs = isMapValue(source) ? entriesOf(source) : itemsOf(source).map(itemsOf);
    return this.made(Object.fromEntries([...pairs.map(([key, item]) => [textOf(key), item]), ...named]));
  }

  private lookup([plugin, ...terms]: unknown[], named: Named, wantsList: boolean): unknown {
    const results = terms.map((term) => this.scope.lookup(shortName(textOf(plugin)), textOf(term), named));
    if (wantsList || isTruthy(named.get("wantlist"))) return results;
    if (results.length === 1) return results[0];
    return results.every((result) => typeof result === "string") ? results.join(",") : results;
  }

  private made<Value>(value: Value): Value {
    this.own.add(value);
    return value;
  }

  private change(target: unknown, method: string, argument: unknown): null {
    if (this.own.has(target) && Array.isArray(target) && method !== "update") {
      for (const item of method === "append" ? [argument] : [...itemsOf(argument)])
        checkSize(target.push(item), MAX_ITEMS);
    } else if (this.own.has(target) && isPlainMap(target) && method === "update") {
      for (const [key, value] of entriesOf(argument)) {
        Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
      }
    } else throw new TemplateError(`${method} works only on a list or map made in the same template`);
    return null;
  }
}

function assign(locals: Locals, names: readonly string[], value: unknown): Locals {
  const values = names.length === 1 ? [value] : itemsOf(value);
  if (values.length !== names.length) throw new TemplateError(`${values.length} values do not fit ${names.join(", ")}`);
  for (const [at, name] of names.entries()) locals.set(name, values[at]);
  return locals;
}

/** Ansible prints None as nothing. */
export function joinOutput(pieces: readonly unknown[]): string {
  return joinTexts(pieces, "", (piece) => textOf(piece ?? ""));
}
