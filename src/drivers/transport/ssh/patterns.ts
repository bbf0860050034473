function matchesGlob(pattern: string, name: string): boolean {
  if (!/[*?]/.test(pattern)) return pattern === name;
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*");
  return new RegExp(`^${source}$`).test(name);
}

/** OpenSSH's host patterns: `*` and `?`, where one negated match overrules all others. */
export function matchesPatterns(patterns: readonly string[], name: string): boolean {
  const matching = patterns.filter((pattern) =>
    matchesGlob(pattern.replace(/^!/, "").toLowerCase(), name.toLowerCase()),
  );
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}
