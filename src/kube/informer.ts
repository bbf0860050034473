import { type Clock, sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { messageOf } from "../util/errors.js";
import type { ApiReader } from "./client.js";
import { keyOf } from "./objects.js";
import type { KubeObject, WatchEvent } from "./types.js";

const RETRY_MS = SECOND / 2;
const WATCH_SECONDS = 300;

export interface InformerOptions<T> {
  api: ApiReader;
  clock: Clock;
  path: string;
  keep?: (item: T) => T;
  onChange(before: T | undefined, after: T | undefined): void;
  /** Called when `problem` changes. */
  onState(): void;
}

/** A copy of one collection, kept up to date by a list and then watches. */
export class Informer<T extends KubeObject> {
  readonly items = new Map<string, T>();
  hasSynced = false;
  /** Why the copy may be out of date. */
  problem: string | undefined = "not read yet";
  private resourceVersion: string | undefined;
  private connection = new AbortController();

  constructor(private readonly options: InformerOptions<T>) {}

  /** Drops the current watch, so that the next goes to whichever server is now preferred. */
  reconnect(): void {
    this.connection.abort();
  }

  /** Takes in an object that a write returned, so that the writer need not wait for the watch. */
  observe(item: T): void {
    const known = this.items.get(keyOf(item));
    if (Number(item.metadata.resourceVersion) > Number(known?.metadata.resourceVersion)) this.put(this.kept(item));
  }

  async follow(stop: AbortSignal): Promise<void> {
    const { api, clock, path } = this.options;
    stop.addEventListener("abort", () => this.reconnect());
    while (!stop.aborted) {
      const connection = new AbortController();
      this.connection = connection;
      try {
        if (this.resourceVersion === undefined) await this.relist();
        const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=${WATCH_SECONDS}&resourceVersion=${this.resourceVersion}`;
        const began = clock.now();
        if (!connection.signal.aborted)
          await api.watch(`${path}?${query}`, (event) => this.take(event), connection.signal);
        if (connection.signal.aborted || clock.now() - began > RETRY_MS) continue;
      } catch (error) {
        this.loseTrack(messageOf(error));
      }
      await sleep(clock, RETRY_MS, stop);
    }
  }

  private async relist(): Promise<void> {
    const { items, metadata } = await this.options.api.list<T>(this.options.path, this.options.keep);
    const present = new Set(items.map(keyOf));
    for (const item of [...this.items.values()]) if (!present.has(keyOf(item))) this.remove(item);
    for (const item of items) {
      if (this.items.get(keyOf(item))?.metadata.resourceVersion !== item.metadata.resourceVersion) this.put(item);
    }
    this.resourceVersion = metadata.resourceVersion ?? "";
    this.hasSynced = true;
    this.problem = undefined;
    this.options.onState();
  }

  private take(event: WatchEvent): void {
    if (event.type === "ERROR") {
      this.loseTrack(event.object.message ?? "the watch was refused");
      return;
    }
    if (this.resourceVersion === undefined) return;
    this.resourceVersion = event.object.metadata.resourceVersion;
    if (event.type === "DELETED") this.remove(event.object as T);
    else if (event.type !== "BOOKMARK" && !this.isBehind(event.object)) this.put(this.kept(event.object as T));
  }

  private isBehind(item: KubeObject): boolean {
    return Number(item.metadata.resourceVersion) < Number(this.items.get(keyOf(item))?.metadata.resourceVersion);
  }

  private loseTrack(problem: string): void {
    this.resourceVersion = undefined;
    this.problem = problem;
    this.options.onState();
  }

  private kept(item: T): T {
    return this.options.keep?.(item) ?? item;
  }

  private put(item: T): void {
    const key = keyOf(item);
    const before = this.items.get(key);
    this.items.set(key, item);
    this.options.onChange(before, item);
  }

  private remove(item: T): void {
    const key = keyOf(item);
    const before = this.items.get(key);
    if (this.items.delete(key)) this.options.onChange(before, undefined);
  }
}
