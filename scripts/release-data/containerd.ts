import type { Repository } from "./repository.js";

/** By minor, the oldest release of each series that containerd lists. Rows that it has dropped are in the history. */
export function readContainerd(containerd: Repository): Map<number, string[]> {
  const rows = containerd
    .lines("log", "--patch", "--reverse", "--format=", "--no-color", "HEAD", "--", "RELEASES.md")
    .flatMap((line): [number, string[]][] => {
      const [, minor, cell] = line.match(/^\+\| *1\.(\d+) *\|([^|]*)\| *v1[^|]*\|\s*$/) ?? [];
      return cell ? [[Number(minor), cell.match(/\d+\.\d+\.\d+(?=\+)/g) ?? []]] : [];
    });
  if (rows.length === 0) throw containerd.lacks("a table of Kubernetes versions in RELEASES.md");
  return new Map(rows);
}
