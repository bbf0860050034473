import { TemplateError } from "./errors.js";
import type { Token } from "./lexer.js";
import { float } from "./numeral.js";
import type { Arguments, Expression } from "./syntax.js";

const MAX_SYNTAX_DEPTH = 100;

const CONSTANTS = new Map<string, unknown>([
  ["true", true],
  ["True", true],
  ["false", false],
  ["False", false],
  ["none", null],
  ["None", null],
]);
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "in"];
/** Loosest first. */
const ARITHMETIC = [["+", "-"], ["~"], ["*", "/", "//", "%"], ["**"]];
const END: Token = { type: "end", text: "" };

const literal = (value: unknown): Expression => ({ kind: "literal", value });

/** Jinja's expression grammar, by recursive descent. */
export class ExpressionParser {
  /** The filters and tests met, so that they can be checked without rendering. */
  readonly used: { kind: "filter" | "test"; name: string }[] = [];
  private at = 0;
  private depth = 0;

  constructor(private readonly tokens: readonly Token[]) {}

  wholeExpression(): Expression {
    const expression = this.tuple();
    if (this.peek().type !== "end") throw this.unexpected("the end");
    return expression;
  }

  protected tuple(item: () => Expression = () => this.expression()): Expression {
    const first = item();
    if (!this.sees(",")) return first;
    const items = [first];
    while (this.take(",") && !this.sees(")", "}}", "%}")) items.push(item());
    return { kind: "list", items };
  }

  protected expression(): Expression {
    return this.nested(() => {
      const yes = this.or();
      if (!this.take("if")) return yes;
      return { kind: "choice", yes, condition: this.or(), no: this.take("else") ? this.expression() : undefined };
    });
  }

  protected or(): Expression {
    let left = this.and();
    while (this.take("or")) left = { kind: "or", left, right: this.and() };
    return left;
  }

  private and(): Expression {
    let left = this.not();
    while (this.take("and")) left = { kind: "and", left, right: this.not() };
    return left;
  }

  private not(): Expression {
    return this.take("not") ? { kind: "not", of: this.nested(() => this.not()) } : this.comparison();
  }

  private comparison(): Expression {
    let left = this.arithmetic(0);
    let chain: Expression | undefined;
    for (;;) {
      const isNegated = this.peek(1).text === "in" && this.take("not");
      const operator = this.take(...COMPARISONS);
      if (!operator) return chain ?? left;
      const right = this.arithmetic(0);
      const compared: Expression = { kind: "operator", operator, left, right };
      const link: Expression = isNegated ? { kind: "not", of: compared } : compared;
      chain = chain ? { kind: "and", left: chain, right: link } : link;
      left = right;
    }
  }

  private arithmetic(level: number): Expression {
    const operators = ARITHMETIC[level];
    if (!operators) return this.filtered(this.signed());
    let left = this.arithmetic(level + 1);
    for (let operator = this.take(...operators); operator; operator = this.take(...operators)) {
      left = { kind: "operator", operator, left, right: this.arithmetic(level + 1) };
    }
    return left;
  }

  private signed(): Expression {
    const operator = this.take("-", "+");
    if (!operator) return this.postfix(this.primary());
    return { kind: "operator", operator, left: literal(0), right: this.nested(() => this.signed()) };
  }

  private primary(): Expression {
    const { type, text } = this.peek();
    if (type === "name") {
      this.next();
      return CONSTANTS.has(text) ? literal(CONSTANTS.get(text)) : { kind: "name", name: text };
    }
    if (type === "number") {
      const value = Number(this.next().text.replaceAll("_", ""));
      return literal(/[.eE]/.test(text) ? float(value) : value);
    }
    if (type === "string") {
      let joined = "";
      while (this.peek().type === "string") joined += this.next().text;
      return literal(joined);
    }
    if (this.take("[")) return { kind: "list", items: this.listUntil("]", () => this.expression()) };
    if (this.take("{")) return { kind: "map", entries: this.listUntil("}", () => this.entry()) };
    if (!this.take("(")) throw this.unexpected("a value");
    const inner: Expression = this.sees(")") ? { kind: "list", items: [] } : this.tuple();
    this.expect(")");
    return inner;
  }

