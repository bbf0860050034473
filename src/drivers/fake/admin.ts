import { buffer } from "node:stream/consumers";
import type { AdminHost } from "../../host/backend.js";
import { InputError } from "../../util/errors.js";
import type { Line } from "./line.js";
import { describeSnapshot } from "./machine/backups.js";
import { canConnect, httpReply } from "./machine/network.js";
import { beginShell } from "./machine/shell.js";
import type { Model } from "./model.js";

/** An admin host whose files are in memory and whose commands are only recorded. */
export function fakeAdmin(model: Model, line: Line): AdminHost {
  const files = model.state.adminFiles;
  const call = <T>(method: string, args: unknown[], writes: boolean, perform: () => T | Promise<T>): Promise<T> =>
    line.call({ target: "admin", host: "localhost", method, args, writes }, perform);
  function contentOf(shown: string): Buffer {
    const path = shown.replace(/^fake:/, "");
    if (Object.hasOwn(files, path)) return Buffer.from(files[path] ?? "", "base64");
    throw new InputError(`${path}: the fake admin host has no such file`, { fix: "Name it in fake_admin_files." });
  }
  return {
    identity: "operator@fake-admin",
    uniqueId: () => model.uniqueId(),
    async *readFile(path) {
      yield await call("readFile", [path], false, () => contentOf(path));
    },
    exists: (path) =>
      call("exists", [path], false, () => Object.keys(files).some((it) => it === path || it.startsWith(`${path}/`))),
    async saveFile(path, content) {
      const bytes = await buffer(content);
      return call("saveFile", [path], true, () => {
        files[path] = bytes.toString("base64");
        return `fake:${path}`;
      });
    },
    readSnapshot: (path) => call("readSnapshot", [path], false, () => describeSnapshot(contentOf(path))),
    run: (command) =>
      call("run", [command], true, async () => {
        const { ms, ...result } = beginShell(model, "localhost", command);
        await line.pause(ms);
        return result;
      }),
    runAnsible({ args, environment, timeoutMs, onLine }) {
      const command = { script: `ansible-playbook ${args.join(" ")}`, environment, timeoutMs };
      const isListing = args.some((arg) => /^--(list-hosts|version)$/.test(arg));
      return call("runAnsible", [command], !isListing, async () => {
        const { ms, ...result } = beginShell(model, "localhost", command);
        await line.pause(ms);
        for (const each of result.stdout.split("\n").filter(Boolean)) onLine?.(each);
        return result;
      });
    },
    http: (request) => call("http", [request], false, () => httpReply(model, undefined, request.url)),
    canConnect: (address, port) =>
      call("canConnect", [address, port], false, () => canConnect(model, undefined, address, port)),
  };
}
