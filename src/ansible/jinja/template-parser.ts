import { TemplateError } from "./errors.js";
import { ExpressionParser } from "./expression-parser.js";
import type { Statement } from "./syntax.js";

/** Adds Jinja's statements to its expressions. */
export class TemplateParser extends ExpressionParser {
  wholeTemplate(): Statement[] {
    return this.body();
  }

  /** Reads statements, and stops at the name of one of the given tags. */
  private body(...enders: string[]): Statement[] {
    const statements: Statement[] = [];
    while (this.peek().type !== "end") {
      if (this.peek().type === "text") statements.push({ kind: "text", text: this.next().text });
      else if (this.take("{{")) {
        statements.push({ kind: "output", value: this.tuple() });
        this.expect("}}");
      } else {
        this.expect("{%");
        if (this.sees(...enders)) return statements;
        statements.push(this.nested(() => this.tag()));
        this.expect("%}");
      }
    }
    if (enders.length > 0) throw new TemplateError(`{% ${enders.at(-1)} %} is missing`);
    return statements;
  }

  private block(...enders: string[]): Statement[] {
    this.expect("%}");
    return this.body(...enders);
  }

  private tag(): Statement {
    if (this.take("if")) return this.conditional();
    if (this.take("for")) return this.loop();
    if (this.take("set")) return this.assignment();
    throw this.unexpected("`if`, `for`, `set` or `raw`");
  }

  private conditional(): Statement {
    const condition = this.tuple();
    const body = this.block("elif", "else", "endif");
    const otherwise = this.take("elif") ? [this.nested(() => this.conditional())] : this.otherwise("endif");
    return { kind: "if", condition, body, otherwise };
  }

  private loop(): Statement {
    const names = this.names();
    this.expect("in");
    const items = this.tuple(() => this.or());
    const condition = this.take("if") ? this.expression() : undefined;
    const body = this.block("else", "endfor");
    return { kind: "for", names, items, condition, body, otherwise: this.otherwise("endfor") };
  }

  private otherwise(ender: string): Statement[] {
    const statements = this.take("else") ? this.block(ender) : [];
    this.expect(ender);
    return statements;
  }

  private assignment(): Statement {
    const names = this.names();
    const attribute = this.take(".") ? this.name() : undefined;
    if (this.take("=")) return { kind: "set", names, attribute, value: this.tuple() };
    const body = this.block("endset");
    this.expect("endset");
    return { kind: "capture", name: names.join(), body };
  }

  private names(): string[] {
    const isBracketed = this.take("(");
    const names = [this.name()];
    while (this.take(",")) names.push(this.name());
    if (isBracketed) this.expect(")");
    return names;
  }
}
