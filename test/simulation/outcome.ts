import type { HostTruth, Truth } from "../../src/drivers/fake/index.js";
import type { Checker } from "./checker.js";
import { STUCK } from "./drain-scenario.js";
import { annotated, isReady, KUBEADM_AHEAD, minorOf } from "./ground.js";
import { HAND_EDIT, KUBELET_CONFIG, NODE_HOOKS, type Scenario } from "./scenario.js";

/** What must hold when a command has exited 0. */
export class Outcome {
  private readonly found: HostTruth[];
  private readonly replicas: string;

  constructor(
    private readonly truth: Truth,
    private readonly scenario: Scenario,
    private readonly checker: Checker,
  ) {
    this.found = truth.hosts();
    this.replicas = this.workloadSizes();
  }

  /**
   * `excused` hosts have crashed since they were last seen healthy, or may have. The run stopped looking at `lastLook`.
   * After an abort, no journal tells which nodes have yet to show that they can start a pod.
   */
  checkSuccess(selected: readonly string[], excused: ReadonlySet<string>, lastLook: number, hasAborted: boolean): void {
    const { truth, checker } = this;
    const { to } = this.scenario;
    for (const before of this.found.filter(({ name, power }) => selected.includes(name) && power !== "dead")) {
      const { name } = before;
      const host = truth.host(name);
      if (!to && host.bootId === before.bootId) checker.fail("exit-0", `${name} was not rebooted`);
      const [undone] = checker.guestWorkLeft(name);
      if (undone) checker.fail("with", `the run ended without ${undone}`);
      const manifests = Object.entries(host.manifests).filter(([component]) => component !== "etcd");
      const versions = [...Object.entries(host.installed), ...manifests, ["running kubelet", host.kubelet ?? to]];
      const [part, version] = versions.find(([, at]) => to && at !== to) ?? [];
      if (part) checker.fail("exit-0", `${name}'s ${part} is at ${version}, not ${to}`);
      // With two control planes, an excused crash of one takes etcd's quorum from the other.
      const lostPeer = !truth.hasQuorum && this.found.some((it) => it.role === "control-plane" && excused.has(it.name));
      const serves = host.servesApi || (lostPeer && host.isEtcdUp && host.staticPods["kube-apiserver"]?.ready);
      const isHealthy = host.kubelet && isReady(truth.node(name)) && (host.role === "worker" || serves);
      const hasJustDied = !host.kubelet && !checker.wasKnownDead(name, lastLook);
      if (!isHealthy && !excused.has(name) && !hasJustDied) checker.fail("exit-0", `${name} is not healthy`);
      if (host.sickness && !hasAborted) checker.fail("exit-0", `${name} cannot start a pod`);
    }
    if (to && truth.configuredVersion !== to) checker.fail("exit-0", `kubeadm-config is at ${truth.configuredVersion}`);
  }

  /** After a command that no fault troubled, and that failed while pods were stuck. */
  checkPutOff(selected: readonly string[], before: readonly HostTruth[]): void {
    const { truth } = this;
    const { to, world } = this.scenario;
    const fail = (message: string): void => this.checker.fail("put-off", message);
    const workers = this.found.filter(
      ({ name, role, power }) => role === "worker" && power !== "dead" && selected.includes(name),
    );
    const stuck = workers.filter(({ name }) => truth.podsOn(name).some(({ metadata }) => metadata.namespace === STUCK));
    if (stuck.length === 0) fail("the command failed, though no selected worker was stuck");
    const configured = minorOf(truth.configuredVersion ?? "");
    for (const worker of workers) {
      const { name } = worker;
      const [host, node] = [truth.host(name), truth.node(name)];
      const isOut = node?.spec.unschedulable && !world.hosts.some((it) => it.name === name && it.cordoned);
      if (isOut || (node && annotated(node)) || node?.spec.taints?.some(({ key }) => key.includes("kuberoll")))
        fail(`${name} is not back in service`);
      // The run stops at the minor where a stuck worker can wait no longer. Others may have been able to.
      const isLast = to === undefined || configured === minorOf(to);
      const isAhead = host.kubelet === to || (!isLast && configured - minorOf(host.kubelet ?? "") < 3);
      const isThrough = to ? isAhead : host.bootId !== worker.bootId;
      if (!isThrough && !stuck.includes(worker) && stuck.length < 3)
        fail(`${name} was left undone, for another's stuck pod`);
      const was = before.find((it) => it.name === name);
      const newJobs = host.jobs.filter(({ id }) => !was?.jobs.some((it) => it.id === id));
      if (
        host.kubelet !== to &&
        host.kubelet === was?.kubelet &&
        newJobs.some(({ job }) => job.kind === "kubeadm-upgrade" && job.version === to)
      )
        fail(`${name} is not as it was: kubeadm has run on it`);
    }
  }

