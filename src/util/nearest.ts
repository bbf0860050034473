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

/** Insertions, deletions, replacements and swaps of neighbours. */
export function editsBetween(a: string, b: string): number {
  const table: number[][] = [];
  const at = (i: number, j: number): number => table[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= a.length; i++) {
    const row = [i];
    table.push(row);
    for (let j = 1; j <= b.length; j++) {
      const replaced = at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : replaced;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replaced, swapped));
    }
  }
  return at(a.length, b.length);
}
