import type { Duplex } from "node:stream";
import { LinkError } from "../../../util/errors.js";
import type { Channel } from "../channel.js";

/** One logged-in SSH connection, by ssh2 or by the system's ssh. */
export interface Connection {
  readonly isOpen: boolean;
  /** Throws ChannelRefused when sshd will not open another session. */
  start(command: string): Promise<Channel>;
  /** Throws ChannelRefused when sshd cannot or may not connect there. */
  forward(address: string, port: number): Promise<Duplex>;
  close(): void;
}

export class ChannelRefused extends Error {
  constructor(
    message: string,
    readonly isProhibited: boolean,
  ) {
    super(message);
  }
}

export const CONNECT_TIMEOUT_SECONDS = 10;
export const KEEPALIVE = { intervalSeconds: 3, misses: 4 } as const;

export function dropped(label: string, why: string): LinkError {
  return new LinkError("dropped", `${label}: the SSH connection dropped: ${why}`, {
    fix: "Check the host and the network, then run the same command again.",
  });
}
