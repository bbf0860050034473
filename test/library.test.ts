import { createFakeWorld, execute, inventoryFromText, loadPlaybook, openSite, PlanBlockedError } from "kuberoll";
import { expect, it, onTestFinished, vi } from "vitest";

const request = () => ({ playbook: loadPlaybook("upgrade"), to: "1.33.4", backupDir: "/backups" });

it("runs the example", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  await import("../examples/library.mjs");
  expect(log.mock.calls.join("\n")).toMatch(/w2 is at 1.32.3.*The plan has [1-9].*left w1.*w2 is now at 1.33.4/s);
  expect(process.exitCode).toBe(0);
});

/** Reaches the hosts of a fake world under a connection name of its own, and notes what it is asked to restart. */
async function openThroughAgent(world, restarted: string[] = []) {
  const agent = {
    connections: ["agent"],
    async open() {
      const session = world.open();
      const host = (entry) => {
        const inner = session.host(entry);
        const restartKubelet = () => {
          restarted.push(entry.name);
          return inner.restartKubelet();
        };
        return Object.assign(Object.create(inner), { restartKubelet });
      };
      return { host, clock: session.clock, admin: session.admin, close: () => session.close() };
    },
  };
  const site = await openSite(inventoryFromText("cp1\nw1\nw2\n[all:vars]\nansible_connection=agent\n"), {
    backends: [agent],
  });
  onTestFinished(() => site.close());
  return site;
}

it("upgrades through a backend that is plugged in", async () => {
  const restarted = [];
  const site = await openThroughAgent(createFakeWorld(), restarted);
  expect((await execute(site, request(), { emit() {} })).outcome).toBe("done");
  expect(restarted).toEqual(["cp1", "w1", "w2"]);
  expect(await execute(site, request(), { emit() {} })).toBeUndefined();
});

it("throws a blocked plan, and honours a refusal", async () => {
  const world = createFakeWorld();
  const site = await openThroughAgent(world);
  await expect(execute(site, request(), { emit() {}, approve: async () => false })).rejects.toMatchObject({
    exitCode: 130,
  });
  world.setEtcdAlarms(["NOSPACE"]);
  await expect(execute(site, request(), { emit() {} })).rejects.toBeInstanceOf(PlanBlockedError);
});
