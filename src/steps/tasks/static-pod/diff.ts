import { structuredPatch } from "diff";

const SECRET_NAME = /pass(?:word|wd|phrase)?\b|secret|token|credential|auth\b|key\b/i;

/** A unified diff in which changed secrets show as changed lines, without their values. */
export function manifestDiff(path: string, before: string, after: string): string {
  const { hunks } = structuredPatch(path, path, before, after, "", "", { context: 2 });
  const [oldLines, newLines] = [masked(before), masked(after)];
  return hunks
    .flatMap(({ oldStart, newStart, lines }) => {
      let [oldAt, newAt] = [oldStart - 1, newStart - 1];
      const shown = lines.flatMap(([sign]) => {
        if (sign === "\\") return [];
        if (sign === " ") oldAt++;
        return `${sign}${sign === "-" ? oldLines[oldAt++] : newLines[newAt++]}`;
      });
      return [`@@ line ${newStart} @@`, ...shown];
    })
    .join("\n");
}

function masked(text: string): string[] {
  return text.split("\n").map((line) => (SECRET_NAME.test(line) ? line.replace(/([=:]).*/, "$1 ***") : line));
}
