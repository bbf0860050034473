import { isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { memoize } from "../../util/memoize.js";
import { combine } from "../jinja/collection-filters.js";
import {
  escapeTemplate,
  isTemplate,
  NOT_YET_KNOWN,
  NotYetKnownError,
  referencesOf,
  renderTemplate,
  requireSet,
  type Scope,
  TemplateError,
  testExpression,
  UndefinedError,
  withinStack,
} from "../jinja/index.js";
import { Numeral } from "../jinja/numeral.js";
import { LazyMap, mapValues, textOf, toPlain, Undefined } from "../jinja/values.js";
import type { Vault } from "../vault.js";
import { lookUp } from "./lookups.js";
import type { Definition, Definitions } from "./model.js";
import type { Surroundings } from "./program.js";
import { isSecret, type Secrets } from "./secrets.js";
import type { Variables } from "./types.js";
import { asData, excerpt, hasStrayBraces, textsIn, wellEncoded, withoutText } from "./written-values.js";

const MAX_VARIABLE_DEPTH = 50;

/** What the variables of all hosts share. */
export interface Renderer {
  readonly where: Surroundings;
  readonly playbookDir: string;
  readonly hostNames: ReadonlySet<string>;
  readonly vault: Vault;
  readonly secrets: Secrets;
  /** Strongest first. */
  readonly extraVars: readonly Definitions[];
  /** `hash_behaviour = merge`. */
  readonly mergesMaps: boolean;
  /** The variables being rendered right now, outermost first. */
  readonly trail: { owner: HostVariables; name: string }[];
}

export interface HostScope {
  readonly host: string;
  /** Strongest first. */
  readonly layers: readonly Definitions[];
  /** Values that Ansible supplies, such as `groups`. */
  readonly magic: ReadonlyMap<string, unknown>;
  readonly gathered?: LazyMap;
  /** Another host's variables, for `hostvars`. */
  peer(name: string): HostVariables | undefined;
  /** What a template sees for a connection variable that nothing sets. */
  implied(name: string): unknown;
}

/** A definition whose value is final, never a template. */
class Fact implements Definition {
  readonly origin = "a task's result";

  constructor(readonly value: unknown) {}
}

export class HostVariables implements Variables {
  private readonly evaluated = new Map<string, unknown>();
  private readonly layers: readonly Definitions[];
  private readonly scope: Scope = {
    resolve: (name) => {
      const value = this.evaluate(name);
      if (value !== undefined) return value;
      if (name === "hostvars") return this.hostvars();
      if (name === "playbook_dir") return this.renderer.playbookDir;
      return name === "vars" ? this.asMap() : this.own.implied(name);
    },
    lookup: (plugin, term, named) => {
      if (plugin !== "vars") return lookUp(plugin, term, named, this.renderer);
      const value = this.scope.resolve(term);
      return value !== undefined ? value : (named.get("default") ?? new Undefined(`${term} is undefined`));
    },
  };

  constructor(
    private readonly renderer: Renderer,
    private readonly own: HostScope,
  ) {
    this.layers = [...renderer.extraVars, ...own.layers];
  }

  has(name: string): boolean {
    return this.own.magic.has(name) || this.definition(name) !== undefined;
  }

  names(): string[] {
    return [...new Set(this.layers.toReversed().flatMap((layer) => [...layer.keys()]))];
  }

  get(name: string): unknown {
    return this.has(name) ? this.explained(name, () => toPlain(this.evaluate(name))) : undefined;
  }

  raw(name: string): unknown {
    const definition = this.definition(name);
    if (!definition) return this.get(name);
    const value = this.explained(name, () => toPlain(this.walk(definition.value, (text) => text, escapeTemplate)));
    this.renderer.secrets.notice(name, definition, value);
    return value;
  }

  text(name: string): string | undefined {
    if (!this.has(name)) return undefined;
    return this.explained(name, () => {
      const value = this.evaluate(name);
      if (value instanceof Numeral) return value.written ?? String(value);
      if (typeof value === "boolean") return String(value);
      return value === null || value === undefined ? undefined : textOf(value);
    });
  }

  fingerprint(name: string): unknown {
    const definition = this.definition(name);
    return definition && (isSecret(name, definition) ? "secret" : definition.value);
  }

  origin(name: string): string | undefined {
    return this.definition(name)?.origin;
  }

  withVars(vars: Record<string, unknown>): Variables {
    return this.withLayer(vars, (value) => ({ value, origin: "the playbook" }));
  }

  inPlaybookDir(playbookDir: string): Variables {
    return new HostVariables({ ...this.renderer, playbookDir }, this.own);
  }

  withFacts(facts: Record<string, unknown>): Variables {
    return this.withLayer(facts, (value) => new Fact(value));
  }

  withResults(resultsOf: (hostName: string) => Record<string, unknown>): Variables {
    return this.onEveryHost((vars) => vars.withLayer(resultsOf(vars.own.host), (value) => new Fact(value)));
  }

  withGathered(factsOf: (hostName: string) => LazyMap | undefined): Variables {
    return this.onEveryHost((vars) => vars.changed({ gathered: factsOf(vars.own.host) }));
  }

  hasHost(name: string): boolean {
    return this.renderer.hostNames.has(name);
  }

  wordsIn(value: unknown): Set<string> {
    const { words } = referencesOf(textsIn(value));
    for (const name of words) {
      const definition = this.definition(name);
      if (!definition || definition instanceof Fact) continue;
      try {
        for (const word of referencesOf(textsIn(definition.value)).words) words.add(word);
      } catch (error) {
        // The word may be only a field's name, and that variable one for the user's own roles.
        if (!(error instanceof TemplateError)) throw error;
      }
    }
    return words;
  }

  requireSet(value: unknown, guards: readonly string[]): void {
    const texts = textsIn(value);
    for (const text of texts)
      this.explained(excerpt(text), () => requireSet([text], [...texts, ...guards], this.scope));
  }

  render(value: unknown): unknown {
    const renderText = (text: string): unknown =>
      isTemplate(text) ? this.explained(excerpt(text), () => toPlain(renderTemplate(text, this.scope))) : text;
    return this.explained("a value", () => this.walk(value, renderText));
  }

  test(expression: string): boolean {
    return this.explained(excerpt(expression), () => testExpression(expression, this.scope));
  }

  /** This host's entry in `hostvars`. */
  asMap(): LazyMap {
    return new LazyMap(
      () => [...new Set([...this.names(), ...this.own.magic.keys(), ...(this.own.gathered?.keys() ?? [])])],
      (name) => this.evaluate(name),
    );
  }

  /** The value as templates see it: floats stay floats, and one that needs an unset variable is Undefined. */
  evaluate(name: string): unknown {
    if (this.own.magic.has(name)) return this.own.magic.get(name);
    if (this.evaluated.has(name)) return this.evaluated.get(name);
    const definition = this.definition(name);
    if (!definition) return this.own.gathered?.get(name);
    if (definition.value === NOT_YET_KNOWN) throw new NotYetKnownError(`${name} is not registered yet`);
    if (definition instanceof Fact) return definition.value;
    const value = this.renderDefinition(name, definition);
    this.renderer.secrets.notice(name, definition, value);
    this.evaluated.set(name, value);
    return value;
  }

  private hostvars(): LazyMap {
    return new LazyMap(
      () => [...this.renderer.hostNames],
      (name) => this.own.peer(name)?.asMap(),
    );
  }

  private renderDefinition(name: string, definition: Definition): unknown {
    const { value, origin } = definition;
    const { trail } = this.renderer;
    const start = trail.findIndex((step) => step.owner === this && step.name === name);
    if (start >= 0) {
      throw new TemplateError(
        `it refers to itself: ${[...trail.slice(start), { name }].map((step) => step.name).join(" > ")}`,
      );
    }
    if (trail.length >= MAX_VARIABLE_DEPTH) {
      throw new TemplateError(`variables refer to each other deeper than the limit of ${MAX_VARIABLE_DEPTH} levels`);
    }
    const place = trail.length > 0 ? `in ${name} of ${this.own.host} at ${origin}` : undefined;
    trail.push({ owner: this, name });
    try {
      return this.walk(value, (text) => asData(text, renderTemplate(text, this.scope)));
    } catch (thrown) {
      const error = isSecret(name, definition) && hasStrayBraces(value) ? withoutText(thrown) : thrown;
      if (error instanceof UndefinedError) return new Undefined(place ? `${error.message}, ${place}` : error.message);
      if (!(error instanceof TemplateError) || !place || error.details.length > 0) throw error;
      throw new TemplateError(error.message, { details: [`The fault is ${place}.`], fix: error.fix });
    } finally {
      trail.pop();
    }
  }

  private walk(
    value: unknown,
    onText: (text: string) => unknown,
    onFinalText = (text: string): string => text,
  ): unknown {
    if (typeof value === "string") return onText(wellEncoded(value));
    if (Array.isArray(value)) return value.map((item) => this.walk(item, onText, onFinalText));
    if (!isPlainMap(value)) return value;
    if (typeof value.__ansible_unsafe === "string") return onFinalText(value.__ansible_unsafe);
    if (typeof value.__ansible_vault === "string") return onFinalText(wellEncoded(this.decrypt(value.__ansible_vault)));
    return mapValues(value, (item) => this.walk(item, onText, onFinalText));
  }

  private decrypt(envelope: string): string {
    try {
      const text = this.renderer.vault.open(envelope, "a !vault value").toString();
      this.renderer.secrets.add(text.trim());
      return text;
    } catch (error) {
      throw error instanceof InputError ? new TemplateError(error.message, error) : error;
    }
  }

  private definition(name: string): Definition | undefined {
    const winner = this.layers.find((layer) => layer.has(name))?.get(name);
    if (!this.renderer.mergesMaps || !isPlainMap(winner?.value) || winner instanceof Fact) return winner;
    const values = this.layers.filter((layer) => layer.has(name)).map((layer) => layer.get(name)?.value);
    const end = values.findIndex((value) => !isPlainMap(value));
    return { ...winner, value: combine(values.slice(0, end < 0 ? undefined : end).reverse(), true) };
  }

  private withLayer(values: Record<string, unknown>, define: (value: unknown) => Definition): HostVariables {
    const entries = Object.entries(values).filter(([, value]) => value !== undefined);
    const layer = new Map(entries.map(([name, value]) => [name, define(value)]));
    return this.changed({ layers: [layer, ...this.own.layers] });
  }

  private changed(scope: Partial<HostScope>): HostVariables {
    return new HostVariables(this.renderer, { ...this.own, ...scope });
  }

  private onEveryHost(change: (vars: HostVariables) => HostVariables): HostVariables {
    const peer = memoize((name): HostVariables | undefined => {
      const other = this.own.peer(name);
      return other && change(other).changed({ peer });
    });
    return change(this).changed({ peer });
  }

  private explained<Result>(what: string, work: () => Result): Result {
    try {
      return withinStack(work);
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      const origin = this.origin(what);
      const usualFix = "Set it in the inventory or with -e, or give it a default.";
      throw new InputError(
        `${origin ? `${origin}: ` : ""}cannot render ${what} for ${this.own.host}: ${error.message}`,
        {
          details: error.details,
          fix: error instanceof UndefinedError ? usualFix : error.fix,
          cause: error,
        },
      );
    } finally {
      // The time limit stops a template without unwinding it.
      this.renderer.trail.length = 0;
    }
  }
}
