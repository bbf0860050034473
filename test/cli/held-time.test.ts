import { PassThrough } from "node:stream";
import { setTimeout as realPause } from "node:timers/promises";
import { expect, it } from "vitest";
import { runCli } from "../../src/cli/program.js";
import { cluster, TO } from "../app/rehearse/support.js";

it("holds a fake cluster's time while a person is asked", async () => {
  const { world, dir } = cluster();
  const stdin = Object.assign(new PassThrough(), { isTTY: true });
  const passed = [];
  const stderr = new PassThrough().on("data", async (chunk) => {
    if (!String(chunk).includes("[y/N]")) return;
    const askedAt = world.now;
    await realPause(20);
    passed.push(world.now - askedAt);
    stdin.write("y\n");
  });
  const stdout = new PassThrough().resume();
  const terminal = {
    stdin,
    stdout,
    stderr,
    env: { HOME: dir },
    onSignal: () => () => {},
    exit() {},
    backends: [world.backend()],
  };

  expect(await runCli(["upgrade", "-i", `${dir}/inventory.yml`, ...TO, "--confirm-each"], terminal)).toBe(0);

  expect(passed.length).toBeGreaterThan(2);
  expect(new Set(passed)).toEqual(new Set([0]));
});
