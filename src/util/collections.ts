import PQueue from "p-queue";

export function isPlainMap(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** The map's value, which is made and stored if there is none. */
export function getOrSet<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as V;
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrSet(groups, keyOf(item), (): T[] => []).push(item);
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
    const queue = getOrSet(this.queues, key, () => new PQueue({ concurrency: 1 }));
    return queue.add(work);
  }
}
