import { PACKAGE_NAMES, type PackageName } from "../../../host/facts.js";
import type { Job } from "../../../host/types.js";
import { documentIn } from "../../../kube/yaml.js";
import { SECOND } from "../../../util/duration.js";
import { isNewer, seriesOf } from "../../../util/version.js";
import type { Model } from "../model.js";
import { RELEASES } from "../releases.js";
import type { JobRecord, Machine, WorldEvent } from "../state.js";
import { containerdSteps } from "./containerd.js";
import { KUBELET_DROP_IN, setFile } from "./files.js";
import { kubeadmSteps, renewCertificates } from "./kubeadm.js";
import { preflightSteps } from "./kubeadm-preflight.js";
import { COMPONENTS } from "./manifests.js";
import { JobFailure, type Run, type Step, say } from "./program.js";
import { kubeadmRefusal } from "./programs.js";
import { beginShell } from "./shell.js";
import { PACKAGED_DROP_IN } from "./units.js";

export function releasesOf(model: Model): string[] {
  return [...new Set([...RELEASES, ...model.state.releases])];
}

export function isKubeadmRunning({ jobs }: Machine): boolean {
  return Object.values(jobs).some(({ job, state }) => job.kind.startsWith("kubeadm-") && state === "running");
}

export function startJob(model: Model, machine: Machine, id: string, job: Job): void {
  if (Object.hasOwn(machine.jobs, id)) return;
  if (job.kind.startsWith("kubeadm-") && isKubeadmRunning(machine)) model.recordHarm("kubeadm-twice", machine.name);
  const serial = model.uniqueId();
  const progress = { step: 0, stepSince: model.now, notes: {} };
  machine.jobs[id] = { job: structuredClone(job), serial, state: "running", stdout: "", stderr: "", ...progress };
  model.later(0, { type: "job-step", subject: machine.name, token: serial });
}

export function stepJob(model: Model, event: WorldEvent): void {
  const machine = model.machine(event.subject);
  const record = Object.values(machine.jobs).find(({ serial }) => serial === event.token);
  if (record?.state !== "running") return;
  const run = { model, machine, record };
  const steps = stepsOf(record.job);
  try {
    let outcome: ReturnType<Step>;
    do {
      outcome = steps[record.step]?.(run) ?? "done";
      if (typeof outcome === "number") Object.assign(record, { step: record.step + 1, stepSince: model.now + outcome });
    } while (outcome === 0);
    if (outcome === "done") exit(run, 0);
    else model.later(outcome === "again" ? SECOND : outcome, event);
  } catch (error) {
    if (!(error instanceof JobFailure)) throw error;
    if (error.message) record.stderr += `${error.message}\n`;
    exit(run, error.code);
  }
}

function exit({ model, machine, record }: Run, code: number): void {
  Object.assign(record, { state: "exited", code, notes: {} } satisfies Partial<JobRecord>);
  model.wake(machine);
}

/** Takes that long, then has its effect. */
function taking(seconds: number, effect: (run: Run) => void): Step[] {
  return [
    () => seconds * SECOND,
    (run) => {
      effect(run);
      return "done";
    },
  ];
}

function stepsOf(job: Job): Step[] {
  switch (job.kind) {
    case "stage":
      return taking(8, (run) => stage(run, job));
    case "pull-images":
      return taking(6, (run) => pullImages(run, job));
    case "install":
      return transaction(
        job.hold,
        (run) => requireStage(run, job.version),
        (run) => install(run, job),
      );
    case "repair-packages":
      return taking(3, ({ machine }) => endTransaction(machine, job.hold));
    case "restore-kubelet":
      return transaction(
        job.hold,
        (run) => keptKubelet(run, job.version),
        (run) => restoreKubelet(run, job.version),
      );
    case "kubeadm-upgrade":
      return kubeadmSteps(job);
    case "kubeadm-preflight":
      return preflightSteps(job);
    case "patch-os":
      return taking(45, ({ machine }) => {
        machine.rebootRequired = true;
      });
    case "stage-containerd":
    case "install-containerd":
    case "restore-containerd":
      return containerdSteps(job);
    case "renew-certificates":
      return taking(2, renewAll);
    case "shell":
      return shellSteps(job);
  }
}

