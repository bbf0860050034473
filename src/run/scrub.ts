import { maskCredentials } from "../checks/drift/show.js";
import { maskSecrets } from "../util/mask.js";
import { printable } from "../util/text.js";

const LONGEST_LINE = 400;

/** Makes a line of a component's log fit to show. A kubelet's errors quote whole containers, environment and all. */
export function scrubLogLine(line: string): string {
  const scrubbed = maskCredentials(
    line
      .replace(/&Container\{Name:([^,]*),.*\} (start failed|$)/, "$1 $2")
      .replace(/(EnvVar\{Name:[^,]*,Value:).*/, "$1***"),
  );
  return scrubbed.length > LONGEST_LINE ? `${scrubbed.slice(0, LONGEST_LINE)}…` : scrubbed;
}

/** A person's or an error's text as it goes on record: one line, without secrets or control codes. */
export function recordedText(text: string, secrets: readonly string[]): string {
  return printable(
    maskCredentials(maskSecrets({ line: text }, secrets).line)
      .replace(/\s+/g, " ")
      .trim(),
  );
}
