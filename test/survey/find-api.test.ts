import { expect, it } from "vitest";
import { scenario } from "../support/scenario.js";

async function statusWithoutEtcdOn(host, hosts) {
  const s = scenario({ hosts });
  s.world.writeFile(host, "/etc/kubernetes/manifests/etcd.yaml", undefined);
  await s.world.advance(30_000);
  const began = s.world.now;
  const { json } = (await s.run("status --json")).exits(0);
  return { api: json.api, virtualSeconds: (s.world.now - began) / 1000 };
}

it("does not sit out an API server that hangs for want of its etcd", async () => {
  const { api, virtualSeconds } = await statusWithoutEtcdOn("cp1", "cp1 w1");
  expect(api).toEqual({ reachable: false, error: "No API server answers: cp1: no reply within 6s" });
  expect(virtualSeconds).toBeLessThan(10);
});

it("reads from another control plane at once", async () => {
  const { api, virtualSeconds } = await statusWithoutEtcdOn("cp1", "cp1 cp2 cp3 w1");
  expect(api.reachable).toBe(true);
  expect(virtualSeconds).toBeLessThan(3);
});
