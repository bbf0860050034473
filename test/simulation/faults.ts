import type { FakeSession, FakeWorld, Interception, KubeadmFault, Verdict } from "../../src/drivers/fake/index.js";
import type { Meddler } from "./meddler.js";
import type { Random } from "./random.js";
import type { Scenario } from "./scenario.js";

const KINDS = [
  ["kill", 8],
  ["drop", 2],
  ["flaky", 2],
  ["cut", 4],
  ["crash", 6],
  ["api-errors", 2],
  ["expire-watches", 1],
  ["kubeadm", 2],
  ["broken-kubelet", 2],
  ["ctrl-c", 3],
  ["second-run", 1],
  ["freeze", 2],
  ["sick", 4],
  ["kubelet-dies", 4],
  ["uncordon", 4],
  ["read-fails", 2],
] as const;

const READS = ["readFile", "readFolder", "renderManifests", "etcdHealth", "serviceState", "facts"];

/** `call` is any call, `write` any that changes something, and the others are the moments that matter most. */
type Moment =
  | "call"
  | "write"
  | "writeFile"
  | "readJournal"
  | "kubeadm-upgrade"
  | "install"
  | "eviction"
  | "restartKubelet"
  | "reboot"
  | "shell";

export interface Fault {
  kind: (typeof KINDS)[number][0];
  /** It strikes at the `nth` such moment, counted over all the commands of a seed, or `delayMs` later. */
  moment: Moment;
  nth: number;
  phase: "before" | "after";
  delayMs: number;
  /** The default is the host that the call goes to. */
  host?: string;
  lastsMs: number;
}

export function makeFaults(random: Random, { world: { hosts }, playbook, hooked }: Scenario): Fault[] {
  const size = hosts.length;
  const disruptions = {
    upgrade: [
      ["kubeadm-upgrade", size],
      ["install", size + 1],
      ["restartKubelet", size],
    ],
    rollback: [
      ["writeFile", 8 * hosts.filter(({ role }) => role === "control-plane").length],
      ["install", size + 1],
      ["restartKubelet", size],
    ],
    reboot: [["reboot", size]],
  }[playbook] as [Moment, number][];
  const moments: [Moment, number][] = [
    ["call", 300 * size],
    ["write", 35 * size],
    ["write", 20 * size],
    ["eviction", size],
    ["readJournal", 2 + size],
    ...disruptions,
    ...(hooked.length > 0 ? [["shell", 6 * hooked.length] as [Moment, number]] : []),
  ];
  return Array.from({ length: random.between(1, 5) }, () => {
    const kind = random.weighted(KINDS);
    const [moment, expected] = random.pick(moments);
    const isTimed = kind !== "drop" && random.chance(0.5);
    return {
      kind,
      moment,
      nth: random.between(1, expected),
      phase: random.pick(["before", "after"] as const),
      delayMs: isTimed
        ? random.between(1, moment === "kubeadm-upgrade" ? 90_000 : moment === "writeFile" ? 20_000 : 5000)
        : 0,
      host: random.chance(0.35) ? random.pick(hosts).name : undefined,
      lastsMs: random.weighted([
        [random.between(1000, 20_000), 10],
        [random.between(35_000, 100_000), 20],
        [700_000, 1],
      ]),
    };
  });
}

function momentsOf({ method, args, writes, request }: Interception): Moment[] {
  if (method === "readJournal") return ["call", method];
  if (!writes || method === "claimLock") return ["call"];
  const name = method === "startJob" ? (args[1] as { kind: string }).kind : method;
  return ["call", "write", (request?.path.endsWith("/eviction") ? "eviction" : name) as Moment];
}

export interface Surroundings {
  world: FakeWorld;
  scenario: Scenario;
  random: Random;
  meddler: Meddler;
  log(line: string): void;
  pressCtrlC(session: FakeSession): void;
  startSecondRun(): void;
  crash(host: string, downMs: number): void;
}

/** Lets each fault strike once, at its moment. */
export class Injector {
  readonly struck: Fault["kind"][] = [];
  readonly counts = { before: new Map<Moment, number>(), after: new Map<Moment, number>() };
  /** When the last fault that is under way ends by itself. */
  quietAt = 0;
  private isOn = true;
  private struckBefore = 0;
  private flakyUntil = 0;
  private apiErrorsUntil = 0;
  private failingRead = { method: "", until: 0 };

