import type { HostReader, ReleaseOffer } from "../host/types.js";
import { clusterConfigurationOf } from "../kube/kubeadm-config.js";
import type { DeprecatedApiUse } from "../kube/snapshot.js";
import { groupBy, mapLimited } from "../util/collections.js";
import { attempt, type Reading } from "../util/reading.js";
import { isOlder, seriesOf } from "../util/version.js";
import { HOSTS_AT_ONCE, type ReadOnlySite } from "./contact.js";
import { etcdWaypoints } from "./etcd-path.js";
import { findPushedRelease } from "./pushed-binaries.js";
import type { Settings } from "./settings.js";
import { reachedControlPlanes } from "./survey.js";
import { CONTROL_PLANE_COMPONENTS, type Member, type Survey, type TargetReadings } from "./types.js";

/** Asks each distinct repository or mirror once, however many hosts use it. */
export class ReleaseFinder {
  private readonly offers = new Map<string, Promise<ReleaseOffer>>();

  constructor(
    private readonly site: ReadOnlySite,
    private readonly settingsOf: (member: Member) => Settings,
  ) {}

  sourceKey(member: Member): string {
    const { install } = member.facts?.node ?? {};
    const place = install?.kind === "binary" ? this.settingsOf(member).binarySource : install?.repository?.url;
    return JSON.stringify([install?.kind, place, install?.repository?.keyExpires, member.facts?.architecture]);
  }

  find(member: Member, wanted: string): Promise<ReleaseOffer> {
    const { binarySource: source, binaryDir } = this.settingsOf(member);
    const isBinary = member.facts?.node.install.kind === "binary";
    if (isBinary && binaryDir)
      return findPushedRelease(this.site.admin, binaryDir, wanted, member.facts?.architecture ?? "");
    // A repository lists a whole minor at once.
    const asked = isBinary ? wanted : seriesOf(wanted);
    const key = `${this.sourceKey(member)} ${asked}`;
    const offer = this.offers.get(key) ?? this.site.host(member.name).findRelease(asked, source);
    this.offers.set(key, offer);
    return offer;
  }
}

async function readPackages(
  finder: ReleaseFinder,
  survey: Survey,
  members: readonly Member[],
  path: readonly string[],
): Promise<TargetReadings["packages"]> {
  const packages: TargetReadings["packages"] = new Map();
  const alike = groupBy(members, (member) => `${finder.sourceKey(member)} ${member.kubeletVersion}`);
  await mapLimited([...alike.values()], HOSTS_AT_ONCE, async (group) => {
    const [first] = group;
    if (!first) return;
    const ahead = survey.goesBack ? path : path.filter((version) => isOlder(first.kubeletVersion, version));
    const readings = await Promise.all(
      ahead.map(async (version) => {
        const reading = await attempt(async () => {
          const { versions, ...offer } = await finder.find(first, version);
          return { ...offer, offered: versions.includes(version) };
        });
        return [version, reading] as const;
      }),
    );
    const byVersion = new Map(readings);
    for (const { name } of group) packages.set(name, byVersion);
  });
  return packages;
}

async function readDeprecatedApis(host: HostReader): Promise<DeprecatedApiUse[]> {
  const { status, body } = await host.apiGet("/metrics");
  if (status !== 200) throw new Error(`/metrics answered ${status}`);
  return [...String(body).matchAll(/^apiserver_requested_deprecated_apis\{(.*)\} [1-9]/gm)].map(([, labels = ""]) => {
    const label = (name: string): string => labels.match(new RegExp(`(?:^|,)${name}="([^"]*)"`))?.[1] ?? "";
    return {
      group: label("group"),
      version: label("version"),
      resource: label("resource"),
      removedIn: label("removed_release"),
    };
  });
}

/** The images that an upgrade's control planes will need. */
export function imagesOnPath(survey: Survey, path: readonly string[]): string[] {
  const cluster = survey.cluster.value;
  const repository = clusterConfigurationOf(cluster?.configMaps["kubeadm-config"])?.imageRepository;
  const ahead = repository ? path.filter((version) => isOlder(cluster?.configuredVersion, version)) : [];
  const names = [...CONTROL_PLANE_COMPONENTS, ...(cluster?.addons.kubeProxy ? ["kube-proxy"] : [])];
  return [
    ...ahead.flatMap((version) => names.map((name) => `${repository}/${name}:v${version}`)),
    ...etcdWaypoints(survey, path),
  ];
}

/** Looks up whether the path's packages and images are there, and which removed APIs are still in use. */
export async function readTarget(
  site: ReadOnlySite,
  finder: ReleaseFinder,
  survey: Survey,
  changing: readonly Member[],
  path: readonly string[],
  wanted: string[],
): Promise<TargetReadings> {
  const controlPlanes = reachedControlPlanes(site, survey);
  const [packages, images, deprecatedApis] = await Promise.all([
    readPackages(
      finder,
      survey,
      changing.filter((member) => member.facts),
      path,
    ),
    attempt(async () => {
      if (!survey.cluster.value || !controlPlanes[0]) throw new Error("kubeadm-config could not be read");
      return wanted.length > 0 ? controlPlanes[0].findImages(wanted) : {};
    }),
    Promise.all(
      controlPlanes.map(
        async (host): Promise<[string, Reading<DeprecatedApiUse[]>]> => [
          host.name,
          await attempt(() => readDeprecatedApis(host)),
        ],
      ),
    ),
  ]);
  return { packages, images, deprecatedApis: new Map(deprecatedApis) };
}
