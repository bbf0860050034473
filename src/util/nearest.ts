import { distance } from "fastest-levenshtein";

/** The candidate that `name` is most likely a misspelling or a shortening of. */
export function nearest(name: string, candidates: readonly string[]): string | undefined {
  const wanted = name.toLowerCase().slice(0, 64);
  const [best] = candidates
    .map((candidate) => ({ candidate, edits: editsBetween(wanted, candidate.toLowerCase()) }))
    .filter(
      ({ candidate, edits }) =>
        edits <= Math.max(1, Math.floor(candidate.length / 3)) || (wanted.length > 3 && candidate.startsWith(wanted)),
    )
    .sort((a, b) => a.edits - b.edits);
  return best?.candidate;
}

/** The next move after an unknown name: the nearest one or, if none is near, all that there are. */
export function suggest(name: string, candidates: readonly string[], kinds: string): string {
  const found = nearest(name, candidates);
  if (found) return `Did you mean ${found}?`;
  return candidates.length > 0 ? `The ${kinds} are: ${candidates.join(", ")}.` : `It has no ${kinds}.`;
}

/** Insertions, deletions and replacements. Where the letters are only out of order, a swap counts as one. */
export function editsBetween(a: string, b: string): number {
  const sorted = (text: string): string => [...text].sort().join("");
  return Math.ceil(distance(a, b) / (a.length === b.length && sorted(a) === sorted(b) ? 2 : 1));
}
