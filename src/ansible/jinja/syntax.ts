export interface Arguments {
  positional: Expression[];
  named: [string, Expression][];
}

export type Expression =
  | { kind: "literal"; value: unknown }
  | { kind: "name"; name: string }
  | { kind: "list"; items: Expression[] }
  | { kind: "map"; entries: [Expression, Expression][] }
  | { kind: "member"; of: Expression; key: Expression }
  | { kind: "slice"; of: Expression; bounds: (Expression | undefined)[] }
  | { kind: "call"; callee: Expression; args: Arguments }
  | { kind: "filter" | "test"; name: string; of: Expression; args: Arguments }
  | { kind: "not"; of: Expression }
  | { kind: "and" | "or"; left: Expression; right: Expression }
  | { kind: "operator"; operator: string; left: Expression; right: Expression }
  | { kind: "choice"; condition: Expression; yes: Expression; no: Expression | undefined };

export interface Loop {
  kind: "for";
  names: string[];
  items: Expression;
  condition: Expression | undefined;
  body: Statement[];
  otherwise: Statement[];
}

export type Statement =
  | { kind: "text"; text: string }
  | { kind: "output"; value: Expression }
  | { kind: "if"; condition: Expression; body: Statement[]; otherwise: Statement[] }
  | { kind: "set"; names: string[]; attribute: string | undefined; value: Expression }
  | { kind: "capture"; name: string; body: Statement[] }
  | Loop;