function stage({ model, machine }: Run, { version, source }: Extract<Job, { kind: "stage" }>): void {
  if (machine.install.kind === "binary" && source.kind === "pushed") {
    const missing = PACKAGE_NAMES.find((name) => !machine.pushed.includes(`${version}/${name}`));
    if (missing) throw new JobFailure(`${missing} ${version} has not been pushed to this host`);
  } else if (!releasesOf(model).includes(version))
    throw new JobFailure(`Version '${version}' for 'kubeadm' was not found`, 100);
  if (!machine.staged.includes(version)) machine.staged.push(version);
}

function requireStage({ machine }: Run, version: string): void {
  if (!machine.staged.includes(version)) throw new JobFailure(`${version} has not been staged on this host`);
}

function pullImages(run: Run, job: Extract<Job, { kind: "pull-images" }>): void {
  const { version, skip } = job;
  requireStage(run, version);
  const refusal = kubeadmRefusal(version, documentIn(job.clusterConfiguration) ?? {});
  if (refusal) throw new JobFailure(refusal);
  const names = run.machine.role === "control-plane" ? [...COMPONENTS, "kube-proxy"] : ["kube-proxy"];
  for (const image of names.filter((name) => !skip.includes(name)).map((name) => `${name}:v${version}`)) {
    if (run.model.state.missingImages.some((part) => image.includes(part)))
      throw new JobFailure(`failed to pull ${image}: not found`);
  }
}

/** While it runs the holds are off and the package database is dirty, and a crash leaves them so. */
function transaction(hold: PackageName[], check: (run: Run) => unknown, effect: (run: Run) => void): Step[] {
  const begin: Step = (run) => {
    const { install } = run.machine;
    try {
      check(run);
      if (install.interrupted) throw new JobFailure("E: dpkg was interrupted, you must run 'dpkg --configure -a'", 100);
    } catch (error) {
      if (install.kind !== "binary") install.held = [...hold];
      throw error;
    }
    Object.assign(install, { held: [], interrupted: install.kind !== "binary" });
    return 3 * SECOND;
  };
  const unpack: Step = (run) => {
    effect(run);
    return SECOND;
  };
  return [begin, unpack, ...taking(0, ({ machine }) => endTransaction(machine, hold))];
}

function endTransaction({ install }: Machine, hold: PackageName[]): void {
  Object.assign(install, { held: install.kind === "binary" ? [] : [...hold], interrupted: false });
}

function install(run: Run, { version, packages, downgrades }: Extract<Job, { kind: "install" }>): void {
  const { model, machine } = run;
  if (!downgrades && packages.includes("kubelet") && isNewer(machine.versions.kubelet, version))
    throw new JobFailure(`the installed kubelet is ${machine.versions.kubelet}, and is not downgraded`);
  machine.install.series = seriesOf(version);
  for (const name of packages) {
    machine.versions[name] = version;
    say(run, `Setting up ${name} (${version}) ...`);
  }
  if (packages.includes("kubeadm") && machine.install.kind !== "binary")
    setFile(model, machine, KUBELET_DROP_IN, PACKAGED_DROP_IN);
}

function keptKubelet({ machine }: Run, version: string): Machine["files"] {
  const files = machine.keptKubelets[version];
  if (!files) throw new JobFailure(`kubelet ${version} was not kept on this host`);
  return files;
}

function restoreKubelet(run: Run, version: string): void {
  Object.assign(run.machine.files, keptKubelet(run, version));
  run.machine.versions.kubelet = version;
}

function renewAll(run: Run): void {
  if (run.machine.role !== "control-plane") throw new JobFailure("this host has no certificate authority");
  for (const component of COMPONENTS) renewCertificates(run, component);
}

function shellSteps(job: Extract<Job, { kind: "shell" }>): Step[] {
  return [
    ({ model, machine, record }) => {
      const { code, stdout, stderr, ms } = beginShell(model, machine.name, job);
      Object.assign(record, { stdout, stderr, notes: { code: String(code) } });
      return ms;
    },
    ({ record }) => {
      if (record.notes.code !== "0") throw new JobFailure("", Number(record.notes.code));
      return "done";
    },
  ];
}
