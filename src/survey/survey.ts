import { selectHosts } from "../ansible/inventory/limit.js";
import type { InventoryHost } from "../ansible/inventory/types.js";
import type { EtcdHealth, HostReader } from "../host/types.js";
import { sleep } from "../util/clock.js";
import { SECOND } from "../util/duration.js";
import { BlockedError } from "../util/errors.js";
import { attempt, type Reading } from "../util/reading.js";
import { findAnswering } from "./answering.js";
import {
  contactHosts,
  isControlPlane,
  looksLikeControlPlane,
  mainClusterId,
  probeForTalos,
  type ReadOnlySite,
} from "./contact.js";
import { findEtcdHosts } from "./etcd-hosts.js";
import { findApi } from "./find-api.js";
import { controlPlanesOf, joinMembers } from "./members.js";
import { type Depth, readCluster } from "./read-cluster.js";
import { readRunState } from "./read-run.js";
import type { Contact, Member, Survey } from "./types.js";

export interface SurveyOptions {
  limit?: string;
  depth?: Depth;
  /** Gathers only the quicker facts, if the API answers and so can tell their versions. */
  glance?: boolean;
}

const JOURNAL_TRIES = 5;

export async function readEtcdHealth(controlPlanes: readonly HostReader[]): Promise<Reading<EtcdHealth>> {
  let reading: Reading<EtcdHealth> = { error: "no control plane was reached" };
  for (const host of controlPlanes) {
    reading = await attempt(() => host.etcdHealth());
    if (reading.value) break;
  }
  return reading;
}

/** The control planes that answered, as a way to the API, the lock and the journal. */
export function reachedControlPlanes<H>(site: { host(name: string): H }, { members }: Survey): H[] {
  return members.filter((member) => member.isControlPlane && member.facts).map(({ name }) => site.host(name));
}

/** Looks at the selected hosts, at every control plane, and at the API. Changes nothing. */
export async function surveyCluster(
  site: ReadOnlySite,
  { limit, depth = "everything", glance }: SurveyOptions = {},
): Promise<Survey> {
  const { inventory, clock, releases } = site;
  const selected = new Set(selectHosts(inventory, limit).map((host) => host.name));
  const reached = new Map<InventoryHost, Contact>();
  const contactsSoFar = (): Contact[] => inventory.hosts.flatMap((host) => reached.get(host) ?? []);
  function keep(contacts: readonly Contact[]): void {
    for (const found of contacts) reached.set(found.host, found);
  }
  let isGlancing = glance;
  async function contact(isWanted: (host: InventoryHost) => boolean): Promise<void> {
    const hosts = inventory.hosts.filter((host) => !reached.has(host) && isWanted(host));
    keep(await contactHosts(site, hosts, { glance: isGlancing }));
  }

  await contact((host) => selected.has(host.name));
  const selectedCluster = mainClusterId(contactsSoFar());
  await contact(looksLikeControlPlane);
  const clusterId = selectedCluster ?? mainClusterId(contactsSoFar());
  const isOurs = (found: Contact): boolean =>
    isControlPlane(found) && found.facts?.node?.clusterId === (clusterId ?? found.facts?.node?.clusterId);
  if (!contactsSoFar().some(isOurs)) await contact(() => true);
  if (!contactsSoFar().some(isOurs)) keep(await probeForTalos(site, contactsSoFar()));
  const controlPlanes = (): HostReader[] =>
    contactsSoFar()
      .filter(isOurs)
      .map(({ host }) => site.host(host.name));

  const [cluster, etcd, earlyRun] = await Promise.all([
    attempt(async () => readCluster(await findApi(controlPlanes(), clock), depth)),
    readEtcdHealth(controlPlanes()),
    readRunState(controlPlanes()),
  ]);
  if (isGlancing && !cluster.value) {
    isGlancing = false;
    const answered = contactsSoFar().flatMap(({ host, facts }) => (facts ? [host] : []));
    keep(await contactHosts(site, answered));
  }
  const id = clusterId ?? mainClusterId(contactsSoFar());
  const join = (): Member[] =>
    joinMembers({ hosts: inventory.hosts, selected, contacts: contactsSoFar(), clusterId: id, ...cluster.value });

  // The API may know of control planes outside --limit that their names did not give away.
  let members = join();
  const known = reached.size;
  const guessed = new Set(members.filter((member) => member.isControlPlane && !member.facts).map(({ host }) => host));
  await contact((host) => guessed.has(host));
  if (guessed.has(undefined)) {
    const matched = new Set(members.map((member) => member.host));
    await contact((host) => !matched.has(host));
  }
  if (reached.size > known) members = join();
  const run = reached.size > known ? await readRunState(controlPlanes()) : earlyRun;

  const reachedPlanes = controlPlanesOf({ members });
  const isDeep = depth === "everything";
  const [etcdHosts, answering] = await Promise.all([
    isDeep ? findEtcdHosts(site, contactsSoFar(), members, etcd.value) : undefined,
    isDeep && cluster.value ? findAnswering(site, reachedPlanes, cluster.value.pods, etcd.value) : undefined,
  ]);
  const outsideLimit = new Set(inventory.hosts.map(({ name }) => name).filter((name) => !selected.has(name)));
  return {
    takenAt: clock.now(),
    releases,
    clusterId: id,
    outsideLimit,
    contacts: contactsSoFar(),
    members,
    cluster,
    etcd,
    etcdHosts,
    answering,
    ...run,
  };
}

/** For a command that will write: a new run would replace a journal that it had failed to read. */
export async function surveyWithJournal(site: ReadOnlySite, options: SurveyOptions): Promise<Survey> {
  for (let tries = 1; ; tries++) {
    const survey = await surveyCluster(site, options);
    if (survey.journalError === undefined) return survey;
    if (tries === JOURNAL_TRIES) {
      throw new BlockedError("The journal on the control planes could not be read", {
        details: [survey.journalError],
        fix: "Check the connection to them and their /var/lib/kuberoll, then run the same command again.",
      });
    }
    await sleep(site.clock, SECOND);
  }
}