  /** After a single command that has succeeded. A kubelet may lag by three minors, so each drain takes it that far. */
  checkDrains(): void {
    const { to, world } = this.scenario;
    for (const { name, kubelet } of world.hosts.length > 1 ? this.found : []) {
      const most = Math.max(1, to && kubelet ? Math.ceil((minorOf(to) - minorOf(kubelet)) / 3) : 0);
      const drains = Math.max(this.checker.returns.get(name) ?? 0, this.checker.kubelets.get(name)?.size ?? 0);
      if (drains > most) this.checker.fail("one-drain", `${name} was drained ${drains} times, where ${most} would do`);
    }
  }

  checkEdits(): void {
    for (const name of this.checker.edited) {
      if (!this.truth.file(name, KUBELET_CONFIG)?.includes(HAND_EDIT))
        this.checker.fail("edit-kept", `${name} has lost the edit to its kubelet's configuration`);
    }
  }

  checkNothingLeft(): void {
    const { truth, checker } = this;
    const fail = (message: string): void => checker.fail("left-as-found", message);
    for (const { name, cordoned } of this.scenario.world.hosts) {
      const node = truth.node(name);
      if (node?.spec.unschedulable && !cordoned) fail(`${name} is still cordoned`);
      if (node?.spec.taints?.some(({ key }) => key.includes("kuberoll"))) fail(`${name} still has our taint`);
      const isAhead = node?.metadata.annotations?.[KUBEADM_AHEAD] && truth.host(name).kubelet === this.scenario.to;
      if (node && (annotated(node) || isAhead)) fail(`${name} still has our annotation`);
    }
    const hosts = truth.hosts();
    for (const [at, { name, held, lock }] of hosts.entries()) {
      const before = this.found[at]?.held ?? [];
      if (String(held.toSorted()) !== String(before.toSorted())) fail(`${name} holds [${held}], and held [${before}]`);
      if (lock && !lock.released && lock.ageMs < 30_000) fail(`${name} still has a live lock`);
    }
    if (this.workloadSizes() !== this.replicas)
      fail(`the workloads were ${this.replicas}, and are ${this.workloadSizes()}`);
    const [last] = hosts
      .flatMap(({ journal }) => journal.slice(-1).map((line) => JSON.parse(line)))
      .sort((a, b) => b.epoch - a.epoch || b.sequence - a.sequence);
    if (last && last.type !== "end") fail("the journal tells of an unfinished run");
  }

  /** Unless a run was given up, every hook of every node that was worked on has succeeded. */
  checkHooks(selected: readonly string[]): void {
    const { hooked, to, world } = this.scenario;
    if (world.hosts.length === 1) return;
    for (const { name, power, kubelet } of this.found) {
      if (!hooked.includes(name) || !selected.includes(name) || power === "dead" || kubelet === to) continue;
      const missing = ["before_run", ...NODE_HOOKS, "after_run"].find(
        (hook) => !this.checker.finishedEver.has(`hook ${hook} ${name} ${to ?? "-"}`),
      );
      if (missing) this.checker.fail("hooks", `${name}'s ${missing} hook never succeeded`);
    }
  }

  private workloadSizes(): string {
    const sizes = this.truth.workloads().map(({ metadata, spec }) => `${metadata.name}:${spec.replicas ?? "all"}`);
    return sizes.sort().join(" ");
  }
}
