import type { Duplex } from "node:stream";
import ssh2, { type AlgorithmList, type AnyAuthMethod } from "ssh2";
import { KuberollError, LinkError, messageOf, PortClosedError } from "../../../util/errors.js";
import { deferred } from "../deferred.js";
import { type Connection, KEEPALIVE } from "./connection.js";
import type { HostKeys } from "./host-keys.js";
import type { Keys } from "./keys.js";
import { Login } from "./login.js";
import type { Questions } from "./questions.js";
import { Ssh2Connection } from "./ssh2-connection.js";
import type { Target } from "./target.js";

export interface Trust {
  hostKeys: HostKeys;
  keys: Keys;
  questions: Questions;
}

/** ssh2's own algorithms, less those that the option rules out. `ssh -G` gives a whole list; a file may say `+` or `-`. */
function allowedBy({ options }: Target, option: string): AlgorithmList<never> {
  const [, sign, list = ""] = /^([-+^]?)(.+)$/.exec(options.get(option)?.[0] ?? "") ?? [];
  const names = list
    .replaceAll(/[^\w@,*-]/g, ".")
    .replaceAll("*", ".*")
    .replaceAll(",", "|");
  const unwanted = sign === "" ? `^(?!(${names})$)` : sign === "-" && `^(${names})$`;
  // ssh2 takes regular expressions here, which its types leave out.
  return { append: [], prepend: [], remove: unwanted ? [new RegExp(unwanted) as never] : [] };
}

/** The server hung up before login, as sshd does past MaxStartups or LoginGraceTime: worth another try. */
export class TurnedAway extends LinkError {}

/** A failure that the system's ssh might not have. */
export class BeyondSsh2 extends Error {
  constructor(
    readonly failure: LinkError,
    readonly offered?: readonly string[],
  ) {
    super(failure.message);
  }
}

const CHECK_ADDRESS = "Check that the host is up, and that ansible_host and ansible_port are right.";

export function unreachable(label: string, { hostname, port }: Target, why: string, details: string[] = []): LinkError {
  return new LinkError("unreachable", `${label}: cannot reach ${hostname}:${port}: ${why}`, {
    details,
    fix: CHECK_ADDRESS,
  });
}

export function turnedAway(label: string, target: Target, details: string[] = []): TurnedAway {
  const { message, fix } = unreachable(label, target, "the connection was closed before login");
  return new TurnedAway("unreachable", message, { details, fix });
}

const SOCKET_ERRORS: Record<string, string> = {
  ECONNREFUSED: "connection refused",
  ENOTFOUND: "no such host name",
  EAI_AGAIN: "its name cannot be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "no route to its network",
};

/** Logs in with ssh2 over a socket, which may still be connecting. */
export async function handshake(label: string, target: Target, socket: Duplex, trust: Trust): Promise<Connection> {
  const { promise, resolve, reject } = deferred<Connection>();
  const client = new ssh2.Client();
  let isWaitingForPerson = false;
  let hostKey: Buffer | undefined;
  const timer = setTimeout(() => {
    if (!isWaitingForPerson) reject(unreachable(label, target, `no answer within ${target.timeoutSeconds}s`));
  }, target.timeoutSeconds * 1000);

  async function withoutTimeout<T>(answer: Promise<T>): Promise<T> {
    isWaitingForPerson = true;
    try {
      return await answer;
    } finally {
      isWaitingForPerson = false;
      timer.refresh();
    }
  }

  const login = new Login(label, target, trust.keys, trust.questions, withoutTimeout);
  const methods = login.methods();

  function onError(error: Error & { level?: string; code?: string }): void {
    // After an agent's or a key's failure to sign, ssh2 goes on to the next method.
    if (error.level === "agent" || /^Error signing/.test(error.message)) return;
    if (error instanceof KuberollError) reject(error);
    else if (error.level === "client-authentication" || /authentication failures/i.test(error.message)) {
      reject(new BeyondSsh2(login.failure(), login.offered));
    } else if (/no matching/.test(error.message)) reject(new BeyondSsh2(unreachable(label, target, error.message)));
    else if (/ECONNRESET|EPIPE|before handshake/.test(error.message)) reject(turnedAway(label, target));
    else {
      const failure = unreachable(label, target, SOCKET_ERRORS[error.code ?? ""] ?? messageOf(error));
      reject(error.code === "ECONNREFUSED" ? new PortClosedError(target.hostname, failure) : failure);
    }
  }

  client.on("error", onError).on("close", () => reject(turnedAway(label, target)));
  client.once("ready", () => resolve(new Ssh2Connection(label, client, socket)));
  client.connect({
    sock: socket,
    username: target.user,
    readyTimeout: 0,
    keepaliveInterval: KEEPALIVE.intervalSeconds * 1000,
    keepaliveCountMax: KEEPALIVE.misses,
    algorithms: {
      serverHostKey: trust.hostKeys.algorithms(target),
      cipher: allowedBy(target, "ciphers"),
      kex: allowedBy(target, "kexalgorithms"),
      hmac: allowedBy(target, "macs"),
    },
    hostVerifier: (key: Buffer, verdict: (isTrusted: boolean) => void) => {
      // Called again whenever the session's keys are renewed.
      if (hostKey !== undefined) return verdict(hostKey.equals(key));
      hostKey = key;
      withoutTimeout(trust.hostKeys.verify(label, target, key))
        .then(() => verdict(true))
        .catch(reject);
    },
    authHandler: (offered, _isPartial, attempt) => {
      login.offered = offered ?? login.offered;
      methods
        .next()
        .then(({ value }) => (attempt as (method: AnyAuthMethod | false) => void)(value ?? false))
        .catch(reject);
    },
  });

  try {
    return await promise;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
