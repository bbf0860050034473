const TAKES_VALUE = "BbcDEeFIiJLlmOoPpQRSWw";

export interface SshArguments {
  /** Each flag's letter, with its value if it takes one. */
  flags: [letter: string, value?: string][];
  operands: string[];
}

/** Reads an ssh command line. As for ssh, flags may follow the destination. */
export function parseArguments(words: readonly string[]): SshArguments {
  const parsed: SshArguments = { flags: [], operands: [] };
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--") continue;
    if (!word.startsWith("-") || parsed.operands.length > 1) {
      parsed.operands.push(word);
      continue;
    }
    for (let at = 1; at < word.length; at++) {
      const letter = word.charAt(at);
      if (TAKES_VALUE.includes(letter)) {
        parsed.flags.push([letter, word.slice(at + 1) || (rest.shift() ?? "")]);
        break;
      }
      parsed.flags.push([letter]);
    }
  }
  return parsed;
}

export function formatFlags(flags: SshArguments["flags"]): string[] {
  return flags.flatMap(([letter, value]) => (value === undefined ? [`-${letter}`] : [`-${letter}`, value]));
}
