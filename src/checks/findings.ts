import type { NodeFacts } from "../host/facts.js";
import type { Member, Survey } from "../survey/types.js";
import { groupBy } from "../util/collections.js";
import { listOf, plural } from "../util/text.js";
import type { Finding } from "./types.js";

export const CLUSTER = "cluster";

/** More hosts than this with the same finding are reported together. */
const MOST_HOSTS = 10;

export type Draft = Omit<Finding, "subject">;
export type ReachedMember = Member & Required<Pick<Member, "facts">>;

/** For a check whose fault would stop the run anyway, before any change. */
export function skipped(what: string, reason: string, subject: string = CLUSTER): Finding {
  return {
    id: "check-skipped",
    severity: "warning",
    subject,
    message: `Could not check ${what}: ${reason}`,
    fix: "Remove the cause and plan again, or check it by hand.",
  };
}

/** For a check that is all that stands between the run and harm. */
export function unchecked(what: string, reason: string, subject: string = CLUSTER): Finding {
  const ifAccepted = "The run goes ahead without that check.";
  return { ...skipped(what, reason, subject), severity: "blocker", ifAccepted, transient: true };
}

/** Gives the inventory's names for these Nodes. */
export type HostsOf = (nodeNames: readonly (string | undefined)[]) => string[];

export function hostNamesIn({ members }: Survey): HostsOf {
  const names = new Map(members.map(({ nodeName, name }) => [nodeName, name]));
  return (nodeNames) => [...new Set(nodeNames)].flatMap((nodeName) => names.get(nodeName ?? "") ?? []);
}

export function perMember<M extends { name: string }>(
  members: readonly M[],
  examine: (member: M) => Draft[],
): Finding[] {
  const findings = members.flatMap((member) => examine(member).map((draft) => ({ ...draft, subject: member.name })));
  const alike = groupBy(findings, ({ id, severity, fix, transient }) => `${id} ${severity} ${transient} ${fix}`);
  return [...alike.values()].flatMap((group) => {
    const [first] = group;
    const hosts = [...new Set(group.map(({ subject }) => subject))];
    if (!first || hosts.length <= MOST_HOSTS) return group;
    const message = `${plural(hosts.length, "host")} (${listOf(hosts)}). On ${first.subject}: ${first.message}`;
    return [{ ...first, subject: CLUSTER, hosts, message }];
  });
}

export function reached(members: readonly Member[]): ReachedMember[] {
  return members.filter((member): member is ReachedMember => member.facts !== undefined);
}

/** For the members whose hosts were reached. The others are the membership check's. */
export function perHost(
  members: readonly Member[],
  examine: (node: NodeFacts, member: ReachedMember) => Draft[],
): Finding[] {
  return perMember(reached(members), (member) => examine(member.facts.node, member));
}
