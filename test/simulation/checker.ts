import type { Happening, HostTruth, Interception, Truth } from "../../src/drivers/fake/index.js";
import { annotated, isNewer, isReady, minorOf, type NodeObject, podsToDrain } from "./ground.js";
import { PodChecker } from "./pod-checker.js";
import { type Scenario, SECRET } from "./scenario.js";

/** This file, ground.ts, pod-checker.ts and outcome.ts import no code from src: they judge by the fake's ground truth alone. */

export type Rule =
  | "skew"
  | "migrated"
  | "way-back"
  | "one-drain"
  | "with"
  | "one-control-plane"
  | "etcd-spare"
  | "budget"
  | "window"
  | "eviction-only"
  | "consent"
  | "job-kept"
  | "last-ready"
  | "drain-rules"
  | "put-off"
  | "kubeadm-once"
  | "one-run"
  | "left-as-found"
  | "plan-writes"
  | "exit-0"
  | "secret"
  | "leaderless-eviction"
  | "stranded"
  | "etcd-path"
  | "undrained"
  | "sick-return"
  | "watched"
  | "stale-backup"
  | "edit-kept"
  | "task-once"
  | "hooks"
  | "convergence"
  | "crash";

export interface Violation {
  rule: Rule;
  message: string;
}

/** No program can act on what happened an instant ago: a Lease is renewed every 2 s, and a check takes round trips. */
const BLIND_MS = 5000;
/** A kubelet whose host does not answer is told by its Lease, which it renews every 10 s. */
const LEASE_BLIND_MS = 15_000;
const HOST_EVENTS = new Set([
  "container-ends",
  "job-step",
  "power-off",
  "power-on",
  "sync-static-pods",
  "static-pod-ready",
]);
const PACKAGE_JOBS = new Set(["install", "repair-packages", "restore-kubelet", "patch-os", "install-containerd"]);
const HARM_RULES = {
  "pod-deleted": "eviction-only",
  "grace-period-cut": "eviction-only",
  "kubeadm-twice": "kubeadm-once",
  "kubelets-stranded": "stranded",
  "etcd-unsafe-upgrade": "etcd-path",
};

function isEnd(lines: readonly string[]): boolean {
  return lines[0]?.includes('"type":"end"') ?? false;
}

export class Checker {
  violation: Violation | undefined;
  readonly pods: PodChecker;
  /** Sessions that may change nothing. */
  readonly readers = new Set<object>();
  /** The findings that the operator has waived so far. */
  consents: readonly string[] = [];
  /** The scripts of the hooks that have succeeded, and the hosts rebooted, in the run under way and in any. */
  readonly finishedEver = new Set<string>();
  /** The nodes that the run under way has rebooted or restarted, and then uncordoned. */
  readonly returned = new Set<string>();
  /** The hosts on which someone has edited the kubelet's configuration, or removed the scheduler. */
  readonly edited = new Set<string>();
  readonly withoutScheduler = new Set<string>();
  /** By host, the kubelets that have run there since the start, and how often it came back from being changed. */
  readonly kubelets = new Map<string, Set<string>>();
  readonly returns = new Map<string, number>();
  /** `host minor` for each kubeadm that has succeeded, and `patch-os host`. */
  readonly succeeded = new Set<string>();
  private readonly restarted = new Set<string>();
  /** The hosts whose opening hook has run, and whose closing hook has not since. */
  private readonly opened = new Set<string>();
  /** When someone else last uncordoned each node that kuberoll still has out. */
  private readonly meddled = new Map<string, number>();
  private readonly lastLooks = new Map<object, number>();
  private readonly finished = new Map<string, string>();
  private readonly hosts = new Map<string, HostTruth>();
  private readonly versions = new Map<string, string>();
  private readonly since = new Map<string, number>();
  private readonly epochs = new Map<object, number>();
  private readonly ours = new Set<string>();
  private readonly controlPlanes: string[];
  private readonly budget: number;
  private rulingEpoch = 0;
  private harmsSeen = 0;
  private afterEffect: (() => void) | undefined;

  constructor(
    private readonly truth: Truth,
    private readonly now: () => number,
    private readonly scenario: Scenario,
    private readonly isCalm: () => boolean,
  ) {
    const { hosts } = scenario.world;
    this.pods = new PodChecker(truth, now, scenario, BLIND_MS, (rule, message) => this.fail(rule, message));
    this.controlPlanes = hosts.filter(({ role }) => role === "control-plane").map(({ name }) => name);
    const share = scenario.maxUnavailable ?? "1";
    const workers = hosts.length - this.controlPlanes.length;
    const amount = Number.parseInt(share, 10);
    this.budget = Math.max(1, share.endsWith("%") ? Math.floor((amount * workers) / 100) : amount);
    for (const { name } of hosts) this.hosts.set(name, truth.host(name));
    for (const { name } of hosts) this.lookAtHost(name);
  }

