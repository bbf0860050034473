import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ClusterWatch } from "../../../src/app/watch.js";
import { showWatch } from "../../../src/cli/view/watch.js";
import type { Node, Pod } from "../../../src/kube/types.js";
import { systemClock } from "../../../src/util/clock.js";
import { LOCK, node, pod, UNFINISHED } from "./support/cluster.js";
import { STYLE, Terminal, widest } from "./support/terminal.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

async function watch(
  count: number,
  {
    readRun = async () => ({ lock: LOCK, unfinished: UNFINISHED }),
    style = { ...STYLE, animated: true },
    json = false,
  } = {},
) {
  const nodes: Node[] = Array.from({ length: count }, (_, at) => node(`w${at}`));
  const pods: Pod[] = nodes.map((_, at) => pod(`web-${at}`, `w${at}`));
  let announce = () => {};
  const cluster = {
    hasSynced: true,
    problem: undefined as string | undefined,
    start() {},
    stop() {},
    nodes: () => nodes,
    pods: () => pods,
    onChange(listener: () => void) {
      announce = listener;
      return () => {};
    },
  };
  const stream = new Terminal();
  const stopping = new AbortController();
  const ended = showWatch(new ClusterWatch(cluster, systemClock, readRun), stream, style, json, stopping.signal);
  const settle = async () => {
    announce();
    await vi.advanceTimersByTimeAsync(3000);
  };
  await settle();
  const stop = () => {
    stopping.abort();
    return ended;
  };
  return { nodes, pods, cluster, stream, settle, stop };
}

test("shows nodes, pods and the run, and follows a pod that moves", async () => {
  const { pods, stream, settle, stop } = await watch(3);
  expect(stream.text).toMatch(/w2 +worker +v1.32.3 +Ready +drain/);
  expect(stream.text).toContain("25% · about 10m left");
  pods[0] = pod("web-new", "w1", false);
  await settle();
  expect(stream.text).toMatch(/shop\/web-new +0\/1 +NotReady +0 +w1/);
  expect(stream.text).not.toContain("web-0");
  await stop();
  expect(vi.getTimerCount()).toBe(0);
});

test("on a small screen, what is unhealthy or changing comes first", async () => {
  const { nodes, pods, stream, settle, stop } = await watch(1000);
  nodes[700] = node("w700", { ready: false });
  pods[800] = pod("web-800", "w800", false);
  pods[900] = pod("web-900", "w1");
  await settle();
  expect(stream.text).toMatch(/NODE.*\nw700 .*NotReady/);
  expect(stream.text).toMatch(/POD.*\nshop\/web-800 .*\nshop\/web-900 /);
  expect(stream.text).toMatch(/… and 99\d more pods/);
  expect(stream.text.split("\n").length).toBeLessThanOrEqual(24);
  expect(widest(stream.text)).toBeLessThan(80);
  await stop();
});

test("says when the API is away, and keeps the last picture", async () => {
  const { cluster, stream, settle, stop } = await watch(3);
  cluster.problem = "connection refused";
  await settle();
  expect(stream.text).toMatch(/The API has been away[\s\S]+connection refused[\s\S]+shop\/web-0/);
  cluster.problem = undefined;
  await settle();
  expect(stream.text).not.toContain("away");
  await stop();
});

test("without a terminal it prints only what changed", async () => {
  const { nodes, pods, stream, settle, stop } = await watch(3, { style: STYLE });
  stream.raw = "";
  nodes[0] = node("w0");
  nodes[1] = node("w1", { cordonedBy: "kuberoll" });
  pods.pop();
  await settle();
  expect(stream.raw.replace(/^\S+ +/gm, "")).toBe(
    "node  w1  v1.32.3  Ready, cordoned by kuberoll\npod   shop/web-2  gone\n",
  );
  await stop();
});

test("JSON lines go on when the run cannot be read", async () => {
  const { stream, stop } = await watch(1, { json: true, readRun: () => Promise.reject(new Error("no route")) });
  await stop();
  expect(
    stream.raw
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { time: expect.any(String), type: "node", name: "w0", ready: true, version: "1.32.3" },
    { type: "pod", name: "shop/web-0", node: "w0", readyContainers: 1 },
    { type: "run", error: "no route" },
  ]);
});

test("a host that never answers holds up neither the picture nor the end", async () => {
  const { stream, stop } = await watch(1, { readRun: () => new Promise(() => {}) });
  await stop();
  expect(stream.text).toContain("1/1 nodes Ready");
});
