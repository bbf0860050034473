const MOST_ENTRIES = 2000;

/** For dear work on texts that recur, such as parsing manifests. Results are shared, so they must not be changed. */
export function memoize<R>(compute: (key: string) => R): (key: string) => R {
  const known = new Map<string, R>();
  return (key) => {
    if (known.has(key)) return known.get(key) as R;
    if (known.size >= MOST_ENTRIES) known.clear();
    const value = compute(key);
    known.set(key, value);
    return value;
  };
}