  fail(rule: Rule, message: string): void {
    this.violation ??= { rule, message };
  }

  /** After every event of the world, and every write. Only what it can have changed is read again. */
  happened(happening: Happening): void {
    const { type, subject } = happening;
    if (happening.type === "effect") {
      const { target, method } = happening.effect;
      if (target === "api") this.lookAtNodes();
      else if (target === "host" && !/^(claimLock|writeJournal|writeHistory)$/.test(method)) this.lookAtHost(subject);
    } else if (HOST_EVENTS.has(type)) this.lookAtHost(subject);
    else if (type === "node-goes-stale" || type === "kubelet-reports") this.lookAtNodes();
    else if (type === "elect") this.track("leaderless", !this.truth.hasLeaders);
    this.lookAtHarms();
  }

  /** The fake performs a call between its two phases, with nothing else in between. */
  called(call: Interception): void {
    const isParting = call.method === "tidy" || (call.method === "writeJournal" && isEnd(call.args[1] as string[]));
    if (isParting && !this.lastLooks.has(call.session)) this.lastLooks.set(call.session, this.now());
    if (call.phase === "before") this.afterEffect = call.writes ? this.expect(call) : undefined;
    else if (call.writes && call.target !== "admin") {
      this.checkAuthority(call);
      this.afterEffect?.();
    }
  }

  /** As the operator turns back, or forward again. */
  turned(): void {
    for (const state of [this.succeeded, this.finished, this.returned]) state.clear();
  }

  shown(output: unknown): void {
    if (JSON.stringify(output)?.includes(SECRET)) this.fail("secret", "the sudo password was shown");
  }

  /** When the process began to tidy up. */
  lastLookOf(session: object): number {
    return this.lastLooks.get(session) ?? this.now();
  }

  wasKnownDead(name: string, time: number): boolean {
    return time - (this.since.get(`no kubelet ${name}`) ?? time) > (this.isCalm() ? BLIND_MS : LEASE_BLIND_MS);
  }

  uncordonedByOthers(name: string): void {
    this.meddled.set(name, this.now());
    this.mayRunAgain(name, "drain");
  }

  /** After a process that has ended by itself. */
  checkHooksClosed(): void {
    for (const name of this.isCalm() && this.hosts.size > 1 ? this.opened : []) {
      const node = this.truth.node(name);
      if (node && !annotated(node)) this.fail("hooks", `${name} is back in service, and its closing hooks never ran`);
    }
  }

  lookAtHost(name: string): void {
    const host = this.truth.host(name);
    this.hosts.set(name, host);
    for (const { job } of host.jobs.filter(({ state, code }) => state === "exited" && code === 0)) {
      if (job.kind === "kubeadm-upgrade") this.succeeded.add(`${name} ${minorOf(job.version)}`);
      else if (job.kind === "patch-os") this.succeeded.add(`patch-os ${name}`);
    }
    this.checkSkew(host);
    this.track(`no kubelet ${name}`, !host.kubelet);
    for (const { id, job, state, code } of host.jobs)
      if (job.kind === "shell" && state === "exited" && code === 0) this.finish(job.script, id);
    if (host.role !== "control-plane") return;
    this.track("leaderless", !this.truth.hasLeaders);
    this.track(`etcd ${name}`, !host.isEtcdUp);
    const [etcd, earlier] = [host.staticPods.etcd, this.versions.get(`${name} etcd`)];
    if (etcd?.version && earlier && minorOf(etcd.version) < minorOf(earlier))
      this.fail("way-back", `etcd on ${name} went from ${earlier} to ${etcd.version} over its data`);
    if (etcd?.version && etcd.ready) this.versions.set(`${name} etcd`, etcd.version);
    const upgrading = this.controlPlanes.filter((other) => this.hosts.get(other)?.isKubeadmRunning);
    if (upgrading.length > 1) this.fail("one-control-plane", `kubeadm runs on ${upgrading.join(" and ")}`);
  }

