import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { runCli } from "../../src/cli/program.js";
import { createFakeWorld, type HostSpec, type Interception, type WorldSpec } from "../../src/drivers/fake/index.js";
import type { Backend } from "../../src/host/backend.js";
import type { Host } from "../../src/host/types.js";

export const OLD = "1.32.3";
export const NEW = "1.33.4";
/** The exit code of a process that got `kill -9`. */
export const KILLED = 137;

export interface ScenarioSpec extends Omit<WorldSpec, "hosts"> {
  /** Names with spaces between them. Those that begin with `cp` are control planes. */
  hosts?: string;
  of?: Record<string, Partial<HostSpec>>;
  vars?: object;
  groups?: Record<string, { hosts: string; vars: object }>;
  /** The inventory's hosts, where they are not the world's. */
  listed?: string;
}

export interface CommandOptions {
  /** Gives the command a terminal, and answers its questions in turn. */
  answers?: string[];
  /** How long each answer takes by the command's clock. The world stands still while a person is asked. */
  answerMs?: number;
  onAsked?(): void;
  /** Sees each line of JSON as it is printed. */
  onEvent?(event, command: Command): void;
  /** Replaces methods of a host. */
  alter?(host: Host): Partial<Host> | undefined;
  backends?: Backend[];
}

/** One kuberoll process, with a home folder of its own. */
export class Command {
  stdout = "";
  stderr = "";
  code: number | undefined;
  readonly done: Promise<this>;
  private readonly listeners = new Set<(signal: string) => void>();
  private session;
  private exit: (code: number) => void = () => {};

  constructor(
    world,
    readonly home: string,
    args: string[],
    { answers, answerMs = 0, onAsked, onEvent, alter, backends }: CommandOptions,
  ) {
    const stdin = Object.assign(new PassThrough(), { isTTY: answers !== undefined });
    const sink = (take: (text: string) => void) =>
      new Writable({
        write(chunk, _encoding, done) {
          take(String(chunk));
          done();
        },
      });
    const stdout = sink((text) => {
      this.stdout += text;
      for (const line of onEvent ? text.split("\n").filter(Boolean) : []) onEvent?.(JSON.parse(line), this);
    });
    let askedMs = 0;
    const stderr = sink((text) => {
      this.stderr += text;
      if (!text.includes("[y/N]")) return;
      askedMs += answerMs;
      onAsked?.();
      setTimeout(() => stdin.write(`${answers?.shift() ?? ""}\n`), 20);
    });
    const open = async () => {
      const session = world.open();
      this.session = session;
      void session.killed.then(() => this.exit(KILLED));
      const host = (entry) => Object.assign(Object.create(session.host(entry)), alter?.(session.host(entry)));
      const late = Object.assign(Object.create(session.clock), { now: () => session.clock.now() + askedMs });
      return { host, clock: answerMs > 0 ? late : session.clock, admin: session.admin, close: () => session.close() };
    };
    this.done = new Promise((resolve, reject) => {
      this.exit = (code) => {
        this.code ??= code;
        this.session?.kill();
        resolve(this);
      };
      const onSignal = (listener) => {
        this.listeners.add(listener);
        return () => void this.listeners.delete(listener);
      };
      const terminal = { stdin, stdout, stderr, env: { HOME: home, COLUMNS: "110" }, onSignal, exit: this.exit };
      runCli(args, { ...terminal, backends: backends ?? [{ connections: ["fake"], open }] }).then(this.exit, reject);
    });
  }

  signal(name = "SIGINT") {
    if (this.listeners.size === 0) this.exit(KILLED);
    for (const listener of this.listeners) listener(name);
  }

  kill() {
    this.exit(KILLED);
  }

  /** Both streams, with wrapping undone. */
  get text() {
    return `${this.stdout} ${this.stderr}`.replace(/\s+/g, " ");
  }

  get json() {
    return JSON.parse(this.stdout);
  }

