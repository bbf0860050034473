import { createFakeWorld, type WorldSpec } from "../../../src/drivers/fake/index.js";
import type { Host, Job } from "../../../src/host/types.js";
import { isReady, keyOf, leavesInDrain } from "../../../src/kube/objects.js";
import { Collection, objectPath } from "../../../src/kube/paths.js";
import type { Pod } from "../../../src/kube/types.js";

export const TARGET = "1.33.4";
const CHOICES = { skipPhases: [], ignorePreflightErrors: [], upgradeEtcd: true, proxyEnvironment: {} };
let jobs = 0;

export async function runJob(host: Host, job: Job) {
  const id = `job-${++jobs}`;
  await host.startJob(id, job);
  return host.jobStatus(id, 3_600_000);
}

export function stage(host: Host, version = TARGET) {
  return runJob(host, { kind: "stage", version, source: { kind: "download", mirror: "https://dl.k8s.io" } });
}

export function kubeadmJob(action: "apply" | "node", more = {}): Job {
  return { kind: "kubeadm-upgrade", action, version: TARGET, ...CHOICES, ...more };
}

/** A world with one session on it, and the moves of an operator who upgrades by hand. */
export function setUp(spec: WorldSpec = {}, world = createFakeWorld(spec)) {
  const session = world.open();
  const { truth } = world;
  const host = (name: string) => session.host({ name });
  const until = async (isTrue: () => unknown, seconds = 900) => {
    for (let waited = 0; !isTrue(); waited++) {
      if (waited > seconds) throw new Error(`never true: ${isTrue}`);
      await world.advance(1000);
    }
  };
  const patch = (path: string, body: object) => world.request({ method: "PATCH", path, body });
  const cordon = (name: string, isOn = true) =>
    patch(`${Collection.nodes}/${name}`, { spec: { unschedulable: isOn || null } });
  const evict = (pod: Pod, deleteOptions = {}, query = "") =>
    world.request({
      method: "POST",
      path: `${objectPath(Collection.pods, pod.metadata)}/eviction${query}`,
      body: { deleteOptions },
    });
  const pods = (prefix: string) => truth.pods().filter((pod) => keyOf(pod).startsWith(prefix));
  const drain = async (name: string, seconds?: number) => {
    cordon(name);
    await until(
      () =>
        truth
          .podsOn(name)
          .filter(leavesInDrain)
          .map((pod) => evict(pod)).length === 0,
      seconds,
    );
  };
  const kubeadm = async (
    name: string,
    action: "apply" | "node",
    more: { version?: string } & Record<string, unknown> = {},
  ) => {
    await stage(host(name), more.version);
    return runJob(host(name), kubeadmJob(action, more));
  };
  const newKubelet = async (name: string, version = TARGET) => {
    await stage(host(name), version);
    await runJob(host(name), { kind: "install", version, packages: ["kubeadm", "kubelet", "kubectl"], hold: [] });
    await host(name).restartKubelet();
  };
  const signalApiServer = async (name: string) => {
    const { id } = (await host(name).staticContainers()).find(({ pod }) => pod === "kube-apiserver");
    await host(name).signalContainer(id);
  };
  const upgrade = async () => {
    const hosts = truth.hosts();
    const controlPlanes = hosts.filter(({ role }) => role === "control-plane");
    for (const [at, { name }] of controlPlanes.entries()) {
      if (controlPlanes.length > 2) await signalApiServer(name);
      await until(() => truth.hasLeaders);
      await kubeadm(name, at ? "node" : "apply");
    }
    for (const { name, role } of hosts) {
      if (role === "worker") await kubeadm(name, "node");
      await until(() => truth.hasLeaders);
      await drain(name);
      await newKubelet(name);
      await world.advance(10_000);
      await until(() => truth.podsOn(name).every(isReady));
      cordon(name, false);
    }
  };
  return {
    world,
    truth,
    session,
    host,
    until,
    patch,
    cordon,
    evict,
    pods,
    drain,
    kubeadm,
    newKubelet,
    signalApiServer,
    upgrade,
  };
}
