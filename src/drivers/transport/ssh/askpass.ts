import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { sh } from "../../../util/shell.js";
import { ignore } from "../channel.js";
import type { Trust } from "./handshake.js";
import type { Target } from "./target.js";

// ssh runs this with its question as the argument. A notice, such as "touch your key", needs no answer.
const CLIENT = `
if (process.env.SSH_ASKPASS_PROMPT === "none") process.exit();
process.exitCode = 1;
const socket = require("node:net").connect(process.argv[1]).end(process.argv[2]);
socket.on("data", () => { process.exitCode = 0; }).pipe(process.stdout);`;

export interface Askpass {
  env: NodeJS.ProcessEnv;
  close(): void;
}

/** Carries the questions of an ssh that has no terminal. `path` must be in a private folder. */
export async function serveAskpass(
  path: string,
  answer: (question: string) => Promise<string | undefined>,
): Promise<Askpass> {
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let question = "";
    sockets.add(socket.setEncoding("utf8").on("error", ignore));
    socket.on("data", (chunk: string) => {
      question += chunk;
    });
    socket.on("end", () =>
      answer(question).then(
        (reply) => socket.end(reply === undefined ? "" : `${reply}\n`),
        () => socket.destroy(),
      ),
    );
  });
  const script = sh`exec ${process.execPath} --input-type=commonjs -e ${CLIENT} -- ${path} "$1"`;
  await writeFile(`${path}.sh`, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
  await once(server.listen(path), "listening");
  return {
    // Before 8.4, ssh uses SSH_ASKPASS only if DISPLAY is set.
    env: { SSH_ASKPASS: `${path}.sh`, SSH_ASKPASS_REQUIRE: "force", DISPLAY: process.env.DISPLAY ?? "none" },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Answers for one login, from the inventory where it has them and otherwise from the person. */
export function answersFor(
  label: string,
  target: Target,
  trust: Trust,
): (question: string) => Promise<string | undefined> {
  const { questions, keys } = trust;
  const asked: string[] = [];
  return async (question) => {
    const repeats = asked.filter((earlier) => earlier === question).length;
    asked.push(question);
    if (/continue connecting/.test(question)) {
      const key = /SHA256:[\w+/]+/.exec(question)?.[0];
      const trusts = await questions.confirm(
        `${label}: ${target.hostname} is not in known_hosts. Its key is ${key}. Trust it?`,
      );
      return trusts ? "yes" : "no";
    }
    const path = /passphrase for key '(.*)'/.exec(question)?.[1];
    if (path !== undefined) {
      if (keys.read(path).state === "encrypted") return (await keys.unlock(path))?.passphrase;
      return questions.rememberedSecret(`${"Wrong passphrase. ".repeat(repeats)}Passphrase for ${path}:`);
    }
    if (/password: *$/i.test(question) && !/one.time|new password/i.test(question)) {
      return asked.filter((earlier) => /password: *$/i.test(earlier)).length > 2
        ? undefined
        : (target.password ?? undefined);
    }
    // Never remembered: a wrong PIN, repeated for each host, would lock the key.
    return questions.secret(`${label}: ${question}`);
  };
}
