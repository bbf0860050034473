import { maskCredentials } from "../checks/drift/show.js";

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
