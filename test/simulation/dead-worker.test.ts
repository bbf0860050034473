import { expect, it } from "vitest";
import { inventoryFromText } from "../../src/ansible/inventory/load.js";
import { execute } from "../../src/app/execute.js";
import { loadPlaybook } from "../../src/app/load-playbook.js";
import { openSite } from "../../src/app/site.js";
import { createFakeWorld } from "../../src/drivers/fake/index.js";

it.each([
  ["upgrade", "1.32.3"],
  ["reboot", undefined],
])("blocks %s when the only selected node is dead, until that is accepted", async (name, to) => {
  const world = createFakeWorld({
    version: "1.32.3",
    hosts: [{ name: "cp1", role: "control-plane" }, { name: "w1" }, { name: "w2", version: "1.32.1", dead: true }],
  });
  const inventory = inventoryFromText("cp1\nw1\nw2\n[all:vars]\nansible_connection=fake\n");
  const site = await openSite(inventory, { backends: [world.backend()] });
  const run = (accept: string[]) =>
    execute(site, { playbook: loadPlaybook(name), to, limit: "w2", accept, backupDir: "/b" }, { emit() {} });

  await expect(run([])).rejects.toMatchObject({ exitCode: 3, details: [expect.stringContaining("dead-worker (w2)")] });
  await expect(run(["dead-worker:w2"])).resolves.toBeUndefined();
});
