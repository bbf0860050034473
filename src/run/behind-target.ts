import { expectedAddons } from "../checks/drift/addons.js";
import type { InstalledPackages } from "../host/facts.js";
import { addonVersion } from "../kube/addons.js";
import { kubeletVersionOf } from "../kube/objects.js";
import type { ClusterSnapshot } from "../kube/snapshot.js";
import { hostPlaysOf, willUpgrade } from "../plan/schedule-types.js";
import { controlPlaneVersions } from "../survey/components.js";
import { contactHosts, HOSTS_AT_ONCE } from "../survey/contact.js";
import { isShortOf } from "../survey/direction.js";
import { controlPlanesOf, joinMembers } from "../survey/members.js";
import { readCluster } from "../survey/read-cluster.js";
import type { Member, Survey } from "../survey/types.js";
import { mapLimited } from "../util/collections.js";
import { SECOND } from "../util/duration.js";
import { attempt } from "../util/reading.js";
import { listOf } from "../util/text.js";
import type { Run, Tools } from "./context.js";

type Versions = InstalledPackages["versions"];

function behindOnNode(
  survey: Survey,
  { name, isControlPlane }: Member,
  now: Member,
  installed: Versions,
  target: string,
): string[] {
  const found: [string, string | undefined][] = [
    ["running kubelet", now.node && kubeletVersionOf(now.node)],
    ...Object.entries(installed),
    ...(isControlPlane ? controlPlaneVersions(now) : []).map((version): [string, string | undefined] => [
      "control plane",
      version,
    ]),
  ];
  return found
    .filter(([, version]) => isShortOf(survey, version, target))
    .map(([what, version]) => `${name}: its ${what} is at ${version ?? "no known version"}.`);
}

function behindInCluster(survey: Survey, controlPlanes: Member[], cluster: ClusterSnapshot, target: string): string[] {
  const { configuredVersion, addons } = cluster;
  const versions = controlPlanes.flatMap(controlPlaneVersions);
  if (versions.some((version) => isShortOf(survey, version, target))) return [];
  const proxy = addonVersion(addons.kubeProxy);
  return [
    ...(isShortOf(survey, configuredVersion, target) ? [`kubeadm-config is at ${configuredVersion}.`] : []),
    ...(expectedAddons(survey).kubeProxy && proxy && isShortOf(survey, proxy, target)
      ? [`kube-proxy is at ${proxy}.`]
      : []),
  ];
}

/** Asks for versions alone: a whole survey of every host takes much longer. */
async function readVersions(
  run: Run,
  { directApi }: Tools,
  target: string,
): Promise<{ awaited?: string; found: string[] }> {
  const { site, survey, scope, schedule } = run;
  const hosts = controlPlanesOf(survey).flatMap(({ host }) => host ?? []);
  const [{ value: cluster }, contacts, packages] = await Promise.all([
    attempt(() => readCluster(directApi, "system")),
    contactHosts(site, hosts, { glance: true }),
    mapLimited(scope.eligible, HOSTS_AT_ONCE, ({ name }) => attempt(() => site.host(name).installedPackages())),
  ]);
  const silent = new Set([
    ...contacts.filter(({ facts }) => !facts).map(({ host }) => host.name),
    ...scope.eligible.filter((_, at) => !packages[at]?.value).map(({ name }) => name),
  ]);
  const awaited = scope.eligible.map(({ name }) => name).filter((name) => silent.has(name));
  if (awaited.length > 0) return { awaited: `${listOf(awaited)} to answer`, found: [] };
  if (!cluster) return { awaited: "the API to answer", found: [] };

  const members = joinMembers({ hosts, selected: new Set(), contacts, clusterId: survey.clusterId, ...cluster });
  const byNode = new Map(members.map((member) => [member.nodeName, member]));
  const changed = new Set(
    schedule
      .flatMap(hostPlaysOf)
      .filter((hostPlay) => willUpgrade(hostPlay, "packages"))
      .map(({ hostName }) => hostName),
  );
  const ofNodes = scope.eligible.flatMap((member, at) => {
    const now = byNode.get(member.nodeName);
    const installed = changed.has(member.name) ? packages[at]?.value?.versions : undefined;
    return now ? behindOnNode(survey, member, now, installed ?? {}, target) : [];
  });
  const controlPlanes = controlPlanesOf(survey).flatMap(({ nodeName }) => byNode.get(nodeName) ?? []);
  return { found: [...ofNodes, ...behindInCluster(survey, controlPlanes, cluster, target)] };
}

/** All that has yet to reach the target. Waits for the API and for every selected host to answer. */
export async function findBehind(run: Run, tools: Tools, target: string): Promise<string[]> {
  let behind: string[] = [];
  await tools.waitUntil(
    async () => {
      const { awaited, found } = await readVersions(run, tools, target);
      behind = found;
      return awaited;
    },
    { pollMs: 2 * SECOND },
  );
  return behind;
}
