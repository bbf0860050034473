import type { NodeBaseline } from "../kube/node-health.js";
import { awaitedNode, observeNode } from "../kube/node-health.js";
import { storageHealth, storageRegression } from "../kube/storage-health.js";
import type { HostPlay } from "../plan/schedule-types.js";
import {
  awaitedControlPlane,
  awaitedEtcd,
  awaitedEtcdHealth,
  endpointAnswers,
  healthyMembers,
} from "../steps/gates/control-plane.js";
import { awaitedLeader } from "../steps/gates/leaders.js";
import { csiDriversOn } from "../steps/gates/node-health.js";
import { stepJournal } from "../steps/journal.js";
import type { Step } from "../steps/step.js";
import { disrupts, takesOut } from "../steps/step.js";
import { STORAGE_HEALTH } from "../survey/journal-entries.js";
import { controlPlanesOf } from "../survey/members.js";
import { readStorage } from "../survey/read-cluster.js";
import { readEtcdHealth } from "../survey/survey.js";
import type { Member } from "../survey/types.js";
import { sleep } from "../util/clock.js";
import { HOUR, SECOND } from "../util/duration.js";
import { listOf } from "../util/text.js";
import type { Run, Tools } from "./context.js";

/** What the runner makes sure of before a disruptive step, whatever the playbook says. */

/** Rebuilding replicas takes far longer than starting a pod. */
const STORAGE_TIMEOUT_MS = HOUR;
/** Without a witness the endpoint goes unchecked, so one lost request must not decide it. */
const WITNESS_TRIES = 3;

/** A control plane's turn comes after the workers', so they could not go if they waited for it. */
function awaitsItsRollback({ survey, plan }: Run, nodeName: string): boolean {
  const name = survey.goesBack && controlPlanesOf(survey).find((it) => it.nodeName === nodeName)?.name;
  return (
    Boolean(name) && plan.findings.some((it) => it.accepted && it.id === "control-plane-unready" && it.subject === name)
  );
}

/** The Nodes that count as unavailable, whoever is to blame. */
export function unavailableNodes(run: Run): Set<string> {
  const { cluster, takenOut, givenUp } = run;
  const down = [...cluster.notReady].filter((name) => awaitedNode(cluster, name) && !awaitsItsRollback(run, name));
  return new Set([...takenOut, ...down].filter((name) => !givenUp.has(name)));
}

/** Waits until one more node may be unavailable, and counts this one. */
async function takeOut(run: Run, { waitUntil }: Tools, { name, nodeName }: Member): Promise<void> {
  if (run.takenOut.has(nodeName)) return;
  await waitUntil(
    () => {
      const others = unavailableNodes(run);
      const isOutAnyway = others.delete(nodeName);
      if (!isOutAnyway && others.size >= run.scope.maxUnavailable)
        return `${listOf([...others])} to be back: at most ${run.scope.maxUnavailable} may be unavailable`;
      for (const { nodes, most, variable } of isOutAnyway ? [] : run.scope.limitsOn(name)) {
        const out = [...others].filter((other) => nodes.has(other));
        if (out.length >= most) return `${listOf(out)} to be back: ${variable} allows ${most} of its kind out`;
      }
      run.takenOut.add(nodeName);
      return undefined;
    },
    {
      fix: "Fix that node or, if it is a worker that will not come back, run the same command with --accept dead-worker:NAME.",
    },
  );
}

export async function recordStorageHealth({ journal, survey }: Run): Promise<void> {
  const operators = survey.cluster.value?.operators.value;
  if (!operators || operators.cephClusters.length + operators.longhornVolumes.length === 0) return;
  await stepJournal(journal).remember(STORAGE_HEALTH, () => storageHealth(operators));
}

/** Storage pods read Ready while their replicas are still rebuilding, so the operators' own word is asked. */
async function awaitStorage({ journal }: Run, { api, waitUntil }: Tools): Promise<void> {
  const atStart = STORAGE_HEALTH.in(journal);
  if (!atStart) return;
  await waitUntil(
    async () => {
      const regression = storageRegression(atStart, storageHealth(await readStorage(api)));
      return regression && `storage to be as healthy as at the start (${regression})`;
    },
    {
      pollMs: 5 * SECOND,
      timeoutMs: STORAGE_TIMEOUT_MS,
      fix: "Let the storage recover, then run the same command again.",
    },
  );
}