  lookAtNodes(): void {
    const nodes = this.truth.nodes();
    for (const node of nodes) this.track(`unready ${node.metadata.name}`, !isReady(node));
    for (const node of nodes) {
      const { name } = node.metadata;
      const found = this.scenario.world.hosts.find((host) => host.name === name);
      if (found?.cordoned && !node.spec.unschedulable) this.fail("left-as-found", `${name} lost someone else's cordon`);
      if (found?.taints?.some(({ key }) => !node.spec.taints?.some((taint) => taint.key === key)))
        this.fail("left-as-found", `${name} lost someone else's taint`);
      const isOurs = found?.cordoned || this.meddled.has(name) ? annotated(node) : node.spec.unschedulable === true;
      if (!isOurs && this.ours.delete(name)) this.givenBack(name, found?.cordoned === true);
    }
    for (const node of nodes) {
      const { name } = node.metadata;
      const wasCordoned = this.scenario.world.hosts.some((host) => host.name === name && host.cordoned);
      if (!this.ours.has(name) && (wasCordoned ? annotated(node) : node.spec.unschedulable)) this.takenOut(node);
    }
  }

  private givenBack(name: string, staysCordoned: boolean): void {
    const wasInService = this.meddled.delete(name);
    if (!this.restarted.delete(name) || staysCordoned || wasInService) return;
    this.returned.add(name);
    this.returns.set(name, (this.returns.get(name) ?? 0) + 1);
    if (this.truth.host(name).sickness) this.fail("sick-return", `${name} was uncordoned, and cannot start a pod`);
  }

  private mayRunAgain(name: string, around: "drain" | "uncordon"): void {
    for (const task of this.finished.keys()) if (task.includes(`_${around} ${name} `)) this.finished.delete(task);
  }

  private track(condition: string, holds: boolean): void {
    if (!holds) this.since.delete(condition);
    else if (!this.since.has(condition)) this.since.set(condition, this.now());
  }

  private isKnown(condition: string): boolean {
    return this.now() - (this.since.get(condition) ?? this.now()) > BLIND_MS;
  }

  private finish(task: string, id: string): void {
    if (this.finishedEver.has(`${task} ${id}`)) return;
    this.finishedEver.add(task).add(`${task} ${id}`);
    this.finished.set(task, id);
    const [, hook, name = ""] = task.split(" ");
    if (hook === "before_drain") {
      this.opened.add(name);
      this.mayRunAgain(name, "uncordon");
    } else if (hook === "after_uncordon") this.opened.delete(name);
  }

  private lookAtHarms(): void {
    const { harms } = this.truth;
    for (; this.harmsSeen < harms.length; this.harmsSeen++) {
      const { kind, subject } = harms[this.harmsSeen] as Truth["harms"][number];
      if (kind === "pod-deleted" && this.pods.actionFor(subject) === "delete") continue;
      if (kind !== "eviction-without-leader") this.fail(HARM_RULES[kind] as Rule, `${kind}: ${subject}`);
      else if (this.isKnown("leaderless")) this.fail("leaderless-eviction", `${subject} was evicted with no leader`);
    }
  }

  private checkSkew(host: HostTruth): void {
    const running = { kubelet: host.kubelet, "API server": host.staticPods["kube-apiserver"]?.version };
    for (const [part, version] of Object.entries(running)) {
      if (!version) continue;
      const before = this.versions.get(`${host.name} ${part}`);
      if (version === before) continue;
      this.versions.set(`${host.name} ${part}`, version);
      if (before && part === "kubelet") this.kubeletMoved(host, before, version);
      else if (before && minorOf(version) - minorOf(before) > 1)
        this.fail("skew", `${host.name}'s ${part} went from ${before} to ${version}`);
      else if (before && isNewer(before, version) && this.scenario.playbook === "rollback")
        this.serverWentBack(host, version);
      for (const { name } of this.scenario.world.hosts) {
        const kubelet = this.versions.get(`${part === "kubelet" ? host.name : name} kubelet`);
        const server = this.versions.get(`${part === "kubelet" ? name : host.name} API server`);
        if (kubelet && server && isNewer(kubelet, server))
          this.fail("skew", `a kubelet at ${kubelet} is newer than an API server at ${server} (${host.name}, ${name})`);
        if (kubelet && server && minorOf(server) - minorOf(kubelet) > 3)
          this.fail(
            "skew",
            `a kubelet at ${kubelet} is too old for an API server at ${server} (${host.name}, ${name})`,
          );
      }
    }
  }

  private serverWentBack({ name }: HostTruth, version: string): void {
    const proxy = this.truth.workloads().find(({ metadata }) => metadata.name === "kube-proxy");
    const clients = [
      ["kube-proxy", proxy?.spec.template.spec.containers[0]?.image?.split(":v")[1]],
      ...["kube-scheduler", "kube-controller-manager"].flatMap((client) =>
        this.controlPlanes.map((host) => [`${client} on ${host}`, this.truth.host(host).staticPods[client]?.version]),
      ),
    ];
    const [client] = clients.find(([, its]) => its && isNewer(its, version)) ?? [];
    if (client) this.fail("way-back", `${client} is newer than the API server on ${name}`);
  }

