import type { Host, HttpRequest, HttpResponse } from "../host/types.js";
import type { Inventory, InventoryHost } from "../inventory/types.js";
import type { Prompter } from "../transport/types.js";
import type { Clock } from "../util/clock.js";

export interface LocalCommand {
  script: string;
  environment: Record<string, string>;
  directory?: string;
  timeoutMs?: number;
}

/** The machine that kuberoll runs on. */
export interface AdminHost {
  /** `user@machine`. */
  readonly identity: string;
  /** Lower-case letters and digits that no other call, here or elsewhere, returns. */
  uniqueId(): string;
  /** Throws InputError if the file cannot be read. */
  readFile(path: string): AsyncIterable<Uint8Array>;
  exists(path: string): Promise<boolean>;
  /** Writes a file that only its owner can read. If `content` throws, no file is left. Returns where it is, for people. */
  saveFile(path: string, content: AsyncIterable<Uint8Array>): Promise<string>;
  /** Runs a script with sh. One that outlasts its timeout is killed, and gives code 124. */
  run(command: LocalCommand): Promise<{ code: number; stdout: string; stderr: string }>;
  http(request: HttpRequest): Promise<HttpResponse>;
  canConnect(address: string, port: number): Promise<boolean>;
}

export interface BackendContext {
  inventory: Inventory;
  prompter?: Prompter;
  /** The session only looks on, in real time, while other processes make the changes. */
  isWatching?: boolean;
}

export interface BackendSession {
  /** Connects to nothing until the Host is used. */
  host(host: InventoryHost): Host;
  /** A backend that simulates hosts also supplies the time and the admin host. */
  clock?: Clock;
  admin?: AdminHost;
  close(): Promise<void>;
}

/** A way to hosts, chosen by their `ansible_connection`. */
export interface Backend {
  readonly connections: readonly string[];
  open(context: BackendContext): Promise<BackendSession>;
}

/** Everything outside the engine: the hosts of one inventory, the admin host and the time. */
export interface Site {
  readonly inventory: Inventory;
  readonly clock: Clock;
  readonly admin: AdminHost;
  /** The same Host for the same name. */
  host(name: string): Host;
  close(): Promise<void>;
}
