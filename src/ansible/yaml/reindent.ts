/** What comes before a value on its line: indentation, list dashes, a key, then anchors and tags. */
const BEFORE_VALUE = /^ *(?:- +)*(?:(?:"[^"]*"|'[^']*'|[^\s"'[{#].*?) *:\s+)?(?:[&!]\S* +)*/;
const LONGEST_START = 200;

/**
 * Ansible lets the later lines of a bracketed or quoted value start at any column, which the YAML
 * specification forbids. Indenting them changes neither the value nor any line's number.
 */
export function indentContinuations(text: string): string {
  let open = new OpenValue();
  let margin = "";
  let blockScalarOwner = Number.POSITIVE_INFINITY;
  const indent = (line: string): string => {
    if (open.isOpen) return margin + open.scan(line);
    const depth = line.search(/\S/);
    if (depth < 0 || depth > blockScalarOwner) return line;
    const start = BEFORE_VALUE.exec(line.slice(0, LONGEST_START))?.[0] ?? "";
    const value = line.slice(start.length);
    const keyColumn = start.search(/[^ -]/);
    blockScalarOwner = /^[|>]/.test(value) ? Math.max(depth, keyColumn) : Number.POSITIVE_INFINITY;
    margin = " ".repeat(Math.max(depth, keyColumn) + 1).slice(0, LONGEST_START);
    open = new OpenValue();
    if (/^["'[{]/.test(value)) open.scan(value);
    return line;
  };
  return text.split("\n").map(indent).join("\n");
}

class OpenValue {
  private brackets = 0;
  private quote: string | undefined;
  private previous = ",";

  get isOpen(): boolean {
    return this.brackets > 0 || this.quote !== undefined;
  }

  scan(line: string): string {
    for (let at = 0; at < line.length; at++) {
      const letter = line.charAt(at);
      if (this.quote === '"' && letter === "\\") at++;
      else if (letter === this.quote) this.quote = undefined;
      else if (this.quote) continue;
      else if (letter === "#" && line.charAt(at - 1).trim() === "") break;
      else if ("\"'".includes(letter) && "[{,:'".includes(this.previous)) this.quote = letter;
      else if ("[{".includes(letter)) this.brackets++;
      else if ("]}".includes(letter)) this.brackets--;
      if (letter.trim()) this.previous = letter;
    }
    return line;
  }
}
