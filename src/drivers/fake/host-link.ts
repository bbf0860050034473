import type { ApiRequest, ApiResponse, WatchEvent } from "../../kube/types.js";
import { SECOND } from "../../util/duration.js";
import { LinkError, type LinkFault } from "../../util/errors.js";
import { failure } from "./api/replies.js";
import type { ApiServer } from "./api/server.js";
import { expiredEvent, subscribe } from "./api/watch.js";
import { componentOf, isWorking, servesApi } from "./cluster/control-plane.js";
import { dropped, type Effect, type Line } from "./line.js";
import type { Model } from "./model.js";
import type { Machine } from "./state.js";

const WATCH_LAG_MS = 3;
const REQUEST_TIMEOUT_MS = 15 * SECOND;
const CONNECT_TIMEOUT_MS = 2 * SECOND;
/** A watch that ends sooner than this is being waited out, and so makes time pass. */
const SHORT_WATCH_MS = 30 * SECOND;

const REFUSALS: Record<LinkFault, string> = {
  unreachable: "cannot be reached: the connection timed out",
  dropped: "closed the connection",
  "host-key": "presented a host key that differs from the known one",
  authentication: "refused the login",
  sudo: "refused sudo: a password is required",
};

function isReachable(machine: Machine): boolean {
  return machine.power === "on" && !machine.isCut && !machine.refuses;
}

/** One session's way to one host, and through it to that host's API server. */
export class HostLink {
  constructor(
    private readonly model: Model,
    private readonly api: ApiServer,
    private readonly line: Line,
    private readonly name: string,
  ) {}

  call<T>(method: string, args: unknown[], writes: boolean, perform: (machine: Machine) => T | Promise<T>): Promise<T> {
    return this.send({ target: "host", host: this.name, method, args, writes }, perform);
  }

  request(method: string, request: ApiRequest): Promise<ApiResponse> {
    const writes = request.method !== "GET";
    return this.send(
      { target: "api", host: this.name, method, args: [request], request, writes },
      (machine) => {
        const hangs = request.path.startsWith("/api") && !servesApi(this.model, machine);
        return this.admit(machine) ?? (hangs ? this.hang() : this.api.serve(machine, request));
      },
      (status) => failure(status, "an injected fault"),
    );
  }

  /** Waits until `isOver`, for at most `ms`. Throws if the link breaks meanwhile. */
  async waitUntil(machine: Machine, ms: number, isOver: () => boolean): Promise<void> {
    await new Promise<void>((resolve) => {
      const finish = (): void => {
        stopWaiting();
        cancelTimeout();
        this.line.after(1, resolve);
      };
      const cancelTimeout = this.line.after(ms, finish);
      const stopWaiting = this.line.untilEnd(
        this.model.onWake(machine, () => (isOver() || !isReachable(machine)) && finish()),
      );
    });
    if (!isReachable(machine)) throw dropped(this.name);
  }

  async watch(path: string, onEvent: (event: WatchEvent) => void, signal: AbortSignal): Promise<void> {
    const request: ApiRequest = { method: "GET", path };
    const refusal = await this.send(
      { target: "api", host: this.name, method: "apiWatch", args: [path], request, writes: false },
      (machine) =>
        this.admit(machine) ?? (servesApi(this.model, machine) ? undefined : failure(503, "etcd is unavailable")),
      (status) => failure(status, "an injected fault"),
    );
    if (signal.aborted) return;
    if (refusal) onEvent({ type: "ERROR", object: refusal.body });
    else await this.stream(this.model.machine(this.name), path, onEvent, signal);
  }

  private stream(
    machine: Machine,
    path: string,
    onEvent: (event: WatchEvent) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const { model, line } = this;
    return new Promise((resolve, reject) => {
      const queue: (WatchEvent | LinkError | "end")[] = [];
      let isOver = false;
      const finish = (error?: LinkError): void => {
        isOver = true;
        disconnect();
        if (error) reject(error);
        else resolve();
      };
      const deliver = (): void => {
        for (const item of queue.splice(0)) {
          if (isOver || line.state !== "open") return;
          if (item === "end") finish();
          else if (item instanceof LinkError) finish(item);
          else {
            onEvent(item);
            if (item.type === "ERROR") finish();
          }
        }
      };
      const send = (item: (typeof queue)[number]): void => {
        if (queue.push(item) === 1) line.after(WATCH_LAG_MS, deliver);
      };
      const abort = (): void => finish();
      const expire = (): void => send(expiredEvent());
      const timeoutMs = Number(path.match(/[?&]timeoutSeconds=(\d+)/)?.[1] ?? 1800) * SECOND;
      const undo = [
        subscribe(model, path, send),
        line.after(timeoutMs, () => send("end"), timeoutMs > SHORT_WATCH_MS),
        model.onWake(machine, () => (isReachable(machine) && servesApi(model, machine)) || send(dropped(this.name))),
        () => line.hooks.watches.delete(expire),
        () => signal.removeEventListener("abort", abort),
      ];
      const disconnect = line.untilEnd(() => {
        for (const step of undo) step();
      });
      line.hooks.watches.add(expire);
      signal.addEventListener("abort", abort);
    });
  }

  /** An API server whose etcd is away takes the connection and never answers. */
  private async hang(): Promise<never> {
    await this.line.pause(REQUEST_TIMEOUT_MS);
    throw new LinkError("dropped", `${this.name}: its API server does not answer: nothing came for 15s`);
  }

  /** Throws if nothing listens, and returns the refusal if the admin is not let in. */
  private admit(machine: Machine): ReturnType<typeof failure> | undefined {
    if (!isWorking(this.model, machine, "kube-apiserver")) {
      const reason = componentOf(machine, "kube-apiserver")?.ready ? "certificate has expired" : "connection refused";
      throw new LinkError("unreachable", `${this.name}: its API server does not answer: ${reason}`);
    }
    return (machine.certificates["admin.conf"] ?? Infinity) <= this.model.now
      ? failure(401, "Unauthorized")
      : undefined;
  }

  private send<T>(
    effect: Effect,
    perform: (machine: Machine) => T | Promise<T>,
    refuse?: (status: number) => T,
  ): Promise<T> {
    const attempt = (): T | Promise<T> => {
      const machine = this.model.findMachine(this.name);
      if (machine && isReachable(machine)) return perform(machine);
      const fault = machine?.refuses ?? "unreachable";
      return this.line.pause(fault === "unreachable" ? CONNECT_TIMEOUT_MS : 0).then(() => {
        throw new LinkError(fault, `${this.name} ${REFUSALS[fault]}`);
      });
    };
    return this.line.call(effect, attempt, refuse);
  }
}
