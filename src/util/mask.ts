/** Shorter ones would blot out ordinary words, and protect nothing. */
const SHORTEST_SECRET = 4;

/** The fields of plans and events that can hold outside text. Names of hosts and steps are never masked. */
const FREE_TEXT = new Set([
  "message",
  "fix",
  "details",
  "detail",
  "diff",
  "commands",
  "directory",
  "name",
  "when",
  "reason",
  "line",
  "lines",
  "notes",
  "title",
  "play",
  "error",
  "problem",
  "sshArgs",
]);

export function maskText(text: string, secrets: readonly string[]): string {
  return secrets.reduce(
    (masked, secret) => (secret.length < SHORTEST_SECRET ? masked : masked.replaceAll(secret, "********")),
    text,
  );
}

function maskWithin(value: unknown, secrets: readonly string[], isFreeText: boolean): unknown {
  if (typeof value === "string") return isFreeText ? maskText(value, secrets) : value;
  if (Array.isArray(value)) return value.map((item) => maskWithin(item, secrets, isFreeText));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, maskWithin(item, secrets, FREE_TEXT.has(key))]),
  );
}

/** Blots the secrets out of a plan or an event. */
export function maskSecrets<T>(data: T, secrets: readonly string[]): T {
  if (secrets.length === 0) return data;
  // Output arrives a line at a time, a message may quote a value as JSON, and one secret may contain another.
  const pieces = [
    ...new Set(secrets.flatMap((secret) => [...secret.split("\n"), JSON.stringify(secret).slice(1, -1)])),
  ];
  pieces.sort((a, b) => b.length - a.length);
  return maskWithin(data, pieces, false) as T;
}

/** The same for an error, in place, so that it keeps its class. */
export function maskError<T>(error: T, secrets: readonly string[]): T {
  if (!(error instanceof Error)) return error;
  const { details, fix, logs } = error as { details?: unknown; fix?: unknown; logs?: unknown };
  const masked = maskSecrets({ message: error.message, details, fix, logs }, secrets);
  return Object.assign(error, masked, { stack: maskSecrets({ line: error.stack }, secrets).line });
}

/** Secrets come to light as the work goes on, so they are asked for only once it has failed. */
export function maskingErrors<T>(source: { secrets(): readonly string[] }, work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => {
    throw maskError(error, source.secrets());
  });
}
