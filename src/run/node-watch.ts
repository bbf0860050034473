import { keptBaseline } from "../kube/marks.js";
import type { NodeBaseline } from "../kube/node-health.js";
import { awaitedNode, NO_BASELINE } from "../kube/node-health.js";
import { explained } from "../steps/evidence.js";
import { awaitedControlPlane, awaitedEtcdAsBefore } from "../steps/gates/control-plane.js";
import { leasesCurrent, leasesRenewed } from "../steps/gates/heartbeats.js";
import { awaitedCsiDrivers, nodeHealth } from "../steps/gates/node-health.js";
import { hasStartedOtherPod, tryTestPod } from "../steps/gates/pod-start.js";
import type { Condition } from "../steps/waiting.js";
import { readSettings } from "../survey/settings.js";
import { readEtcdHealth } from "../survey/survey.js";
import type { Member } from "../survey/types.js";
import { mapLimited } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import type { Control, Tools } from "./context.js";
import { finishedEntry } from "./entries.js";
import type { Journal } from "./journal.js";

/** A Lease is ten seconds behind, so this many of the latest nodes are also asked directly. */
const HOSTS_ASKED = 10;

interface Watched {
  member: Member;
  baseline: NodeBaseline;
  health?: Condition;
  /** The revision at which it was last found healthy. Judging thousands anew before each cordon would be slow. */
  healthyAt?: number;
}

/** Judges whether a node has come back, and keeps watch on those that have until the run ends. */
export class NodeWatch {
  /** By host, why there is no proof that it can start a pod. */
  readonly unproven = new Map<string, string>();
  /** By Node, in the order in which they came back. */
  private readonly finished = new Map<string, Watched>();

  private latest: { at: number; awaited: Promise<string | undefined> } | undefined;

  /** Of `members`, those that the journal has as finished are watched from the start. */
  constructor(
    private readonly control: Control,
    private readonly journal: Journal,
    members: readonly Member[],
  ) {
    for (const member of members) {
      const baseline = finishedEntry(member.name).in(journal);
      if (baseline) this.finished.set(member.nodeName, { member, baseline });
    }
  }

  /** For a node that is about to be disturbed again. */
  suspend({ name, nodeName }: Member): void {
    this.finished.delete(nodeName);
    this.journal.jot(finishedEntry(name).to(undefined));
  }

  /** Waits until the node is as healthy as it was and has started a new pod. No node gets its pods back before that. */
  async awaitReturn(tools: Tools, member: Member, recorded: NodeBaseline | undefined): Promise<void> {
    const { cluster, site } = this.control;
    const { api, waitUntil } = tools;
    const { name, nodeName } = member;
    const baseline =
      keptBaseline(cluster.node(nodeName)) ?? recorded ?? this.finished.get(nodeName)?.baseline ?? NO_BASELINE;
    const health = nodeHealth({ cluster, api, clock: site.clock }, nodeName, baseline);
    const fix = "Fix what the log shows, then run the same command again.";
    try {
      await waitUntil(async () => (await health()) ?? awaitedCsiDrivers(api, nodeName, baseline), { fix });
      if (member.isControlPlane) await this.awaitEtcd(tools, baseline.etcdMembers);
      if (!(await this.showsPodStart(tools, member, baseline)))
        await waitUntil(leasesRenewed(api, [member]), { pollMs: SECOND, fix });
      await waitUntil(health, { fix });
    } catch (error) {
      throw member.facts ? await explained(error, site.host(name), nodeName) : error;
    }
    this.finished.delete(nodeName);
    this.finished.set(nodeName, { member, baseline });
    this.journal.jot(finishedEntry(name).to(baseline));
  }

  awaitEtcd({ waitUntil }: Tools, members: readonly string[] | undefined): Promise<void> {
    return waitUntil(async () => awaitedEtcdAsBefore(await readEtcdHealth(this.control.controlPlanes), members), {
      pollMs: SECOND,
      fix: "Fix etcd, then run the same command again.",
    });
  }

