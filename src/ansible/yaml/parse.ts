import {
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  type ParsedNode,
  Parser,
  type Scalar,
  type YAMLError,
  type YAMLMap,
} from "yaml";
import { isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { normalizeText } from "../../util/read-text.js";
import { escapeTemplate } from "../jinja/escape.js";
import { Numeral } from "../jinja/numeral.js";
import { indentContinuations } from "./reindent.js";
import { typeScalar } from "./scalars.js";

const MAX_YAML_DEPTH = 100;
/** How many values aliases may stand for in one file, all told. */
const MAX_ALIASED_VALUES = 1_000_000;

export type YamlPath = readonly (string | number)[];

export interface ParsedYaml {
  /** Plain data. `!unsafe` text is escaped so that it renders to itself; `!vault` gives `{ __ansible_vault: text }`. */
  value: unknown;
  /** The line of a key or list item, or of its nearest parent that exists. */
  lineOf(path: YamlPath): number | undefined;
  /** A number as it was written: "1.30" where the value is 1.3. */
  textOf(path: YamlPath): string | undefined;
  warnings: readonly string[];
}

export interface YamlOptions {
  /** Gives a Numeral for a number such as `1.30`, whose text would otherwise be lost. */
  numerals?: boolean;
}

export function parseYaml(text: string, path: string, options: YamlOptions = {}): ParsedYaml {
  const { reader, value } = readLeniently(normalizeText(text), path, options);
  const placesAlong = (keys: YamlPath): Place[] => {
    const found: Place[] = [];
    let parent = value;
    for (const key of keys) {
      const place = reader.places.get(parent)?.get(String(key));
      if (!place) break;
      found.push(place);
      parent = (parent as Record<string, unknown>)[key];
    }
    return found;
  };
  return {
    value,
    lineOf: (keys) => placesAlong(keys).at(-1)?.line ?? reader.firstLine,
    textOf: (keys) => placesAlong(keys)[keys.length - 1]?.written,
    warnings: reader.warnings,
  };
}

function readLeniently(text: string, path: string, options: YamlOptions): { reader: YamlReader; value: unknown } {
  const read = (source: string): { reader: YamlReader; value: unknown } => {
    const reader = new YamlReader(path, options);
    return { reader, value: reader.read(source) };
  };
  try {
    return read(text);
  } catch (error) {
    if (!(error instanceof YamlSyntaxError)) throw error;
    try {
      return read(indentContinuations(text));
    } catch {
      // After an unclosed quote or bracket, the first error is the one nearest the cause.
      throw error;
    }
  }
}

class YamlSyntaxError extends InputError {}

interface Place {
  line: number;
  written: string | undefined;
}

interface Converted {
  value: unknown;
  /** With aliases expanded. */
  size: number;
  height: number;
  written?: string | undefined;
}

const STANDARD_TAG = "tag:yaml.org,2002:";

class YamlReader {
  readonly warnings: string[] = [];
  readonly places = new Map<unknown, Map<string, Place>>();
  firstLine: number | undefined;
  private readonly lines = new LineCounter();
  private readonly anchors = new Map<string, Converted>();
  private aliasedValues = 0;

  constructor(
    private readonly path: string,
    private readonly options: YamlOptions,
  ) {}

  read(text: string): unknown {
    // The library's own check for duplicate keys is quadratic.
    const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
    const documents = [...composer.compose(this.tokens(text), true, text.length)];
    const error = documents.flatMap((document) => document.errors).find((found) => !isToleratedByAnsible(found));
    if (error) throw this.syntaxError(error, text);
    const [root, second] = documents
      .map((document) => document.contents)
      .filter((node) => node !== null && !(isScalar(node) && node.source === "" && node.type === "PLAIN"));
    if (second) throw this.error(second.range[0], "a second YAML document starts here", "Remove the `---` above it.");
    if (!root) return null;
    this.firstLine = this.line(root.range[0]);
    return this.convert(root).value;
  }

  private *tokens(text: string): Generator<CST.Token> {
    const parser = new Parser(this.lines.addNewLine);
    this.lines.addNewLine(0);
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_YAML_DEPTH + 2) throw this.tooDeep(parser.offset);
    }
    yield* parser.end();
  }

  private convert(node: ParsedNode | null): Converted {
    if (node === null) return { value: null, size: 1, height: 0 };
    if (isAlias(node)) return this.alias(node.source, node.range[0]);
    let converted: Converted;
    if (isScalar(node)) converted = this.scalar(node);
    else if (isMap(node)) converted = this.map(node);
    else converted = this.list(node.items as ParsedNode[]);
    if (node.tag === "!unsafe") converted = { ...converted, value: escapeAll(converted.value) };
    else if (node.tag && !/^(?:!|!vault|!vault-encrypted)$/.test(node.tag) && !node.tag.startsWith(STANDARD_TAG)) {
      throw this.error(node.range[0], `unknown tag ${node.tag}`, "Quote a value that starts with `!`.");
    }
    if (converted.height > MAX_YAML_DEPTH) throw this.tooDeep(node.range[0]);
    if (node.anchor) this.anchors.set(node.anchor, converted);
    return converted;
  }

  private alias(name: string, offset: number): Converted {
    const target = this.anchors.get(name);
    if (!target) {
      throw this.error(offset, `the alias *${name} has no anchor before it`, "Quote a value that starts with `*`.");
    }
    this.aliasedValues += target.size;
    if (this.aliasedValues > MAX_ALIASED_VALUES) {
      throw this.error(offset, `aliases expand past the limit of ${MAX_ALIASED_VALUES} values`);
    }
    return target;
  }

  private scalar(node: Scalar.Parsed): Converted {
    const text = node.source;
    if (node.tag?.startsWith("!vault")) return { value: { __ansible_vault: text }, size: 1, height: 0 };
    const isTyped = node.tag ? /:(?:int|float|bool|null)$/.test(node.tag) : node.type === "PLAIN";
    const value = isTyped ? typeScalar(text) : text;
    const written = typeof value === "number" || value instanceof Numeral ? text : undefined;
    const isFlattened = value instanceof Numeral && !this.options.numerals;
    return { value: isFlattened ? value.value : value, size: 1, height: 0, written };
  }

  private list(nodes: readonly ParsedNode[]): Converted {
    const places = new Map<string, Place>();
    const items = nodes.map((node, at) => {
      const item = this.convert(node);
      places.set(String(at), { line: this.line(node.range[0]), written: item.written });
      return item;
    });
    const value = items.map((item) => item.value);
    this.places.set(value, places);
    return collection(value, items);
  }

  private map(node: YAMLMap.Parsed): Converted {
    const entries = new Map<string, unknown>();
    const places = new Map<string, Place>();
    const ownLines = new Map<string, number>();
    const items = node.items.map((pair) => {
      const offset = pair.key?.range[0] ?? node.range[0];
      const key = this.key(pair.key, offset);
      const item = this.convert(pair.value);
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const [name, value, place] of this.merged(item.value, offset)) {
          if (ownLines.has(name)) continue;
          entries.set(name, value);
          if (place) places.set(name, place);
        }
        return item;
      }
      const line = this.line(offset);
      if (ownLines.has(key)) {
        this.warnings.push(`${this.path}:${line}: duplicate key ${key} replaces the one on line ${ownLines.get(key)}`);
      }
      ownLines.set(key, line);
      entries.set(key, item.value);
      places.set(key, { line, written: item.written });
      return item;
    });
    const value = Object.fromEntries(entries);
    this.places.set(value, places);
    return collection(value, items);
  }

  /** Weakest first: of several merged maps, the earliest wins. */
  private *merged(value: unknown, offset: number): Generator<[string, unknown, Place | undefined]> {
    for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
      if (!isPlainMap(source)) throw this.error(offset, "`<<` takes a map or a list of maps");
      for (const [name, item] of Object.entries(source)) yield [name, item, this.places.get(source)?.get(name)];
    }
  }

  private key(node: ParsedNode | null, offset: number): string {
    const { value } = this.convert(node);
    if (isScalar(node) && node.type === "PLAIN" && node.source.startsWith("\u00a0")) {
      throw this.error(offset, "indented with no-break spaces", "Retype the indentation with plain spaces.");
    }
    if (isScalar(node)) return node.source;
    if (isPlainMap(value) || Array.isArray(value)) {
      throw this.error(offset, "a map or list is used as a key", 'Quote a value that starts with `{{`: "{{ name }}".');
    }
    return String(value ?? "");
  }

  private syntaxError(error: YAMLError, text: string): InputError {
    const [offset] = error.pos;
    const line = text.slice(text.lastIndexOf("\n", offset - 1) + 1).split("\n", 1)[0] ?? "";
    let fix = "Check the indentation, quotes and colons on this line and the one before.";
    if (/^ *\t/.test(line)) fix = "Indent with spaces: YAML does not allow tabs there.";
    else if (line.includes("\u00a0")) fix = "This line holds a no-break space: retype its spaces.";
    else if (/[:-]\s+\{\{/.test(line)) fix = 'Quote a value that starts with `{{`: "{{ name }}".';
    // Some of the library's messages end by quoting the source, which may be a password.
    const reason = error.message.replace(/: .*/s, "");
    return new YamlSyntaxError(`${this.path}:${this.line(offset)}: not valid YAML: ${reason}`, { fix });
  }

  private tooDeep(offset: number): InputError {
    return this.error(offset, `nested deeper than the limit of ${MAX_YAML_DEPTH} levels`);
  }

  private error(offset: number, message: string, fix?: string): InputError {
    return new InputError(`${this.path}:${this.line(offset)}: ${message}`, { fix });
  }

  private line(offset: number): number {
    return this.lines.linePos(offset).line;
  }
}

function isToleratedByAnsible(error: YAMLError): boolean {
  return error.code === "MISSING_CHAR" && error.message.startsWith("Comments must be separated");
}

function collection(value: unknown, items: readonly Converted[]): Converted {
  return {
    value,
    size: items.reduce((sum, item) => sum + item.size, 1),
    height: items.reduce((most, item) => Math.max(most, item.height), 0) + 1,
  };
}

function escapeAll(value: unknown): unknown {
  if (typeof value === "string") return escapeTemplate(value);
  if (Array.isArray(value)) return value.map(escapeAll);
  if (!isPlainMap(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, escapeAll(item)]));
}
