import { inventoryFromText } from "../../src/ansible/inventory/load.js";
import type { Inventory } from "../../src/ansible/inventory/types.js";
import { execute, surveyWhenFree } from "../../src/app/execute.js";
import { loadPlaybook } from "../../src/app/load-playbook.js";
import { planRun } from "../../src/app/plan.js";
import { openSite } from "../../src/app/site.js";
import { createFakeWorld, type FakeSession, type FakeWorld } from "../../src/drivers/fake/index.js";
import type { Site } from "../../src/host/backend.js";
import { parsePlaybook } from "../../src/plan/playbook/parse.js";
import { abortRun, hasAnythingToAbort } from "../../src/run/abort.js";
import type { RunRequest } from "../../src/run/context.js";
import type { RunIo } from "../../src/run/events.js";
import { KuberollError } from "../../src/util/errors.js";
import { Checker, type Violation } from "./checker.js";
import { STUCK } from "./drain-scenario.js";
import { type Fault, Injector, makeFaults } from "./faults.js";
import { hasEnded } from "./ground.js";
import { Meddler } from "./meddler.js";
import { Outcome } from "./outcome.js";
import { Random } from "./random.js";
import { FIRMWARE, inventoryText, makeScenario, type Scenario, SECRET } from "./scenario.js";

const PLAYBOOKS = {
  upgrade: loadPlaybook("upgrade"),
  rollback: loadPlaybook("rollback"),
  reboot: loadPlaybook("reboot"),
  containerd: loadPlaybook("containerd"),
  "os-patch": loadPlaybook("os-patch"),
  firmware: parsePlaybook(FIRMWARE, { name: "firmware", directory: "." }),
};
const MOST_FAULTY_TRIES = 4;
const HANG_MS = 4 * 3_600_000;
/** From a host's boot until its pods are back, with room to spare. */
const RECOVERY_MS = 90_000;
const LOCK_EXPIRY_MS = 30_000;

export interface Result {
  violation?: Violation;
  struck: Fault["kind"][];
  commands: number;
  /** How many calls, and how many writes other than the lock's, were made while faults could strike. */
  calls: number;
  writes: number;
}

interface Ending {
  /** Undefined when the process was killed. */
  code?: number;
  why?: string;
}

export interface Options {
  /** Receives everything that happens. */
  log?: (line: string) => void;
  /** The operator only ever runs the same command again. */
  onlyReruns?: boolean;
}

/** An operator who runs commands against a world, through faults, until the job is done. */
export class Simulation {
  private readonly world: FakeWorld;
  private readonly inventory: Inventory;
  private readonly checker: Checker;
  private readonly outcome: Outcome;
  private readonly meddler: Meddler;
  private readonly injector: Injector;
  private readonly alive = new Map<FakeSession, AbortController>();
  private readonly rivals: Promise<unknown>[] = [];
  private readonly bootedAt = new Map<string, number>();
  private readonly startedAt: number;
  private limit: string[] | undefined;
  private hasAborted = false;
  private hasLeftSickNode = false;
  /** The operator asks for it only after being told of an edit. */
  private keepsEdits = false;
  /** Of the process that ended last, when two ran at once. */
  private lastEnding: Ending = {};