  private kubeletMoved({ name, role }: HostTruth, from: string, to: string): void {
    // A rollback goes forward only to the kubelet that it has kept.
    if (!isNewer(to, from) || this.scenario.playbook === "rollback") return;
    this.kubelets.set(name, new Set(this.kubelets.get(name)).add(to));
    if (this.hosts.size === 1 && minorOf(to) - minorOf(from) > 1)
      this.fail("skew", `${name}'s kubelet went from ${from} to ${to} under its pods`);
    // A control plane's migrations come with its API server, which skips no minor.
    for (let minor = minorOf(from) + 1; role === "worker" && minor <= minorOf(to); minor++)
      if (!this.succeeded.has(`${name} ${minor}`))
        this.fail("migrated", `${name} runs ${to}, and has had no kubeadm 1.${minor}`);
    const [undone] = this.guestWorkLeft(name);
    if (undone) this.fail("with", `${name} runs ${to} before its ${undone}`);
  }

  guestWorkLeft(name: string): string[] {
    const work = {
      containerd: this.truth.host(name).runtime === "containerd://2.1.4" ? [] : [`containerd ${name}`],
      "os-patch": [`patch-os ${name}`],
      firmware: [`firmware flash ${name}`, `reboot ${name}`, `firmware check ${name}`],
    };
    return (this.scenario.with ?? [])
      .flatMap((guest) => work[guest])
      .filter((it) => !this.succeeded.has(it) && !this.finishedEver.has(it));
  }

  private takenOut(node: NodeObject): void {
    const { name } = node.metadata;
    const { world, storage } = this.scenario;
    const others = world.hosts.filter((host) => host.name !== name && !host.dead);
    const out = others.filter((host) => this.ours.has(host.name));
    const unavailable = others.filter((host) => out.includes(host) || this.isKnown(`unready ${host.name}`));
    const beside = `${name} was taken out beside ${unavailable.map((host) => host.name).join(", ")}`;
    this.ours.add(name);
    this.returned.delete(name);
    const dead = [...this.returned].find((other) => this.wasKnownDead(other, this.now()));
    if (dead && this.isCalm()) this.fail("watched", `${name} was taken out after the kubelet of ${dead} had died`);
    if (isReady(node) && unavailable.length >= this.budget)
      this.fail("budget", `${beside}; the budget is ${this.budget}`);
    if (this.controlPlanes.includes(name) && out.some(({ role }) => role === "control-plane"))
      this.fail("one-control-plane", beside);
    if (storage.includes(name) && out.some((host) => storage.includes(host.name)))
      this.fail("window", `${beside}, though storage nodes go singly`);
    const zone = world.hosts.find((host) => host.name === name)?.zone;
    if (zone && out.some((host) => host.zone && host.zone !== zone)) this.fail("window", `${beside}, in another zone`);
  }