  get events() {
    return this.stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  get summary() {
    return this.events.find(({ type }) => type === "run-finished")?.summary;
  }

  /** A plan's findings of one severity, as `id subject`. */
  findings(severity = "blocker") {
    const [first] = this.events;
    const { findings } = this.events.findLast(({ plan }) => plan)?.plan ?? first;
    return findings.filter((it) => it.severity === severity).map(({ id, subject }) => `${id} ${subject}`);
  }

  waits(host?: string) {
    return this.events.filter((it) => it.type === "waiting" && it.host === host).map(({ reason }) => reason);
  }

  /** Shows what was printed if the code is another. */
  exits(code: number) {
    expect(this.code, `${this.stderr.slice(-1200) || this.stdout.slice(-1200)}`).toBe(code);
    return this;
  }
}

export function isStep(event, host: string, step: string, type = "step-started") {
  return event.type === type && event.host === host && event.step === step;
}

/** Does something once, as a host's step starts. */
export function atStep(host: string, step: string, act: (command: Command) => void, type?: string): CommandOptions {
  let isDone = false;
  return {
    onEvent(event, command) {
      if (isDone || !isStep(event, host, step, type)) return;
      isDone = true;
      act(command);
    },
  };
}

export function cordonedIn(truth) {
  return truth.nodes().flatMap(({ spec, metadata }) => (spec.unschedulable ? [metadata.name] : []));
}

/** Whatever kuberoll has left on Nodes. */
export function marksIn(truth) {
  return truth
    .nodes()
    .flatMap(({ metadata, spec }) =>
      [...Object.keys(metadata.annotations ?? {}), ...(spec.taints ?? []).map(({ key }) => key)]
        .filter((key) => /kuberoll|autoscaler/.test(key))
        .map((key) => `${metadata.name} ${key}`),
    );
}

export function expectUpgraded(truth, version = NEW, { stillCordoned = [] as string[] } = {}) {
  for (const host of truth.hosts().filter(({ role }) => role !== "none")) {
    expect([host.name, host.kubelet, host.installed]).toEqual([
      host.name,
      version,
      { kubeadm: version, kubelet: version, kubectl: version },
    ]);
    if (host.role !== "control-plane") continue;
    for (const name of ["kube-apiserver", "kube-controller-manager", "kube-scheduler"])
      expect(host.staticPods[name]).toMatchObject({ version, ready: true });
  }
  const proxy = truth.workloads().find(({ metadata }) => metadata.name === "kube-proxy");
  expect(proxy?.spec.template.spec.containers[0].image).toContain(version);
  expect([truth.configuredVersion, cordonedIn(truth), marksIn(truth), truth.harms]).toEqual([
    version,
    stillCordoned,
    [],
    [],
  ]);
}

/** A fake cluster, its inventory, and the command line to run on them. */
export function scenario({
  hosts = "cp1 w1 w2",
  of = {},
  vars,
  groups = {},
  listed = hosts,
  ...spec
}: ScenarioSpec = {}) {
  const directory = mkdtempSync(join(tmpdir(), "kuberoll-scenario-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  const world = createFakeWorld({
    version: OLD,
    ...spec,
    hosts: hosts
      .split(" ")
      .map((name) => ({ name, role: name.startsWith("cp") ? "control-plane" : "worker", ...of[name] })),
  });
  const { truth } = world;
  const write = (name: string, content: unknown) => {
    writeFileSync(join(directory, name), typeof content === "string" ? content : stringify(content));
    return join(directory, name);
  };
  const group = (names: string, own) => ({
    hosts: Object.fromEntries(names.split(" ").map((name) => [name, null])),
    vars: own,
  });
  const children = Object.fromEntries(Object.entries(groups).map(([name, it]) => [name, group(it.hosts, it.vars)]));
  const inventory = write("hosts.yml", {
    all: { ...group(listed, { ansible_connection: "fake", ...vars }), children },
  });

  const calls: Interception[] = [];
  const traps = new Set<typeof world.intercept>();
  world.intercept = (call) => {
    if (call.phase === "before") calls.push(call);
    return [...traps].map((trap) => trap?.(call)).find(Boolean);
  };
  let mostCordoned = 0;
  const cordoned = () => cordonedIn(truth);
  world.observe(({ type }) => {
    if (type === "effect") mostCordoned = Math.max(mostCordoned, cordoned().length);
  });

  const start = (line: string, options: CommandOptions = {}) =>
    new Command(world, mkdtempSync(join(directory, "home-")), [...line.split(" "), "-i", inventory], options);
  const run = (line: string, options?: CommandOptions) => start(line, options).done;
  const to = (flags: string) => `${flags.includes("--to") ? "" : `--to ${NEW}`} ${flags}`.trim();
  const kubelets = () => Object.fromEntries(truth.hosts().map(({ name, kubelet }) => [name, kubelet]));
  return {
    world,
    truth,
    directory,
    write,
    calls,
    start,
    run,
    kubelets,
    cordoned,
    marks: () => marksIn(truth),
    upgrade: (flags = "", options?: CommandOptions) => run(`upgrade --yes --json ${to(flags)}`, options),
    plan: (flags = "", options?: CommandOptions) => run(`plan --json ${to(flags)}`, options),
    writes: () => calls.filter(({ writes }) => writes).map(({ host, method }) => `${host} ${method}`),
    mostCordoned: () => mostCordoned,
    intercept(trap: typeof world.intercept) {
      traps.add(trap);
      return () => traps.delete(trap);
    },
    /** Acts once, as soon as something holds in the world. */
    when(holds: () => unknown, act: () => void) {
      const stop = world.observe(() => {
        if (!holds()) return;
        stop();
        act();
      });
    },
    patch: (path: string, body: object) => world.request({ method: "PATCH", path, body }),
    expectUpgraded: (version?: string, options?: object) => expectUpgraded(truth, version, options),
  };
}
