import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import ssh2, { type AuthContext, type Connection, type ServerChannel } from "ssh2";
import { onTestFinished } from "vitest";
import { type HostSettings, hostOf } from "./inventory.js";
import { newKey, type Sandbox } from "./sandbox.js";

const ignore = () => {};

export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", ignore)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** A port that refuses connections: one end of an open connection, so that no other test can take it. */
export async function closedPort() {
  const socket = connect({ port: await listen(createServer()), host: "127.0.0.1", localAddress: "127.0.0.1" });
  await once(socket.on("error", ignore), "connect");
  onTestFinished(() => void socket.destroy());
  return socket.localPort as number;
}

export interface SshdOptions {
  forwarding?: boolean;
  maxSessions?: number;
  /** Prints before each command, as a login script would. */
  noisy?: boolean;
  onLogout?: string;
  env?: NodeJS.ProcessEnv;
  hostKeys?: string[];
  authenticate?: (context: AuthContext) => void;
}

/** An SSH server on loopback that runs commands with sh. It is in the sandbox's known_hosts, and takes its key. */
export async function startSshd(sandbox: Sandbox, options: SshdOptions = {}) {
  const { forwarding = true, maxSessions = 10 } = options;
  const hostKey = newKey();
  const userKey = newKey();
  const seen = {
    users: [] as string[],
    ciphers: [] as string[],
    commands: [] as string[],
    forwards: [] as number[],
    mostSessions: 0,
    mostStartups: 0,
  };
  const sockets = new Set<Socket>();
  let startups = 0;

  function acceptKey(context: AuthContext) {
    const isOurs =
      context.method === "publickey" && context.key.data.toString("base64") === userKey.public.split(" ")[1];
    if (isOurs) context.accept();
    else context.reject(["publickey"]);
  }

  function run(channel: ServerChannel, command: string, done: () => void) {
    seen.commands.push(command);
    const script = options.noisy ? `echo Welcome; printf 'no newline'; echo oops >&2; ${command}` : command;
    const child = spawn("/bin/sh", ["-c", `${script}; ${options.onLogout ?? "exit"}`], {
      env: { ...sandbox.env, ...options.env },
    });
    channel.pipe(child.stdin.on("error", ignore));
    child.stdout.pipe(channel, { end: false });
    child.stderr.pipe(channel.stderr, { end: false });
    const hangUp = () => {
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    };
    channel.on("error", ignore).on("close", hangUp).stderr.on("error", ignore);
    child.on("close", (code) => {
      channel.exit(code ?? 255);
      channel.end();
    });
    channel.on("close", done);
    child.stdin.on("close", () => channel.resume());
  }

  function serve(client: Connection) {
    let sessions = 0;
    client.on("handshake", ({ cs }) => seen.ciphers.push(cs.cipher));
    client.on("error", ignore).on("authentication", (context) => {
      client.removeAllListeners("ready").once("ready", () => {
        startups--;
        seen.users.push(context.username);
      });
      (options.authenticate ?? acceptKey)(context);
    });
    client.on("session", (accept, reject) => {
      if (sessions >= maxSessions) return reject();
      seen.mostSessions = Math.max(seen.mostSessions, ++sessions);
      accept().on("exec", (start, _refuse, { command }) => run(start(), command, () => sessions--));
    });
    // With no listener, ssh2 answers "administratively prohibited", as sshd does.
    if (!forwarding) return;
    client.on("tcpip", (accept, reject, { destPort }) => {
      seen.forwards.push(destPort);
      const socket = connect({ port: destPort, host: "127.0.0.1", noDelay: true }).once("error", reject);
      socket.once("connect", () => {
        const channel = accept();
        socket.off("error", reject).on("error", () => channel.close());
        channel.on("error", ignore).on("close", () => socket.end());
        socket.pipe(channel).pipe(socket);
      });
    });
  }

  const server = new ssh2.Server({ hostKeys: [...(options.hostKeys ?? []), hostKey.private] }, serve);
  const port = await listen(
    createServer({ noDelay: true }, (socket) => {
      seen.mostStartups = Math.max(seen.mostStartups, ++startups);
      sockets.add(socket);
      server.injectSocket(socket);
    }),
  );
  const identityFile = sandbox.write(`keys/${port}`, userKey.private);
  sandbox.write(".ssh/known_hosts", `${sandbox.read(".ssh/known_hosts")}[127.0.0.1]:${port} ${hostKey.public}\n`);
  return {
    port,
    seen,
    hostKey,
    identityFile,
    host: (settings: HostSettings = {}, name = "w1") => hostOf(name, { port, identityFile, user: "ops", ...settings }),
    dropLinks: () => sockets.forEach((socket) => void socket.destroy()),
    goSilent: () => sockets.forEach((socket) => void socket.removeAllListeners("data")),
  };
}