  constructor(
    private faults: readonly Fault[],
    private readonly around: Surroundings,
  ) {}

  get hasMore(): boolean {
    return this.isOn && this.struck.length - this.struckBefore < this.faults.length;
  }

  /** Whether every call so far has gone through, and no process has been killed or put to sleep. */
  get isCalm(): boolean {
    return this.struck.every((kind) =>
      ["sick", "kubelet-dies", "uncordon", "ctrl-c", "kubeadm", "broken-kubelet"].includes(kind),
    );
  }

  stop(): void {
    this.isOn = false;
  }

  /** Their moments are counted from now. */
  goOnWith(faults: readonly Fault[]): void {
    [this.faults, this.isOn, this.struckBefore] = [faults, true, this.struck.length];
    for (const counts of Object.values(this.counts)) counts.clear();
  }

  intercept(call: Interception): Verdict {
    if (!this.isOn) return undefined;
    const { world, random } = this.around;
    const counts = this.counts[call.phase];
    let verdict: Verdict;
    for (const moment of momentsOf(call)) {
      const nth = (counts.get(moment) ?? 0) + 1;
      counts.set(moment, nth);
      for (const fault of this.faults) {
        if (fault.nth !== nth || fault.moment !== moment || fault.phase !== call.phase) continue;
        if (fault.delayMs > 0) world.after(fault.delayMs, () => this.isOn && this.strike(fault, call));
        else verdict = this.strike(fault, call) ?? verdict;
      }
    }
    this.around.meddler.called(call);
    if (world.now < this.failingRead.until && call.method === this.failingRead.method) return "drop";
    if (world.now < this.flakyUntil && random.chance(0.1)) return verdict ?? "drop";
    if (world.now < this.apiErrorsUntil && call.target === "api" && random.chance(0.4))
      return verdict ?? { status: random.pick([429, 500, 503, 504]) };
    return verdict;
  }

  private strike({ kind, host: named, lastsMs }: Fault, call: Interception): Verdict {
    const { world, random, scenario, meddler, log } = this.around;
    const host = named ?? (call.target === "admin" ? "cp1" : call.host);
    const end = world.now + lastsMs;
    this.struck.push(kind);
    log(`FAULT ${kind} (${host}, ${lastsMs} ms), ${call.phase} ${call.method}`);
    if (["flaky", "api-errors", "cut", "crash", "read-fails"].includes(kind))
      this.quietAt = Math.max(this.quietAt, end);
    if (kind === "drop") return "drop";
    if (kind === "kill") call.session.kill();
    else if (kind === "flaky") this.flakyUntil = end;
    else if (kind === "api-errors") this.apiErrorsUntil = end;
    else if (kind === "cut") world.cut(host, lastsMs);
    else if (kind === "crash") this.around.crash(host, lastsMs);
    else if (kind === "expire-watches") world.expireWatches();
    else if (kind === "broken-kubelet") this.breakNextKubelet(host, scenario.to);
    else if (kind === "sick") meddler.doom(host);
    else if (kind === "kubelet-dies") meddler.stopKubelet(host);
    else if (kind === "uncordon") meddler.uncordon("A CONTROLLER");
    else if (kind === "read-fails") this.failingRead = { method: random.pick(READS), until: end };
    else if (kind === "ctrl-c") this.around.pressCtrlC(call.session);
    else if (kind === "second-run") this.around.startSecondRun();
    else if (kind === "kubeadm") {
      const faults: KubeadmFault[] = ["exit-0-without-upgrading", "exit-1-after-upgrading", "exit-1-in-preflight"];
      world.failKubeadm(host, random.pick(faults));
    } else {
      call.session.freeze(lastsMs);
      if (random.chance(0.8)) this.around.startSecondRun();
    }
    return undefined;
  }

  private breakNextKubelet(host: string, version: string | undefined): void {
    const { world } = this.around;
    if (world.truth.host(host).kubelet !== version) world.breakKubelet(host, version);
  }
}
