import type { ApiReader } from "../../kube/client.js";
import { Collection, inNamespace, NODE_LEASE_NAMESPACE, objectPath } from "../../kube/paths.js";
import type { Lease } from "../../kube/types.js";
import type { Member } from "../../survey/types.js";
import type { Clock } from "../../util/clock.js";
import { SECOND } from "../../util/duration.js";
import type { Condition } from "../waiting.js";

/** A Node reads Ready for most of a minute after its kubelet has died. Its Lease tells much sooner. */

type Kubelet = Pick<Member, "nodeName" | "facts">;

const DEFAULT_LEASE_SECONDS = 40;
const SLACK_MS = 2 * SECOND;

async function readLeases(api: ApiReader, members: readonly Kubelet[]): Promise<Map<string, Lease["spec"]>> {
  const [only] = members;
  const leases =
    only && members.length === 1
      ? [await api.find<Lease>(objectPath(Collection.leases, { namespace: NODE_LEASE_NAMESPACE, name: only.nodeName }))]
      : (await api.list<Lease>(inNamespace(Collection.leases, NODE_LEASE_NAMESPACE))).items;
  return new Map(leases.flatMap((lease) => (lease ? [[lease.metadata.name, lease.spec]] : [])));
}

function heard(
  api: ApiReader,
  members: readonly Kubelet[],
  isRecent: (member: Kubelet, lease: Lease["spec"]) => boolean,
): Condition {
  let first: Map<string, Lease["spec"]> | undefined;
  let silent = members;
  return async () => {
    if (silent.length === 0) return undefined;
    const leases = await readLeases(api, silent);
    first ??= leases;
    silent = silent.filter((member) => {
      const lease = leases.get(member.nodeName);
      return !lease || (lease.renewTime === first?.get(member.nodeName)?.renewTime && !isRecent(member, lease));
    });
    return silent[0] && `the kubelet of ${silent[0].nodeName} to renew its Lease`;
  };
}

/** Holds once each kubelet has renewed its Lease since the first try. */
export function leasesRenewed(api: ApiReader, members: readonly Kubelet[]): Condition {
  return heard(api, members, () => false);
}

/** The same, but passes a kubelet whose next renewal is not yet due. It renews four times in the Lease's duration. */
export function leasesCurrent(api: ApiReader, clock: Clock, members: readonly Kubelet[]): Condition {
  return heard(api, members, ({ facts }, { renewTime = "", leaseDurationSeconds = DEFAULT_LEASE_SECONDS }) => {
    const hostTime = clock.now() + (facts ? facts.clock.hostTime - facts.clock.adminTime : 0);
    return Math.abs(hostTime - Date.parse(renewTime)) <= (leaseDurationSeconds / 4) * SECOND + SLACK_MS;
  });
}