  private entry(): [Expression, Expression] {
    const key = this.expression();
    this.expect(":");
    return [key, this.expression()];
  }

  private postfix(start: Expression): Expression {
    for (let of = start; ; ) {
      if (this.take(".")) {
        of = {
          kind: "member",
          of,
          key: literal(this.peek().type === "number" ? Number(this.next().text) : this.name()),
        };
      } else if (this.take("[")) of = this.subscript(of);
      else if (this.sees("(")) of = { kind: "call", callee: of, args: this.args() };
      else return of;
    }
  }

  private subscript(of: Expression): Expression {
    const bounds: (Expression | undefined)[] = [];
    do bounds.push(this.sees(":", "]") ? undefined : this.expression());
    while (bounds.length < 3 && this.take(":"));
    const [key] = bounds;
    if (bounds.length === 1 && !key) throw this.unexpected("a key");
    this.expect("]");
    return key && bounds.length === 1 ? { kind: "member", of, key } : { kind: "slice", of, bounds };
  }

  private filtered(start: Expression): Expression {
    for (let of = start; ; ) {
      if (this.take("|")) of = { kind: "filter", name: this.pluginName("filter"), of, args: this.args() };
      else if (this.take("is")) {
        const isNegated = this.take("not");
        of = { kind: "test", name: this.pluginName("test"), of, args: this.testArgs() };
        if (isNegated) of = { kind: "not", of };
      } else return of;
    }
  }

  private pluginName(kind: "filter" | "test"): string {
    let name = this.name();
    while (this.take(".")) name += `.${this.name()}`;
    this.used.push({ kind, name });
    return name;
  }

  /** A test's one argument needs no brackets: `x is divisibleby 3`. */
  private testArgs(): Arguments {
    const startsValue = ["name", "string", "number"].includes(this.peek().type) || this.sees("[", "{");
    if (!startsValue || this.sees("else", "or", "and", "if", "is")) return this.args();
    return { positional: [this.postfix(this.primary())], named: [] };
  }

  private args(): Arguments {
    const args: Arguments = { positional: [], named: [] };
    if (!this.take("(")) return args;
    this.listUntil(")", () => {
      if (this.peek(1).type !== "symbol" || this.peek(1).text !== "=") return args.positional.push(this.expression());
      const name = this.name();
      this.expect("=");
      return args.named.push([name, this.expression()]);
    });
    return args;
  }

  private listUntil<Item>(close: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.sees(close)) {
      items.push(item());
      if (!this.take(",")) break;
    }
    this.expect(close);
    return items;
  }

  protected nested<Result>(parse: () => Result): Result {
    if (++this.depth > MAX_SYNTAX_DEPTH) {
      throw new TemplateError(`nested deeper than the limit of ${MAX_SYNTAX_DEPTH} levels`);
    }
    const result = parse();
    this.depth--;
    return result;
  }

  protected peek(ahead = 0): Token {
    return this.tokens[this.at + ahead] ?? END;
  }

  protected next(): Token {
    return this.tokens[this.at++] ?? END;
  }

  protected sees(...words: string[]): boolean {
    const { type, text } = this.peek();
    return (type === "symbol" || type === "name") && words.includes(text);
  }

  protected take(...words: string[]): string | undefined {
    return this.sees(...words) ? this.next().text : undefined;
  }

  protected expect(word: string): void {
    if (!this.take(word)) throw this.unexpected(`\`${word}\``);
  }

  protected name(): string {
    if (this.peek().type !== "name") throw this.unexpected("a name");
    return this.next().text;
  }

  protected unexpected(wanted: string): TemplateError {
    const { type, text } = this.peek();
    const found = type === "end" ? "the end" : type === "string" ? "a string" : `\`${text}\``;
    return new TemplateError(`expected ${wanted} but found ${found}`);
  }
}
