import { Duplex, type Readable, type Writable } from "node:stream";
import type { LinkError } from "../../util/errors.js";

/** One running command, with no terminal. */
export interface Channel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves once the command and its output have ended, or with the error that took the link away. */
  readonly ended: Promise<LinkError | undefined>;
  /** Lets go of a command that has done its work, or that ends when its input does. */
  release(): void;
  /** Lets go of a command that may run on for any time. */
  abandon(): void;
}

/** A relay lives as long as its stream, so it must never take the place of an exec. */
export type Purpose = "exec" | "relay";

/** What differs between SSH, containers and this machine: how a command is started. */
export interface Link {
  start(argv: readonly string[], purpose: Purpose): Promise<Channel>;
  /** A TCP connection by the link's own means, or undefined when it takes a relay command. */
  forward(address: string, port: number): Promise<Duplex | undefined>;
  /** Explains a command that ended before it began, from what it printed. */
  explainFailure?(output: string): LinkError | undefined;
  close(): Promise<void>;
}

export function ignore(): void {}

/** Joins two halves into a stream that acts like a socket: it ends with its peer, and destroy() is immediate. */
export function joinStreams(input: Readable, output: Writable, dispose: () => void): Duplex {
  const stream = new Duplex({
    read: () => void input.resume(),
    write: (chunk: Buffer, _encoding, done) => void output.write(chunk, done),
    final(done) {
      output.end();
      done();
    },
    destroy(error, done) {
      input.off("data", receive).resume();
      dispose();
      done(error);
    },
  });
  function receive(chunk: Buffer): void {
    if (!stream.push(chunk)) input.pause();
  }
  input.on("data", receive).on("end", () => stream.push(null));
  input.on("error", (error) => stream.destroy(error));
  output.on("error", ignore);
  // A link can drop before the caller has had a chance to listen.
  return stream.on("error", ignore).on("end", () => stream.destroy());
}

/** The last few lines that a program printed, fit to be an error's details. */
export function lastLines(output: string): string[] {
  return output
    .split("\n")
    .map((line) => line.replace(/\p{Cc}/gu, " ").trim())
    .filter((line) => line !== "")
    .slice(-4)
    .map((line) => line.slice(0, 300));
}

/** Drains a stream of messages, keeping only the end of it. */
export function recentText(stream: Readable): () => string {
  let text = "";
  stream.on("data", (chunk: Buffer) => {
    text = (text + chunk.toString()).slice(-4096);
  });
  return () => text;
}
