import { expect, it, onTestFinished } from "vitest";
import { createFakeWorld } from "../../src/drivers/fake/index.js";
import { ClusterLock } from "../../src/run/lock.js";
import { LinkError } from "../../src/util/errors.js";

it("holds the epoch that is on the host, after a claim's reply, its release and the next read were lost", async () => {
  const session = createFakeWorld({ version: "1.32.3", hosts: [{ name: "cp1", role: "control-plane" }] }).open();
  onTestFinished(() => session.close());
  const host = session.host({ name: "cp1" });
  const acquire = (token, controlPlane) =>
    ClusterLock.acquire({
      controlPlanes: [controlPlane],
      clusterSize: 1,
      clock: session.clock,
      identity: { token, holder: "ops", command: "kuberoll upgrade" },
      timeoutMs: 60_000,
      onWait() {},
    });
  await (await acquire("earlier", host)).release();

  const lost = () => Promise.reject(new LinkError("cp1: the connection was lost"));
  let claims = 0;
  const lock = await acquire("ours", {
    name: "cp1",
    readLock: () => (claims === 1 ? lost() : host.readLock()),
    claimLock: (record) => host.claimLock(record).then((state) => (++claims === 1 ? lost() : state)),
    releaseLock: lost,
  });
  expect([lock.epoch, (await host.readLock()).record.epoch]).toEqual([2, 2]);
  await lock.release();
});