  constructor(
    private readonly scenario: Scenario,
    faults: readonly Fault[],
    private readonly random: Random,
    private readonly options: Options = {},
  ) {
    const world = createFakeWorld({
      ...scenario.world,
      containerdReleases: ["2.1.4"],
      shell: [{ match: "hook", seconds: 2, stdout: `${SECRET}\n` }],
    });
    this.world = world;
    this.startedAt = world.now;
    this.inventory = inventoryFromText(inventoryText(scenario));
    this.checker = new Checker(
      world.truth,
      () => world.now,
      scenario,
      () => this.injector.isCalm,
    );
    this.outcome = new Outcome(world.truth, scenario, this.checker);
    this.meddler = new Meddler(world, scenario, this.checker, random, (line) => this.log(line));
    this.injector = new Injector(faults, {
      meddler: this.meddler,
      world,
      scenario,
      random,
      log: (line) => this.log(line),
      pressCtrlC: (session) => this.alive.get(session)?.abort(),
      startSecondRun: () => this.alive.size === 1 && this.rivals.push(this.runCommand()),
      crash: (host, downMs) => {
        world.crash(host, downMs);
        this.bootedAt.set(host, world.now + downMs);
        this.checker.lookAtHost(host);
      },
    });
    world.observe((happening) => {
      this.checker.happened(happening);
      if (!options.log || happening.type === "renew-leases" || happening.type === "job-step") return;
      if (happening.type !== "effect") this.log(`    ${happening.type} ${happening.subject}`);
      else if (!/claimLock|writeJournal/.test(happening.effect.method))
        this.log(
          `  ${happening.subject} ${happening.effect.method} ${JSON.stringify(happening.effect.args).slice(0, 200)}`,
        );
    });
    world.observePods((pod) => this.checker.pods.changed(pod));
    world.intercept = (call) => {
      this.checker.called(call);
      if (world.now - this.startedAt > HANG_MS) this.checker.fail("convergence", "a command never ends");
      return this.checker.violation ? "kill" : this.injector.intercept(call);
    };
  }

  async run(): Promise<Result> {
    const { windows, rollback } = this.scenario;
    if (rollback) await this.upgradeAndRollBack();
    for (const [at, limit] of rollback ? [] : windows.entries()) {
      this.limit = limit;
      if (!this.checker.violation) await this.finishWindow(at === windows.length - 1);
    }
    if (!this.checker.violation && this.scenario.to) await this.expectEmptyPlan();
    const { struck, counts } = this.injector;
    return {
      violation: this.checker.violation,
      struck,
      commands: this.world.sessions.length,
      calls: counts.before.get("call") ?? 0,
      writes: counts.before.get("write") ?? 0,
    };
  }

  private get hasHistory(): boolean {
    return this.world.truth.hosts().every(({ role, history }) => role !== "control-plane" || history.length > 0);
  }

  private get selected(): string[] {
    return this.limit ?? this.scenario.world.hosts.map(({ name }) => name);
  }

  /** Each has faults of its own. In one seed of three an upgrade without any follows. */
  private async upgradeAndRollBack(): Promise<void> {
    const { scenario, checker, injector, random } = this;
    const { to } = scenario;
    if (scenario.rollback === "finished") await this.finishWindow(true);
    else {
      await this.runCommand();
      while (this.rivals.length > 0) await this.rivals.pop();
      // The rollback gives the upgrade up.
      this.hasAborted = this.lastEnding.code !== 0;
      checker.consents = scenario.consents;
      await this.betweenRuns(false);
    }
    if (checker.violation) return;
    Object.assign(scenario, { playbook: "rollback", to: scenario.world.version });
    checker.turned();
    injector.goOnWith(makeFaults(random, scenario));
    await this.finishWindow(true);
    if (checker.violation || !random.chance(0.33)) return;
    await this.expectEmptyPlan();
    Object.assign(scenario, { playbook: "upgrade", to });
    checker.turned();
    await this.finishWindow(true);
  }

  private async finishWindow(isLast: boolean): Promise<void> {
    const { checker, injector, world } = this;
    let ending: Ending = {};
    for (let tries = 1; tries <= MOST_FAULTY_TRIES && ending.code !== 0 && !checker.violation; tries++) {
      if (tries > 1) await this.betweenRuns(true);
      await this.runCommand();
      while (this.rivals.length > 0) await this.rivals.pop();
      ending = this.lastEnding;
      checker.consents = this.scenario.consents;
      this.keepsEdits = checker.edited.size > 0;
      // Whether a run converges is best seen straight after one that failed.
      if (ending.code !== 0 && !injector.hasMore) break;
    }
    if (checker.violation) return;
    if (isLast || ending.code !== 0) injector.stop();
    await this.mend();
    this.keepsEdits = checker.edited.size > 0;
    if (ending.code === 0) await world.advance(LOCK_EXPIRY_MS);
    else {
      if (this.random.chance(0.5)) await this.betweenRuns(false);
      // As abort says to, once the node that it had to leave cordoned is mended.
      if (this.hasLeftSickNode) await this.abort().then(() => world.advance(RECOVERY_MS));
      ending = await this.runPastStuckPods();
    }
    if (ending.code !== 0)
      checker.fail("convergence", `with no more faults, a rerun gave ${ending.code}: ${ending.why}`);
    this.outcome.checkNothingLeft();
    this.outcome.checkEdits();
    if (this.world.sessions.length === 1) this.outcome.checkDrains();
    if (!this.hasAborted) this.outcome.checkHooks(this.selected);
  }

