import { Minimatch } from "minimatch";

const ONLY_WILDCARDS = { dot: true, nobrace: true, noext: true, nonegate: true, nocomment: true };

/** A name is no path, and neither Python nor OpenSSH gives these a meaning, so the library does not see them. */
const hide = (text: string): string =>
  text.replace(/[/\\^]/g, (sign) => String.fromCharCode(0xe000 + sign.charCodeAt(0)));

/** Python's fnmatch: `*`, `?`, `[a-c]` and `[!a]`. */
export function globMatcher(pattern: string): (name: string) => boolean {
  const glob = new Minimatch(hide(pattern), ONLY_WILDCARDS);
  return (name) => glob.match(hide(name));
}

/** OpenSSH's host patterns: `*` and `?`, where one negated match overrules all others. */
export function matchesSshPatterns(patterns: readonly string[], name: string): boolean {
  const lower = name.toLowerCase();
  const matching = patterns.filter((pattern) => {
    const glob = pattern.replace(/^!/, "").toLowerCase();
    return /[*?]/.test(glob) ? globMatcher(glob.replaceAll("[", "[[]"))(lower) : glob === lower;
  });
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}
