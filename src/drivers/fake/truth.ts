import type { PackageName } from "../../host/facts.js";
import type { Job, JobStatus, LockState } from "../../host/types.js";
import type { Budget, Node, Pod, Workload } from "../../kube/types.js";
import { plainVersion } from "../../util/version.js";
import type { Kind, Shape } from "./api/store.js";
import { clusterConfiguration } from "./cluster/addons.js";
import { hasQuorum, isEtcdUp, isMet, servesApi } from "./cluster/control-plane.js";
import { fileAt, manifestPath } from "./machine/files.js";
import { isKubeadmRunning } from "./machine/jobs.js";
import { lockOf } from "./machine/lock.js";
import { COMPONENTS } from "./machine/manifests.js";
import { versionIn } from "./machine/static-pods.js";
import type { Model } from "./model.js";
import type { Harm, Machine, ShellRun } from "./state.js";

export interface HostTruth {
  name: string;
  nodeName: string;
  role: Machine["role"];
  power: Machine["power"];
  isCut: boolean;
  bootId: string;
  installed: Record<PackageName, string>;
  held: PackageName[];
  /** The running kubelet's version; absent while it is down. */
  kubelet?: string;
  /** The version in each of kubeadm's manifests that is in place. */
  manifests: Record<string, string | undefined>;
  /** By name, such as `kube-apiserver`. */
  staticPods: Record<string, { version?: string; hash: string; ready: boolean }>;
  servesApi: boolean;
  isEtcdUp: boolean;
  /** As `containerd://2.1.4`; absent while it is down. */
  runtime?: string;
  sickness?: Machine["sickness"];
  isKubeadmRunning: boolean;
  jobs: { id: string; job: Job; state: JobStatus["state"]; code?: number }[];
  staged: string[];
  lock?: LockState;
  journal: readonly string[];
  history: readonly string[];
}

/** How things really stand, whatever the API says. Reading it takes no time and changes nothing. */
export class Truth {
  constructor(private readonly model: Model) {}

  host(name: string): HostTruth {
    const { model } = this;
    const machine = model.machine(name);
    const { nodeName, role, power, isCut, bootId, journal } = machine;
    const manifests = COMPONENTS.flatMap((component) => {
      const file = fileAt(machine, manifestPath(component));
      return file ? [[component, versionIn(file.content)]] : [];
    });
    const staticPods = Object.values(machine.staticPods).map(({ name, content, hash, ready }) => [
      name,
      { version: versionIn(content), hash, ready },
    ]);
    return {
      name,
      nodeName,
      role,
      power,
      isCut,
      bootId,
      installed: { ...machine.versions },
      held: [...machine.install.held],
      kubelet: machine.kubelet.running,
      manifests: Object.fromEntries(manifests),
      staticPods: Object.fromEntries(staticPods),
      servesApi: servesApi(model, machine),
      isEtcdUp: isEtcdUp(model, machine),
      runtime: machine.services.containerd?.active === false ? undefined : machine.runtime,
      sickness: machine.sickness,
      isKubeadmRunning: isKubeadmRunning(machine),
      jobs: Object.entries(machine.jobs).map(([id, { job, state, code }]) => ({ id, job, state, code })),
      staged: [...machine.staged],
      lock: lockOf(model, machine),
      journal,
      history: machine.history ?? [],
    };
  }

  hosts(): HostTruth[] {
    return Object.keys(this.model.state.machines).map((name) => this.host(name));
  }

  file(host: string, path: string): string | undefined {
    return fileAt(this.model.machine(host), path)?.content;
  }

  /** Any collection, by its name in `Collection`. */
  objects<K extends Kind>(kind: K): Shape<K>[] {
    return this.model.tables[kind].all();
  }

  nodes(): Node[] {
    return this.objects("nodes");
  }

  node(name: string): Node | undefined {
    return this.model.tables.nodes.get(name);
  }

  pods(): Pod[] {
    return this.objects("pods");
  }

  podsOn(nodeName: string): Pod[] {
    return this.model.index.podsOn(nodeName);
  }

  budgets(): Budget[] {
    return this.objects("budgets");
  }

  workloads(): Workload[] {
    return [...this.objects("deployments"), ...this.objects("statefulSets"), ...this.objects("daemonSets")];
  }

  /** How many pods of a workload, such as `Deployment shop/web`, are ready and not terminating. */
  readyPods(workload: string): number {
    return this.model.index.family(workload).ready.size;
  }

  get configuredVersion(): string | undefined {
    return plainVersion(clusterConfiguration(this.model)?.kubernetesVersion);
  }

  get isApiUp(): boolean {
    return isMet(this.model, "api");
  }

  get hasQuorum(): boolean {
    return hasQuorum(this.model);
  }

  get hasLeaders(): boolean {
    return isMet(this.model, "kube-controller-manager") && isMet(this.model, "kube-scheduler");
  }

  get harms(): readonly Harm[] {
    return this.model.state.harms;
  }

  get shellRuns(): readonly ShellRun[] {
    return this.model.state.shellRuns;
  }

  adminFiles(): Map<string, Buffer> {
    return new Map(
      Object.entries(this.model.state.adminFiles).map(([path, data]) => [path, Buffer.from(data, "base64")]),
    );
  }
}
