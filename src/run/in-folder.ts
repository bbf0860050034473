import { resolve } from "node:path";
import type { AdminHost } from "../host/backend.js";

/** The admin host as a task sees it: relative paths, and commands, start in the playbook's folder. */
export function inFolder(admin: AdminHost, folder: string): AdminHost {
  return {
    identity: admin.identity,
    uniqueId: () => admin.uniqueId(),
    readFile: (path) => admin.readFile(resolve(folder, path)),
    exists: (path) => admin.exists(resolve(folder, path)),
    saveFile: (path, content) => admin.saveFile(resolve(folder, path), content),
    run: (command) => admin.run({ ...command, directory: resolve(folder, command.directory ?? ".") }),
    http: (request) => admin.http(request),
    canConnect: (address, port) => admin.canConnect(address, port),
  };
}
