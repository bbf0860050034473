import type { Duplex, Readable, Writable } from "node:stream";

export interface ExecOptions {
  /** The script's standard input. */
  stdin?: string | Buffer | Readable;
  /** Receives standard output, byte for byte, in place of the result's `stdout`. It is not ended. */
  stdout?: Writable;
  /** Past this the call throws LinkError("dropped"). Without it, only a dead link ends the wait. */
  timeoutMs?: number;
}

export interface ExecResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** A way to one host. It connects on first use, and again on the first use after its link has dropped. */
export interface Transport {
  /**
   * Runs a POSIX sh script as root. The script never appears on a command line, and the output holds
   * nothing from login scripts or sudo. Throws LinkError when there is no exit code to report.
   */
  exec(script: string, options?: ExecOptions): Promise<ExecResult>;
  /** A TCP connection made from the host. Throws StreamRefusedError when nothing listens there. */
  openStream(address: string, port: number): Promise<Duplex>;
  close(): Promise<void>;
}

export class StreamRefusedError extends Error {}