  /** A quick check, for between evictions: their replacements are likeliest to land on the nodes finished last. */
  async awaitedLatest(): Promise<string | undefined> {
    const { cluster, site } = this.control;
    for (const name of cluster.notReady) {
      const awaited = this.finished.has(name) && awaitedNode(cluster, name);
      if (awaited) return awaited;
    }
    if (!this.latest || site.clock.now() - this.latest.at >= SECOND) {
      const members = [...this.finished.values()].slice(-HOSTS_ASKED).map(({ member }) => member);
      this.latest = { at: site.clock.now(), awaited: this.awaitedKubelet(members) };
    }
    return this.latest.awaited;
  }

  /** Waits until every finished node is still healthy, and `others` too. */
  awaitFinished(tools: Tools, ...others: Member[]): Promise<void> {
    const members = [...new Set([...[...this.finished.values()].map(({ member }) => member), ...others])];
    return this.awaitHealthy(tools, members, leasesCurrent(tools.api, this.control.site.clock, members), {
      fix: "That node had come back from this run, and has fallen sick since. Fix it, then run the same command again.",
    });
  }

  /** Waits until each of them is healthy and has been heard from anew. */
  async awaitAll(tools: Tools, members: readonly Member[]): Promise<void> {
    const { cluster, site } = this.control;
    const renewed = leasesRenewed(tools.api, members);
    async function awaited(): Promise<string | undefined> {
      const silent = await renewed();
      for (const member of members.filter(({ isControlPlane }) => isControlPlane)) {
        const reason = await awaitedControlPlane(cluster, member, site.host(member.name));
        if (reason) return reason;
      }
      return silent;
    }
    await this.awaitHealthy(tools, members, awaited, {
      fix: "Every step is done, but that node is not healthy. Fix it, then run the same command again.",
    });
  }

  private async awaitHealthy(
    tools: Tools,
    members: readonly Member[],
    heard: Condition,
    { fix }: { fix: string },
  ): Promise<void> {
    const { cluster } = this.control;
    if (members.length === 0) return;
    await tools.waitUntil(
      async () => {
        const silent = await heard();
        const stopped = await this.awaitedKubelet(members.slice(-HOSTS_ASKED));
        if (cluster.problem) return "the API to answer";
        for (const member of members) {
          if (this.finished.get(member.nodeName)?.healthyAt === cluster.revisionOf(member.nodeName)) continue;
          const awaited = await this.awaitedHealth(tools, member);
          if (awaited) return awaited.includes(member.nodeName) ? awaited : `${awaited} on ${member.nodeName}`;
        }
        return stopped ?? silent;
      },
      { pollMs: SECOND, fix },
    );
  }

  private async awaitedHealth({ directApi: api }: Tools, { nodeName }: Member): Promise<string | undefined> {
    const { cluster, site } = this.control;
    const watched = this.finished.get(nodeName);
    if (!watched) return awaitedNode(cluster, nodeName);
    watched.health ??= nodeHealth({ cluster, api, clock: site.clock }, nodeName, watched.baseline);
    const revision = cluster.revisionOf(nodeName);
    const awaited = await watched.health();
    if (!awaited) watched.healthyAt = revision;
    return awaited;
  }

  /** A host that does not answer is left to its Lease. */
  private async awaitedKubelet(members: readonly Member[]): Promise<string | undefined> {
    const reached = members.filter(({ facts }) => facts);
    const states = await mapLimited(reached, HOSTS_ASKED, ({ name }) =>
      attempt(() => this.control.site.host(name).serviceState("kubelet")),
    );
    const stopped = reached.find((_, at) => states[at]?.value?.active === false);
    return stopped && `the kubelet of ${stopped.nodeName} to run`;
  }

  private async showsPodStart(tools: Tools, member: Member, baseline: NodeBaseline): Promise<boolean> {
    const { cluster, emit, site } = this.control;
    const { name, nodeName, host } = member;
    this.unproven.delete(name);
    if (cluster.withoutNetwork.has(nodeName)) return false;
    const isWanted = !host || readSettings(host.vars).testPod;
    const refusal = isWanted
      ? await tryTestPod({ ...tools, cluster, clock: site.clock }, site.admin.uniqueId(), nodeName)
      : "kuberoll_test_pod is false";
    if (refusal === undefined) return true;
    if (hasStartedOtherPod(cluster, nodeName, baseline)) return false;
    this.unproven.set(name, refusal);
    const message = `There is no proof that it can start a pod, since no test pod could be tried: ${refusal}`;
    emit({ type: "notice", level: "warning", host: name, message });
    return false;
  }
}
