import { describe } from "vitest";
import { loadInventory } from "../../src/ansible/inventory/load.js";
import { linuxBackend } from "../../src/drivers/linux/backend.js";
import { hostContract } from "../host/contract.js";

const source = process.env.KUBEROLL_E2E_INVENTORY;
const inventory = await loadInventory({ sources: [source] });
// The fake's own tests hold its hosts to the same contract.
const real = inventory.hosts.filter((host) => linuxBackend.connections.includes(host.connection().connection));

describe.skipIf(real.length < 2)("the hosts of $KUBEROLL_E2E_INVENTORY", () => {
  hostContract("keep the Host contract", async () => {
    const session = await linuxBackend.open({ inventory });
    const hosts = real.map((host) => session.host(host));
    const roles = await Promise.all(hosts.map(async (host) => (await host.facts()).node?.isControlPlane));
    const [controlPlane, worker] = [hosts[roles.indexOf(true)], hosts[roles.indexOf(false)]];
    if (!controlPlane || !worker) {
      await session.close();
      throw new Error(`${source} must have a control plane and a worker`);
    }
    return { controlPlane, worker, runsShell: true, close: () => session.close() };
  });
});