  /** The operator lets a long Job end, sees the run do all else, and only then frees the stuck pods. */
  private async runPastStuckPods(): Promise<Ending> {
    const { world } = this;
    const { truth } = world;
    while (truth.pods().some((pod) => pod.metadata.name.startsWith("long-") && !hasEnded(pod))) {
      if (world.now - this.startedAt > HANG_MS) break;
      await world.advance(60_000);
    }
    const before = truth.hosts();
    const ending = await this.runCommand();
    const budgets = truth.budgets().filter(({ metadata, spec }) => metadata.namespace === STUCK && spec.minAvailable);
    if (ending.code !== 1 || budgets.length === 0) return ending;
    this.outcome.checkPutOff(this.selected, before);
    for (const { metadata } of budgets) {
      const path = `/apis/policy/v1/namespaces/${STUCK}/poddisruptionbudgets/${metadata.name}`;
      world.request({ method: "PATCH", path, body: { spec: { minAvailable: 0 } } });
    }
    await world.advance(5000);
    return this.runCommand();
  }

  private async betweenRuns(mayMeddle: boolean): Promise<void> {
    const { random, world } = this;
    if (this.options.onlyReruns) return;
    await world.advance(random.pick([0, 0, 5000, 40_000, 120_000]));
    if (random.chance(0.12)) this.meddler.uncordon("OPERATOR");
    if (mayMeddle && random.chance(0.2)) this.meddler.editKubeletConfig();
    if (mayMeddle && random.chance(0.15)) this.meddler.removeScheduler();
    if (!random.chance(0.1)) return;
    await this.abort();
    // A new run rightly refuses a cluster whose nodes or pods are still on their way back.
    await world.advance(RECOVERY_MS);
  }

  /** Ends the faults, and waits for hosts that have crashed. Nothing that a run did is mended. */
  private async mend(): Promise<void> {
    const { world } = this;
    for (const { name, kubelet, power } of world.truth.hosts()) {
      world.clearKubeadmFaults(name);
      if (!world.isKubeletBroken(name)) continue;
      world.breakKubelet(name, undefined);
      if (kubelet || power !== "on") continue;
      // systemd keeps trying a kubelet that exits.
      world.restartKubelet(name);
      this.bootedAt.set(name, world.now);
      this.checker.lookAtHost(name);
    }
    for (const name of this.meddler.mend()) this.bootedAt.set(name, Math.max(world.now, this.bootedAt.get(name) ?? 0));
    const recovered = [...this.bootedAt.values()].map((time) => time + RECOVERY_MS);
    await world.advance(Math.max(this.injector.quietAt, ...recovered) - world.now);
    // With its only control plane off, a cluster cannot be told from a wrong inventory, so its reboot is waited out.
    const reboots = this.scenario.playbook === "reboot" || this.scenario.with?.length;
    if (!reboots || this.scenario.world.hosts[1]?.role === "control-plane") return;
    await world.advance(3000);
    while (world.truth.host("cp1").power === "off") await world.advance(5000);
  }

  private abort(): Promise<Ending> {
    this.hasAborted = true;
    return this.inProcess("abort", async (site, io) => {
      const survey = await surveyWhenFree(site, undefined, io);
      const result = hasAnythingToAbort(survey) ? await abortRun(site, survey, io) : undefined;
      this.checker.shown(result);
      this.hasLeftSickNode = Boolean(result?.stillCordoned?.length);
      return { code: 0 };
    });
  }

