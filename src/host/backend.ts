import type { Handover } from "../ansible/handover.js";
import type { Inventory, InventoryHost } from "../ansible/inventory/types.js";
import type { ReleaseData } from "../kube/releases/schema.js";
import type { Clock } from "../util/clock.js";
import type { SnapshotFile } from "./etcd.js";
import type { Host, HttpRequest, HttpResponse } from "./types.js";

export interface LocalCommand {
  script: string;
  environment: Record<string, string>;
  directory?: string;
  timeoutMs?: number;
}

/** The exit code of a command that outlasted its timeout, as `timeout` gives it. */
export const TIMED_OUT = 124;

export interface LocalResult {
  code: number;
  stdout: string;
  stderr: string;
}

export interface AnsibleCall extends Pick<LocalCommand, "environment" | "timeoutMs"> {
  handover: Handover;
  /** They follow the handover's, and hold no secret. */
  args: string[];
  /** Rendered already. They win over all others. */
  extraVars: Record<string, unknown>;
  onLine?(line: string): void;
}

/** The machine that kuberoll runs on. */
export interface AdminHost {
  /** `user@machine`. */
  readonly identity: string;
  /** The person behind that user, and what names them, such as `sudo`. */
  readonly actingFor?: { name: string; via: string };
  /** Lower-case letters and digits that no other call, here or elsewhere, returns. */
  uniqueId(): string;
  /** Throws InputError if the file cannot be read. */
  readFile(path: string): AsyncIterable<Uint8Array>;
  exists(path: string): Promise<boolean>;
  /** Writes a file that only its owner can read. If `content` throws, no file is left. Returns where it is, for people. */
  saveFile(path: string, content: AsyncIterable<Uint8Array>): Promise<string>;
  /** Verifies an etcd snapshot, and reads the objects under the API server's prefix. Throws as `readFile` does. */
  readSnapshot?(path: string, prefix: string): Promise<SnapshotFile>;
  /** Runs a script with sh. One that outlasts its timeout is killed, and gives code 124. */
  run(command: LocalCommand): Promise<LocalResult>;
  /** Runs the `ansible-playbook` on the PATH. Gives code 127 if there is none, and 124 as `run` does. */
  runAnsible?(call: AnsibleCall): Promise<LocalResult>;
  http(request: HttpRequest): Promise<HttpResponse>;
  canConnect(address: string, port: number): Promise<boolean>;
}

/** Questions for the person at the terminal. Absent when there is none. */
export interface Prompter {
  confirm(question: string): Promise<boolean>;
  secret(question: string): Promise<string>;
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

/** Everything outside the engine: the hosts of one inventory, the admin host, the time and the release data. */
export interface Site {
  readonly inventory: Inventory;
  readonly clock: Clock;
  readonly admin: AdminHost;
  readonly releases: ReleaseData;
  /** The same Host for the same name. */
  host(name: string): Host;
  close(): Promise<void>;
}
