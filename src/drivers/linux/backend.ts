import type { Backend, BackendContext, BackendSession } from "../../host/backend.js";
import { getOrSet } from "../../util/collections.js";
import { createTransports, TRANSPORT_CONNECTIONS } from "../transport/index.js";
import type { LinuxHost } from "./linux-host.js";

/** Real hosts: over SSH, in containers, or this machine itself. */
export const linuxBackend: Backend = {
  connections: TRANSPORT_CONNECTIONS,

  async open(context: BackendContext): Promise<BackendSession> {
    const { linuxHost } = await import("./linux-host.js");
    const transports = createTransports(context);
    const hosts = new Map<string, LinuxHost>();
    return {
      host(entry) {
        return getOrSet(hosts, entry.name, () => linuxHost({ name: entry.name, transport: transports.open(entry) }));
      },
      async close() {
        await Promise.all([...[...hosts.values()].map((host) => host.close()), transports.close()]);
      },
    };
  },
};