function awaitLeaders({ cluster, survey, site }: Run, { waitUntil }: Tools): Promise<void> {
  return waitUntil(() => awaitedLeader(cluster, survey, site.clock), {
    fix: "Look at that component's pods in kube-system.",
  });
}

/** A control plane changes only while all others are whole. Its own health is asked too, until we have disturbed it. */
export function awaitControlPlanes(run: Run, { waitUntil }: Tools, member: Member, isChanged: boolean): Promise<void> {
  const { cluster, site, survey } = run;
  // A rollback may be the cure for it.
  const isExcused = isChanged || survey.goesBack;
  const required = controlPlanesOf(survey).filter((other) => other.facts && (other !== member || !isExcused));
  const asked = required.find((other) => other !== member) ?? required[0];
  return waitUntil(
    async () => {
      const reasons = await Promise.all([
        asked &&
          awaitedEtcd(
            site.host(asked.name),
            isExcused ? (survey.etcdHosts?.get(member.name) ?? member.nodeName) : undefined,
          ),
        ...required.map((other) => awaitedControlPlane(cluster, other, site.host(other.name))),
      ]);
      return reasons.find((reason) => reason !== undefined);
    },
    { pollMs: SECOND / 2, fix: "Fix that control plane first: with it down, changing another could stop etcd." },
  );
}

/** Waits until the step may begin on the node. */
export async function awaitSafety(
  run: Run,
  tools: Tools,
  member: Member,
  step: Step,
  isChanged: boolean,
): Promise<void> {
  if (takesOut(step) || step.effect === "disturbs-node") {
    const isInService = !run.takenOut.has(member.nodeName);
    if (isInService) await awaitStorage(run, tools);
    if (member.isControlPlane && !disrupts(step)) await awaitControlPlanes(run, tools, member, isChanged);
    if (!disrupts(step)) await awaitLeaders(run, tools);
    if (isInService) await run.watch.awaitFinished(tools);
    await takeOut(run, tools, member);
  }
  if (disrupts(step) && member.isControlPlane) {
    run.cluster.avoid(member.name);
    if (!step.worksOffline) await awaitControlPlanes(run, tools, member, isChanged);
  }
}

/** For a host with an etcd member that is no control plane. Disturbing its own member takes nothing away if that is down. */
export async function awaitEtcdElsewhere(
  run: Run,
  tools: Tools,
  { hostName, member }: HostPlay,
  exceptItsOwn: boolean,
): Promise<void> {
  if (member?.isControlPlane || !run.survey.etcdHosts?.has(hostName)) return;
  const excused = exceptItsOwn ? run.survey.etcdHosts.get(hostName) : undefined;
  await tools.waitUntil(async () => awaitedEtcdHealth(await readEtcdHealth(run.controlPlanes), excused), {
    pollMs: SECOND,
    fix: "Fix that member first: with it down, disturbing another could stop etcd.",
  });
}

async function findWitness({ survey, site, givenUp }: Run, member: Member): Promise<NodeBaseline["witness"]> {
  if (!member.isControlPlane || controlPlanesOf(survey).length < 2) return undefined;
  const worker = survey.members.find((other) => !other.isControlPlane && other.facts && !givenUp.has(other.nodeName));
  const endpoint = worker?.facts?.node.apiServer;
  if (!worker || !endpoint) return undefined;
  for (let tries = 1; !(await endpointAnswers(site.host(worker.name), endpoint)); tries++) {
    if (tries === WITNESS_TRIES) return undefined;
    await sleep(site.clock, SECOND);
  }
  return { host: worker.name, endpoint };
}

export async function observeBaseline(run: Run, { api, waitUntil }: Tools, member: Member): Promise<NodeBaseline> {
  const [csiDrivers, witness, etcd] = await Promise.all([
    csiDriversOn(api, member.nodeName),
    findWitness(run, member),
    member.isControlPlane ? readEtcdHealth(run.controlPlanes) : undefined,
  ]);
  await waitUntil(() => undefined);
  return {
    ...observeNode(run.cluster, member.nodeName),
    csiDrivers,
    witness,
    etcdMembers: etcd?.value && healthyMembers(etcd.value),
  };
}
