import { TemplateError } from "./errors.js";

export interface Token {
  type: "text" | "name" | "string" | "number" | "symbol" | "end";
  text: string;
}

const WORD =
  /([A-Za-z_]\w*)|((?<!\.)\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?|\d+)|(\*\*|\/\/|[=!<>]=|[-+*/%~|.,:<>=()[\]{}])/y;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", "\\": "\\", "'": "'", '"': '"', "\n": "" };

function matchAt(pattern: RegExp, source: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(source);
}

export function unescapeString(text: string): string {
  return text.replace(/\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|(.))/gs, (whole, byte, unit, letter) =>
    letter === undefined ? String.fromCharCode(Number.parseInt(byte ?? unit, 16)) : (ESCAPES[letter] ?? whole),
  );
}

export function lexExpression(source: string): Token[] {
  const tokens: Token[] = [];
  lexCode(source, 0, undefined, tokens);
  return tokens;
}

export function lexTemplate(source: string): Token[] {
  const tokens: Token[] = [];
  const addText = (text: string, trim: string | undefined): void => {
    const kept = trim === "-" ? text.trimEnd() : text;
    if (kept) tokens.push({ type: "text", text: kept });
  };
  let at = 0;
  for (;;) {
    const open = matchAt(/\{([{%#])([-+]?)/g, source, at);
    addText(source.slice(at, open?.index), open?.[2]);
    if (!open) return tokens;
    at = open.index + open[0].length;
    const raw = open[1] === "%" ? matchAt(/\s*raw\s*(?:-%\}\s*|%\})/y, source, at) : null;
    if (raw) {
      const close = matchAt(/\{%([-+]?)\s*endraw\s*-?%\}/g, source, at);
      if (!close) throw new TemplateError("{% raw %} has no {% endraw %}");
      addText(source.slice(at + raw[0].length, close.index), close[1]);
      at = close.index + close[0].length;
    } else if (open[1] === "#") {
      at = source.indexOf("#}", at) + 2;
      if (at === 1) throw new TemplateError("{# has no closing #}");
    } else {
      tokens.push({ type: "symbol", text: `{${open[1]}` });
      at = lexCode(source, at, open[1] === "{" ? "}}" : "%}", tokens);
    }
    if (source[at - 3] === "-") at += matchAt(/\s*/y, source, at)?.[0].length ?? 0;
    // Ansible turns trim_blocks on, but keeps a template's last newline.
    else if (open[1] !== "{" && source[at] === "\n" && source[at - 3] !== "+" && at < source.length - 1) at++;
  }
}

/** Adds the tokens up to and including `close`, and returns the offset after it. */
function lexCode(source: string, start: number, close: "}}" | "%}" | undefined, tokens: Token[]): number {
  let braces = 0;
  let at = start;
  while (at < source.length) {
    const letter = source.charAt(at);
    const closeAt = letter === "-" || letter === "+" ? at + 1 : at;
    if (close && braces === 0 && source.startsWith(close, closeAt)) {
      tokens.push({ type: "symbol", text: close });
      return closeAt + 2;
    }
    if (/\s/.test(letter)) at++;
    else if (letter === '"' || letter === "'") {
      const end = closingQuote(source, at);
      const text = source.slice(at + 1, end);
      // Inside {{ }}, Ansible keeps backslashes as written, so that '\1' is a back-reference.
      const kept = close === "}}" ? text.replaceAll(`\\${letter}`, letter) : unescapeString(text);
      tokens.push({ type: "string", text: kept });
      at = end + 1;
    } else {
      const word = matchAt(WORD, source, at);
      if (!word) throw new TemplateError(`unexpected character ${JSON.stringify(letter)}`);
      if (letter === "{") braces++;
      if (letter === "}" && braces > 0) braces--;
      tokens.push({ type: word[1] ? "name" : word[2] ? "number" : "symbol", text: word[0] });
      at += word[0].length;
    }
  }
  if (close) throw new TemplateError(`the closing ${close} is missing`);
  return at;
}

function closingQuote(source: string, open: number): number {
  for (let at = open + 1; at < source.length; at++) {
    if (source[at] === source[open]) return at;
    if (source[at] === "\\") at++;
  }
  throw new TemplateError("a quote is never closed");
}
