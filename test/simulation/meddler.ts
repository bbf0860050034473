import type { FakeWorld, Interception } from "../../src/drivers/fake/index.js";
import type { Checker } from "./checker.js";
import type { Random } from "./random.js";
import { HAND_EDIT, KUBELET_CONFIG, type Scenario } from "./scenario.js";

const SCHEDULER = "/etc/kubernetes/manifests/kube-scheduler.yaml";
const OLD_BACKUP = "/etc/kubernetes/tmp/kubeadm-backup-manifests-2024-03-01-10-00-00/kube-scheduler.yaml";

/** What nodes, other controllers and other people do to a cluster while it is worked on. */
export class Meddler {
  private readonly fated = new Map<string, "no-network" | "no-pods">();
  private readonly stopped = new Set<string>();
  private readonly removed = new Map<string, string>();

  constructor(
    private readonly world: FakeWorld,
    private readonly scenario: Scenario,
    private readonly checker: Checker,
    private readonly random: Random,
    private readonly log: (line: string) => void,
  ) {
    for (const { name } of scenario.hasOldBackups ? scenario.world.hosts : []) {
      const manifest = world.truth.file(name, SCHEDULER);
      if (manifest) world.writeFile(name, OLD_BACKUP, manifest.replace(/:v1\.\d+\.\d+/, ":v1.29.3"));
    }
  }

  /** The node will come back sick from the next reboot or kubelet restart that kuberoll asks for. */
  doom(host: string): void {
    this.fated.set(host, this.random.pick(["no-network", "no-pods"] as const));
  }

  called({ host, method, phase, args }: Interception): void {
    const sickness = this.fated.get(host);
    if (!sickness || phase !== "after") return;
    if (method !== "restartKubelet" && (method !== "reboot" || args[0] !== this.world.truth.host(host).bootId)) return;
    this.fated.delete(host);
    this.log(`${host} falls sick: ${sickness}`);
    this.world.sicken(host, sickness);
    this.checker.lookAtNodes();
  }

  /** It prefers a node that the run has finished. */
  stopKubelet(otherwise: string): void {
    const finished = [...this.checker.returned];
    const host = finished.length > 0 ? this.random.pick(finished) : otherwise;
    if (!this.world.truth.host(host).kubelet) return;
    this.log(`the kubelet of ${host} dies`);
    this.stopped.add(host);
    this.world.stopKubelet(host);
    this.checker.lookAtHost(host);
  }

  uncordon(who: "OPERATOR" | "A CONTROLLER"): void {
    const { world, checker } = this;
    for (const { name, cordoned } of this.scenario.world.hosts) {
      if (cordoned || !world.truth.node(name)?.spec.unschedulable) continue;
      this.log(`${who} uncordons ${name}`);
      world.request({ method: "PATCH", path: `/api/v1/nodes/${name}`, body: { spec: { unschedulable: null } } });
      checker.uncordonedByOthers(name);
    }
    checker.lookAtNodes();
  }

  editKubeletConfig(): void {
    const { world, checker, scenario } = this;
    const isIdle = ({ jobs }) => jobs.every(({ state }) => state !== "running");
    const waiting = world.truth.hosts().filter((it) => it.power === "on" && it.kubelet !== scenario.to && isIdle(it));
    if (!scenario.to || waiting.length === 0) return;
    const { name } = this.random.pick(waiting);
    const config = world.truth.file(name, KUBELET_CONFIG) ?? "";
    if (config.includes(HAND_EDIT)) return;
    this.log(`OPERATOR edits the kubelet's configuration on ${name}`);
    world.writeFile(name, KUBELET_CONFIG, `${config}${HAND_EDIT}\n`);
    checker.edited.add(name);
  }

  /** From a control plane on which no kubeadm was cut short. */
  removeScheduler(): void {
    const { world } = this;
    const isWhole = ({ jobs }) => jobs.every(({ job, state }) => job.kind !== "kubeadm-upgrade" || state === "exited");
    const hosts = world.truth.hosts().filter((it) => it.manifests["kube-scheduler"] && isWhole(it));
    if (hosts.length < 2 || this.removed.size > 0) return;
    const { name } = this.random.pick(hosts);
    this.log(`OPERATOR removes the scheduler of ${name}`);
    this.removed.set(name, world.truth.file(name, SCHEDULER) ?? "");
    world.writeFile(name, SCHEDULER, undefined);
    this.checker.withoutScheduler.add(name);
  }

  /** Undoes all but the edits, and returns the hosts that need time to recover. */
  mend(): string[] {
    const { world, checker } = this;
    const sick = world.truth.hosts().flatMap(({ name, sickness }) => (sickness ? [name] : []));
    for (const name of sick) world.sicken(name, undefined);
    for (const [name, manifest] of this.removed) world.writeFile(name, SCHEDULER, manifest);
    const down = [...this.stopped].filter(
      (name) => !world.truth.host(name).kubelet && world.truth.host(name).power === "on",
    );
    for (const name of down) world.restartKubelet(name);
    const mended = [...sick, ...down, ...this.removed.keys()];
    for (const name of mended) checker.lookAtHost(name);
    checker.lookAtNodes();
    for (const state of [this.fated, this.stopped, this.removed, checker.withoutScheduler]) state.clear();
    return mended;
  }
}