  private request(): RunRequest {
    const { playbook, to, maxUnavailable, storageLimit, scaleUp, world } = this.scenario;
    const dead = world.hosts.filter((host) => host.dead).map(({ name }) => name);
    return {
      playbook: PLAYBOOKS[playbook],
      with: this.scenario.with?.map((name) => PLAYBOOKS[name]),
      // The cluster remembers where it came from, once the upgrade has begun.
      to: playbook === "rollback" && this.hasHistory ? undefined : to,
      limit: this.limit?.join(","),
      accept: [
        ...(playbook === "rollback" ? ["minor-downgrade"] : []),
        ...this.checker.consents,
        ...world.workloads.flatMap(({ name }) => (name.startsWith(`${STUCK}/`) ? `budget-never-met:${name}` : [])),
        ...dead.flatMap((name) => [`dead-worker:${name}`, `host-unreachable:${name}`]),
      ],
      flags: { maxUnavailable: storageLimit === "own" ? undefined : maxUnavailable, scaleUp },
      edits: { keepEdits: this.keepsEdits },
      backupDir: "/backups",
    };
  }

  private runCommand(): Promise<Ending> {
    return this.inProcess(`${this.scenario.playbook} ${this.limit ?? ""}`, async (site, io, session) => {
      const summary = await execute(site, this.request(), io);
      this.checker.shown(summary);
      const code = summary?.exitCode ?? 0;
      const crashed = [...this.bootedAt].filter(([, time]) => this.world.now < time + RECOVERY_MS);
      const broken = this.selected.filter((name) => this.bootedAt.has(name) && this.world.isKubeletBroken(name));
      const excused = new Set([...crashed.map(([name]) => name), ...broken]);
      if (code === 0)
        this.outcome.checkSuccess(this.selected, excused, this.checker.lastLookOf(session), this.hasAborted);
      if (summary && !this.hasAborted) this.checker.checkHooksClosed();
      return { code, why: [summary?.failure?.message, ...(summary?.failure?.details ?? [])].join(" | ") };
    });
  }

  private async expectEmptyPlan(): Promise<void> {
    this.limit = undefined;
    await this.inProcess("plan", async (site, _, session) => {
      this.checker.readers.add(session);
      const { plan } = await planRun(site, { ...this.request(), with: [] });
      this.checker.shown(plan);
      const [step] = plan.steps;
      if (step) this.checker.fail("convergence", `a further plan has steps, such as ${step.step} on ${step.host}`);
      return { code: 0 };
    });
  }

  /** Each process has a session of its own, and knows nothing of the earlier ones. */
  private async inProcess(
    title: string,
    work: (site: Site, io: RunIo, session: FakeSession) => Promise<Ending>,
  ): Promise<Ending> {
    const session = this.world.open();
    const name = `process ${this.world.sessions.length}`;
    const stop = new AbortController();
    this.alive.set(session, stop);
    this.log(`START ${name}: ${title}`);
    const emit: RunIo["emit"] = (event) => {
      if (event.type === "output" || event.type === "notice") this.checker.shown(event);
      if (this.options.log && event.type !== "output") this.log(`${name}: ${JSON.stringify(event).slice(35, 260)}`);
    };
    const site = await openSite(this.inventory, { backends: [{ connections: ["fake"], open: async () => session }] });
    const ended = work(site, { emit, stop: stop.signal }, session).catch((error: unknown): Ending => {
      if (error instanceof KuberollError)
        return { code: error.exitCode, why: [error.message, ...error.details].join(" | ") };
      this.checker.fail("crash", error instanceof Error ? (error.stack ?? error.message) : String(error));
      return { code: 1 };
    });
    const ending = await Promise.race([ended, session.killed.then((): Ending => ({}))]);
    await site.close();
    this.alive.delete(session);
    this.lastEnding = ending;
    this.log(`END ${name}: ${ending.code ?? "killed"} ${ending.why ?? ""}`);
    return ending;
  }

  private log(line: string): void {
    this.options.log?.(`${((this.world.now - this.startedAt) / 1000).toFixed(2).padStart(8)} ${line}`);
  }
}

export function simulateSeed(seed: number, log?: Options["log"]): Promise<Result> {
  const random = new Random(seed);
  const scenario = makeScenario(random);
  const faults = makeFaults(random, scenario);
  log?.(JSON.stringify(scenario));
  for (const fault of faults) log?.(JSON.stringify(fault));
  return new Simulation(scenario, faults, random, { log }).run();
}

export function describeFailure(seed: number, { rule, message }: Violation): string {
  return `seed ${seed} breaks "${rule}": ${message}\n  Replay it: npm run simulate -- --seed ${seed}`;
}
