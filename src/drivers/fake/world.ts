import type { Backend } from "../../host/backend.js";
import type { ApiRequest, ApiResponse, Pod } from "../../kube/types.js";
import type { LinkFault } from "../../util/errors.js";
import { ApiServer } from "./api/server.js";
import { buildModel } from "./build/model.js";
import { setSickness } from "./cluster/nodes.js";
import { dispatch } from "./events.js";
import type { Effect, Hooks, Interception, Verdict } from "./line.js";
import { setFile } from "./machine/files.js";
import { restartKubelet, stopKubelet } from "./machine/kubelet.js";
import { BOOT_MS, powerOff } from "./machine/power.js";
import { destroyEtcdData } from "./machine/restore.js";
import type { Model } from "./model.js";
import { loadModel, type SavedWorld, saveModel } from "./saved-world.js";
import { FakeSession } from "./session.js";
import type { ShellRule, WorldSpec } from "./spec.js";
import type { KubeadmFault, Sickness, WorldEvent } from "./state.js";
import { Truth } from "./truth.js";

/** One of the world's own events, or a session's write. */
export type Happening = WorldEvent | { type: "effect"; subject: string; effect: Effect };

/** A simulated cluster with its hosts. It outlives the sessions that are opened on it. */
export class FakeWorld {
  readonly truth: Truth;
  /** Sees every call of every session, before and after its effect. */
  intercept: ((interception: Interception) => Verdict) | undefined;
  /** Every session opened so far, oldest first. */
  readonly sessions: FakeSession[] = [];
  private readonly api: ApiServer;
  private readonly observers = new Set<(happening: Happening) => void>();
  private readonly hooks: Hooks = {
    intercept: (interception) => this.intercept?.(interception),
    changed: (effect) => this.announce({ type: "effect", subject: effect.host, effect }),
    watches: new Set(),
  };

  constructor(private readonly model: Model) {
    this.api = new ApiServer(model);
    this.truth = new Truth(model);
    model.timeline.onEvent = (event): void => {
      if (dispatch(model, event)) this.announce(event);
    };
  }

  /** From the text that `save` gave. */
  static load(text: string): FakeWorld {
    return new FakeWorld(loadModel(JSON.parse(text) as SavedWorld));
  }

  save(): string {
    return JSON.stringify(saveModel(this.model));
  }

  get now(): number {
    return this.model.now;
  }

  /** Virtual seconds to a real second; undefined for instant time. */
  setSpeed(speed: number | undefined): void {
    this.model.timeline.speed = speed;
  }

  /** Lets that much virtual time pass. */
  advance(ms: number): Promise<void> {
    return new Promise((resolve) => this.model.timeline.addTimer(ms, resolve));
  }

  /** Calls back when time passes that point, without making it pass. For faults that strike later. */
  after(ms: number, callback: () => void): () => void {
    return this.model.timeline.addTimer(ms, callback, true);
  }

  open(): FakeSession {
    const session = new FakeSession(this.model, this.api, this.hooks);
    this.sessions.push(session);
    return session;
  }

  backend(): Backend {
    return { connections: ["fake"], open: async () => this.open() };
  }

  /** Calls back after everything that happens, until the returned function is called. The observer must not throw. */
  observe(observer: (happening: Happening) => void): () => void {
    this.observers.add(observer);
    return () => this.observers.delete(observer);
  }

  /** Calls back after each change to a pod, with the pod as it is or, if it is gone, as it was. */
  observePods(observer: (pod: Pod) => void): void {
    this.model.tables.pods.listeners.add(({ before, after }) => observer((after ?? before) as Pod));
  }

  /** Someone else's request. It takes no time, and works even while no API server does. */
  request(request: ApiRequest): ApiResponse {
    return this.api.handle(request);
  }

  /** Someone else's edit. Undefined content removes the file. */
  writeFile(host: string, path: string, content: string | undefined): void {
    setFile(this.model, this.model.machine(host), path, content);
  }

  /** The host loses power, and boots again after `downMs`. */
  crash(host: string, downMs = BOOT_MS): void {
    powerOff(this.model, this.model.machine(host), downMs);
  }

  /** The host never comes back. */
  die(host: string): void {
    this.crash(host, Infinity);
  }

  /** Cuts the admin host off from a host, which works on. It lasts `ms`, or until `mend`. */
  cut(host: string, ms?: number): void {
    const machine = this.model.machine(host);
    machine.isCut = true;
    this.model.wake(machine);
    if (ms !== undefined) this.model.later(ms, { type: "mend", subject: host });
  }

  mend(host: string): void {
    this.model.machine(host).isCut = false;
  }

  /** Makes every connection to the host fail in this way; undefined ends that. */
  refuse(host: string, fault: LinkFault | undefined): void {
    const machine = this.model.machine(host);
    machine.refuses = fault;
    this.model.wake(machine);
  }

  stopKubelet(host: string): void {
    stopKubelet(this.model, this.model.machine(host));
  }

  restartKubelet(host: string): void {
    restartKubelet(this.model, this.model.machine(host));
  }

  /** A kubelet of this version or minor exits as it starts; undefined ends that. */
  breakKubelet(host: string, version: string | undefined): void {
    this.model.machine(host).brokenKubelet = version;
  }

  /** The node falls sick now; undefined heals it. */
  sicken(host: string, sickness: Sickness | undefined): void {
    setSickness(this.model, this.model.machine(host), sickness);
  }

  /** The node comes back sick from its next reboot or kubelet restart. */
  sickenAtRestart(host: string, sickness: Sickness): void {
    this.model.machine(host).latentSickness = sickness;
  }

  isKubeletBroken(host: string): boolean {
    return this.model.machine(host).brokenKubelet !== undefined;
  }

  /** Takes back the faults that have yet to strike. */
  clearKubeadmFaults(host: string): void {
    this.model.machine(host).kubeadmFaults = [];
  }

  /** Strikes the host's next `kubeadm upgrade`. Several queue up. */
  failKubeadm(host: string, fault: KubeadmFault): void {
    this.model.machine(host).kubeadmFaults.push(fault);
  }

  /** Ends every watch and paged list with a 410, as a compaction does. */
  expireWatches(): void {
    this.model.store.forgetHistory();
    this.api.expireLists();
    for (const expire of this.hooks.watches) expire();
  }

  /** The host's member of stacked etcd loses its data, and is of no use until it is restored. */
  destroyEtcdData(host: string): void {
    destroyEtcdData(this.model, this.model.machine(host));
  }

  setEtcdAlarms(alarms: string[]): void {
    this.model.state.etcdAlarms = [...alarms];
  }

  /** Images whose names hold any of these cannot be found or pulled. */
  setMissingImages(parts: string[]): void {
    this.model.state.missingImages = [...parts];
  }

  /** Replaces the rules. The first that matches a script decides. */
  scriptShell(rules: ShellRule[]): void {
    this.model.state.shellRules = structuredClone(rules);
  }

  /** Answers requests whose URL holds `match`. Status 0 is no answer. Later rules win. */
  scriptHttp(match: string, status: number, body?: string): void {
    this.model.state.httpRules.push({ match, status, body });
  }

  writeAdminFile(path: string, content: string | Uint8Array): void {
    this.model.state.adminFiles[path] = Buffer.from(content).toString("base64");
  }

  private announce(happening: Happening): void {
    for (const observer of this.observers) observer(happening);
  }
}

/** The default is one control plane, `cp1`, and the workers `w1` and `w2`. */
export function createFakeWorld(spec: WorldSpec = {}): FakeWorld {
  const world = new FakeWorld(buildModel(spec));
  world.setSpeed(spec.speed);
  return world;
}