  private checkAuthority({ session, method, args, host }: Interception): void {
    if (this.readers.has(session)) this.fail("plan-writes", `a plan called ${method} on ${host}`);
    if (method === "claimLock") {
      const { epoch, token } = args[0] as { epoch: number; token: string };
      if (this.epochs.get(session) === epoch && this.rulingEpoch >= epoch) return;
      const votes = this.controlPlanes.filter((name) => this.truth.host(name).lock?.record.token === token);
      if (votes.length <= this.controlPlanes.length / 2) return;
      this.epochs.set(session, epoch);
      this.rulingEpoch = Math.max(this.rulingEpoch, epoch);
    } else if (method === "writeJournal") {
      const lines = args[1] as string[];
      if (lines.some((line) => line.includes(SECRET))) this.fail("secret", "the sudo password is in the journal");
      if (isEnd(lines)) for (const state of [this.finished, this.returned]) state.clear();
      // Giving a node back is recorded before its closing hooks run, and a kill may fall between the two.
      for (const [, name = ""] of lines.join().matchAll(/"given-back\/[^"]*\/([^"/]+)"/g))
        this.mayRunAgain(name, "drain");
    } else if (method === "writeHistory") {
      if (String(args[1]).includes(SECRET)) this.fail("secret", "the sudo password is in the history");
    } else if (method !== "releaseLock" && this.epochs.get(session) !== this.rulingEpoch)
      this.fail("one-run", `a run without the lock called ${method} on ${host}`);
  }

  /** Looks at how things stand before a write, and returns the judgement to pass if it happens. */
  private expect({ method, args, host: name, request }: Interception): (() => void) | undefined {
    if (request?.path.endsWith("/eviction")) return this.expectEviction(request.path);
    if (request?.method === "DELETE" && request.path.includes("/pods/")) return this.expectEviction(request.path);
    const host = this.hosts.get(name);
    if (!host) return undefined;
    if (
      method === "restoreManifest" &&
      (String(args[0]).includes("-2024-") ||
        (this.withoutScheduler.has(name) && String(args[0]).endsWith("scheduler.yaml")))
    )
      return () => this.fail("stale-backup", `${args[0]} was put back on ${name}`);
    if (method === "writeFile" && this.scenario.playbook === "rollback" && /manifests\/etcd\.yaml$/.test(`${args[0]}`))
      return () => this.disrupted(host, "a new etcd manifest", false, host.isEtcdUp);
    if (method === "restartKubelet") return () => this.disrupted(host, "a kubelet restart", true, true);
    if (method === "reboot" && args[0] === host.bootId) {
      return () => {
        if ((this.finished.get(`reboot ${name}`) ?? host.bootId) !== host.bootId)
          this.fail("task-once", `${name} was rebooted twice in one run`);
        this.finish(`reboot ${name}`, host.bootId);
        this.disrupted(host, "a reboot", true, true);
      };
    }
    if (method !== "startJob" || host.jobs.some(({ id }) => id === args[0])) return undefined;
    const job = args[1] as HostTruth["jobs"][number]["job"];
    if (job.kind === "kubeadm-upgrade") {
      return () => {
        if (this.succeeded.has(`${name} ${minorOf(job.version) + 1}`))
          this.fail("migrated", `kubeadm ${job.version} runs on ${name} after a later one`);
        this.disrupted(host, "kubeadm", false, true);
      };
    }
    if (PACKAGE_JOBS.has(job.kind)) return () => this.disrupted(host, `a job to ${job.kind}`, true, false);
    if (job.kind !== "shell") return undefined;
    return () => {
      if (this.finished.has(job.script)) this.fail("task-once", `"${job.script}" had finished, and was run again`);
      if (job.script.startsWith("firmware flash")) this.disrupted(host, "a flash", true, false);
      else if (job.script.startsWith("hook") && !this.scenario.hooked.includes(name))
        this.fail("hooks", `"${job.script}" ran on ${name}, which has no hooks`);
    };
  }

  private expectEviction(path: string): () => void {
    const [, , , , namespace, , name = ""] = path.split("/");
    const needed = this.scenario.consents.find((consent) =>
      `${namespace}/${name}`.startsWith(consent.split(":")[1] ?? ""),
    );
    const judge = this.pods.expectRemoval(namespace, name);
    return () => {
      judge();
      if (needed && !this.consents.includes(needed)) this.fail("consent", `${namespace}/${name} was evicted unasked`);
    };
  }

  private disrupted(host: HostTruth, what: string, needsDrain: boolean, risksEtcd: boolean): void {
    const { name } = host;
    if (needsDrain && risksEtcd) this.restarted.add(name);
    if (host.role === "worker") {
      const left = podsToDrain(this.truth, name).filter((pod) => this.pods.actionFor(pod) !== "skip");
      if (needsDrain && this.scenario.hooked.includes(name) && !this.opened.has(name))
        this.fail("hooks", `${what} on ${name}, whose opening hooks have not run since it was last in service`);
      // No pod can be moved off a node whose kubelet is down.
      const meddledAt = this.meddled.get(name);
      const isRevival = this.scenario.playbook === "rollback" && !host.kubelet;
      const isExcused = isRevival || (meddledAt !== undefined && (this.now() - meddledAt < 1000 || !host.kubelet));
      if (needsDrain && !isExcused && (left.length > 0 || !this.truth.node(name)?.spec.unschedulable))
        this.fail("undrained", `${what} on ${name}, which is not drained (${left.join(", ") || "no cordon"})`);
      return;
    }
    for (const other of this.controlPlanes.filter((it) => it !== name)) {
      if (this.hosts.get(other)?.isKubeadmRunning)
        this.fail("one-control-plane", `${what} on ${name} while kubeadm runs on ${other}`);
      // Restarting a kubelet that is down takes nothing away.
      if (risksEtcd && host.kubelet && this.isKnown(`etcd ${other}`))
        this.fail("etcd-spare", `${what} on ${name} while etcd on ${other} is down`);
    }
  }
}
