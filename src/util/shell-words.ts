import { split } from "shlex";

/** Splits arguments as Python's shlex does for Ansible, expanding nothing. Undefined when a quote is left open. */
export function splitWords(text: string): string[] | undefined {
  try {
    // The library would read bash's $'...' and $"...", and take the dollar out of a password.
    return split(text.replaceAll("$", "\uFFFF")).map((word) => word.replaceAll("\uFFFF", "$"));
  } catch {
    return undefined;
  }
}
