import { type Clock, sleep } from "../util/clock.js";
import { KuberollError, LinkError } from "../util/errors.js";
import type {
  ApiRequest,
  ApiResponse,
  GetOptions,
  KubeObject,
  List,
  ReadableApi,
  Status,
  WatchEvent,
  WritableApi,
} from "./types.js";

const PAGE_SIZE = 500;
const RETRY_MS = 500;

export class ApiError extends KuberollError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** No API server gave an answer. */
export class ApiDownError extends KuberollError {}

export interface Retry {
  clock: Clock;
  /** How long to keep trying while no API server answers. */
  timeoutMs: number;
  /** Called between tries. It may throw, to give up early. */
  onOutage?: (isFirst: boolean) => void;
}

export function statusOf({ body }: ApiResponse): Status {
  return typeof body === "object" && body !== null ? body : { message: String(body).trim() };
}

export function refusal({ method, path }: ApiRequest, response: ApiResponse): ApiError {
  const reason = statusOf(response).message ?? "no reason given";
  return new ApiError(
    response.status,
    `The API answered ${response.status} to ${method} ${path.split("?")[0]}: ${reason}`,
  );
}

/** A server that is starting refuses its own admin until it has loaded the RBAC rules. */
function isPassing(request: ApiRequest, response: ApiResponse): boolean {
  const { status } = response;
  if (request.path.endsWith("/eviction")) return status === 401 || status > 500;
  if (request.method === "POST" && /\bwebhook\b/.test(statusOf(response).message ?? "")) return false;
  if (status === 403) return /cannot \w+ (resource|path)/.test(statusOf(response).message ?? "");
  return status === 401 || status === 429 || status >= 500;
}

/** Reads from whichever control plane answers, and stays with it until it stops. */
export class ApiReader<Server extends ReadableApi = ReadableApi> {
  constructor(
    protected readonly servers: readonly Server[],
    protected readonly retry?: Retry,
    /** Which server is asked first. Clients that share it turn away from a server together. */
    private readonly preference: { at: number } = { at: 0 },
  ) {}

  /** Turns to another control plane before this one is disturbed. True if that was a change. */
  avoid(name: string): boolean {
    if (this.servers.length < 2 || this.servers[this.preference.at]?.name !== name) return false;
    this.preference.at = (this.preference.at + this.servers.length - 1) % this.servers.length;
    return true;
  }

  /** Undefined when there is no such object. */
  async find<T>(path: string, options?: GetOptions): Promise<T | undefined> {
    const request: ApiRequest = { method: "GET", path };
    const response = await this.exchange(request, (server) => server.apiGet(path, options));
    if (response.status === 404) return undefined;
    if (response.status >= 300) throw refusal(request, response);
    return response.body as T;
  }

  /** Reads in pages, passing each item through `keep`. A collection that the API does not serve is empty. */
  async list<T extends KubeObject>(
    path: string,
    keep: (item: T) => T = (item) => item,
    options?: GetOptions,
  ): Promise<List<T>> {
    const first = `${path}${path.includes("?") ? "&" : "?"}limit=${PAGE_SIZE}`;
    let items: T[] = [];
    let next = first;
    for (let restarts = 0; ; ) {
      try {
        const page = await this.find<List<T>>(next, options);
        for (const item of page?.items ?? []) items.push(keep(item));
        if (!page?.metadata.continue) return { metadata: page?.metadata ?? {}, items };
        next = `${first}&continue=${encodeURIComponent(page.metadata.continue)}`;
      } catch (error) {
        const hasExpired = error instanceof ApiError && error.status === 410;
        if (!hasExpired || ++restarts > 3) throw error;
        [items, next] = [[], first];
      }
    }
  }

  /** One watch on one server: it ends when that server ends it. */
  async watch(path: string, onEvent: (event: WatchEvent) => void, signal: AbortSignal): Promise<void> {
    const at = this.preference.at;
    try {
      await this.servers[at]?.apiWatch(path, onEvent, signal);
    } catch (error) {
      this.leave(at);
      throw error;
    }
  }

  private leave(at: number): void {
    if (this.preference.at === at) this.preference.at = (at + 1) % this.servers.length;
  }

  protected async exchange(request: ApiRequest, send: (server: Server) => Promise<ApiResponse>): Promise<ApiResponse> {
    const { retry } = this;
    const deadline = retry ? retry.clock.now() + retry.timeoutMs : 0;
    for (let round = 1; ; round++) {
      const reasons: string[] = [];
      const start = this.preference.at;
      for (let tried = 0; tried < this.servers.length; tried++) {
        const at = (start + tried) % this.servers.length;
        const server = this.servers[at] as Server;
        try {
          const response = await send(server);
          if (!isPassing(request, response)) return response;
          reasons.push(`${server.name}: ${refusal(request, response).message}`);
        } catch (error) {
          if (!(error instanceof LinkError)) throw error;
          reasons.push(error.message);
        }
        this.leave(at);
      }
      if (!retry || (retry.clock.now() >= deadline && round > 1)) {
        throw new ApiDownError(`No API server answers: ${reasons.join("; ") || "no control plane was reached"}`);
      }
      retry.onOutage?.(round === 1);
      await sleep(retry.clock, RETRY_MS);
    }
  }
}

/** A write may be sent twice when its reply is lost, so each must be safe to repeat. */
export class ApiClient extends ApiReader<WritableApi> {
  constructor(
    servers: readonly WritableApi[],
    retry?: Retry,
    preference?: { at: number },
    private readonly beforeWrite?: () => Promise<void>,
  ) {
    super(servers, retry, preference);
  }

  /** Returns refusals too. `beforeEachTry` may throw, to withdraw a request that has had to wait. */
  send(request: ApiRequest, beforeEachTry?: () => void): Promise<ApiResponse> {
    return this.exchange(request, async (server) => {
      await this.beforeWrite?.();
      beforeEachTry?.();
      return server.apiRequest(request);
    });
  }

  /** Throws ApiError on a refusal. */
  async write<T>(request: ApiRequest): Promise<T> {
    const response = await this.send(request);
    if (response.status >= 300) throw refusal(request, response);
    return response.body as T;
  }

  /**
   * Applies the merge patch that `change` makes from the current object, unless it makes none, and starts
   * again if someone else writes in between. Returns the object as it then is.
   */
  async update<T extends KubeObject>(
    path: string,
    change: (current: T) => { metadata?: object; spec?: object; data?: object } | undefined,
  ): Promise<T | undefined> {
    for (let conflicts = 0; ; conflicts++) {
      const current = await this.find<T>(path);
      const patch = current && change(current);
      if (!current || !patch) return current;
      const metadata = { ...patch.metadata, resourceVersion: current.metadata.resourceVersion };
      const request: ApiRequest = { method: "PATCH", path, body: { ...patch, metadata } };
      const response = await this.send(request);
      if (response.status < 300) return response.body as T;
      if (response.status !== 409 || conflicts >= 20) throw refusal(request, response);
    }
  }
}
