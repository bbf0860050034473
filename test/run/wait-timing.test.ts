import { expect, it } from "vitest";
import { createFakeWorld, fakeHosts } from "../../src/drivers/fake/index.js";
import type { LiveCluster } from "../../src/kube/live-cluster.js";
import type { WaitTiming } from "../../src/run/events.js";
import { waiter } from "../../src/run/wait.js";
import { sleep } from "../../src/util/clock.js";

/** A wait on the virtual clock, for a condition that comes true, with a change to the cluster, at `trueAt`. */
async function timed(trueAt: number, { pollMs = undefined as number | undefined, tryMs = 0 } = {}) {
  const { clock } = createFakeWorld({ hosts: fakeHosts(1, 0) }).open();
  const listeners = new Set<() => void>();
  const onChange = (listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  let isTrue = false;
  clock.after(trueAt, () => {
    isTrue = true;
    for (const listener of listeners) listener();
  });
  const timings: WaitTiming[] = [];
  const waitUntil = waiter({
    clock,
    cluster: { onChange } as unknown as LiveCluster,
    subject: "w1",
    timeoutMs: 60_000,
    outageTimeoutMs: 60_000,
    mustStop: () => false,
    onWait: () => {},
    onWaited: (timing) => timings.push(timing),
  });
  await waitUntil(
    async () => {
      const awaited = isTrue ? undefined : "it";
      await sleep(clock, tryMs);
      return awaited;
    },
    { pollMs },
  );
  expect(listeners.size).toBe(0);
  return timings;
}

it("charges a watched wait from the change that ended it", async () => {
  expect(await timed(1200)).toEqual([{ reason: "it", seconds: 1.225, lateSeconds: 0.025, steadySeconds: 0 }]);
});

it("charges a polled wait from its last false try", async () => {
  expect(await timed(1200, { pollMs: 1000 })).toMatchObject([{ seconds: 2, lateSeconds: 1 }]);
});

it("does not sleep through a change that came during a try", async () => {
  expect(await timed(50, { tryMs: 100 })).toMatchObject([{ seconds: 0.225, lateSeconds: 0.175 }]);
});
