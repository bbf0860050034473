import PQueue from "p-queue";

export function isPlainMap(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Like Promise.all over `map`, with at most `concurrency` at work. */
export function mapLimited<T, R>(items: readonly T[], concurrency: number, map: (item: T) => Promise<R>): Promise<R[]> {
  const queue = new PQueue({ concurrency });
  return Promise.all(items.map((item) => queue.add(() => map(item))));
}

/** Work under one key is done one piece at a time. */
export class Queues {
  private readonly queues = new Map<string, PQueue>();

  add<R>(key: string, work: () => Promise<R>): Promise<R> {
    const queue = this.queues.get(key) ?? new PQueue({ concurrency: 1 });
    this.queues.set(key, queue);
    return queue.add(work);
  }
}

/** The value under `key`, made on first use. */
export function cached<K, V>(cache: Map<K, V>, key: K, make: () => V): V {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key) as V;
}
