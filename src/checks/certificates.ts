import { type NodeFacts, UNREADABLE } from "../host/facts.js";
import { DAY, dayOf } from "../util/duration.js";
import { listOf } from "../util/text.js";
import { type Draft, perHost, type ReachedMember } from "./findings.js";
import { ahead, involved } from "./situation.js";
import type { CheckInput, Finding } from "./types.js";

export const NOTICE_MS = 30 * DAY;
const AUTHORITY_NOTICE_MS = 180 * DAY;

type Certificates = NodeFacts["certificates"];

const RENEW = "Run `kuberoll run renew-certs`, which needs only SSH.";
const ROTATE = "Replace the certificate authority by hand: neither kubeadm nor kuberoll can renew one.";

export function checkCertificates(input: CheckInput): Finding[] {
  const changing = new Set(input.changing.map(({ name }) => name));
  return perHost(involved(input), (node, member) => {
    const { hostTime } = member.facts.clock;
    const expired = node.certificates.filter(({ expires }) => expires <= hostTime);
    const blocks = input.path.length > 0 || (input.restores === true && member.isControlPlane);
    if (expired.length > 0) return [expiredDraft(expired, member, blocks)];
    const isRenewed =
      node.hasCaKey && changing.has(member.name) && ahead(input.path, member.components["kube-apiserver"]).length > 0;
    return expiringDrafts(member, isRenewed && member.isControlPlane);
  });
}

function describe(certificates: Certificates): { names: string; day: string } {
  const names = listOf(certificates.map(({ name }) => name));
  return { names, day: dayOf(Math.min(...certificates.map(({ expires }) => expires))) };
}

function renewal({ isControlPlane, facts }: ReachedMember): string {
  return isControlPlane && !facts.node.hasCaKey ? "Have your external certificate authority issue new ones." : RENEW;
}

/** Only an upgrade or a restore is blocked: the playbook that renews them must be able to run. */
function expiredDraft(expired: Certificates, member: ReachedMember, blocks: boolean): Draft {
  const dated = expired.filter(({ expires }) => expires !== UNREADABLE);
  const problems: string[] = [];
  if (dated.length > 0) {
    const { names, day } = describe(dated);
    problems.push(`Certificates on ${member.name} have expired, the first on ${day}: ${names}.`);
  }
  if (dated.length < expired.length) {
    problems.push(`The client certificate of the kubelet on ${member.name} is missing or cannot be read.`);
  }
  return {
    id: "certificate-expired",
    severity: blocks ? "blocker" : "warning",
    message: problems.join(" "),
    fix: expired.some(({ isAuthority }) => isAuthority) ? ROTATE : renewal(member),
  };
}

function expiringDrafts(member: ReachedMember, isRenewed: boolean): Draft[] {
  const { node, clock } = member.facts;
  const soon = node.certificates.filter(
    ({ expires, isAuthority }) => expires - clock.hostTime < (isAuthority ? AUTHORITY_NOTICE_MS : NOTICE_MS),
  );
  const draft = (certificates: Certificates, fix: string): Draft[] => {
    if (certificates.length === 0) return [];
    const { names, day } = describe(certificates);
    const message = `Certificates on ${member.name} expire from ${day}: ${names}.`;
    return [{ id: "certificate-expiring", severity: "warning", message, fix }];
  };
  const leaves = soon.filter(({ isAuthority }) => !isAuthority);
  const byKubeadm = isRenewed && leaves.every(({ name }) => name !== "kubelet-client");
  return [
    ...draft(
      soon.filter(({ isAuthority }) => isAuthority),
      ROTATE,
    ),
    ...draft(leaves, byKubeadm ? "Upgrade before then: kubeadm renews them as it goes." : renewal(member)),
  ];
}
