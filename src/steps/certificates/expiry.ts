import type { HostFacts, NodeFacts } from "../../host/facts.js";
import { dayOf } from "../../util/duration.js";
import { InputError } from "../../util/errors.js";

export const KUBELET_CERTIFICATE = "kubelet-client";
const RENEWED =
  /^(apiserver(-(etcd|kubelet)-client)?|front-proxy-client|etcd\/(server|peer|healthcheck-client)|(admin|super-admin|controller-manager|scheduler)\.conf)$/;
const AUTHORITIES = ["ca", "front-proxy-ca", "etcd/ca"];
type Certificate = NodeFacts["certificates"][number];

export function expiryOf(facts: HostFacts | undefined, name: string): number | undefined {
  return facts?.node?.certificates.find((certificate) => certificate.name === name)?.expires;
}

/** Those that `kubeadm certs renew` covers. People keep others beside them. */
export function kubeadmCertificates(facts: HostFacts | undefined): Certificate[] {
  return facts?.node?.certificates.filter(({ name }) => RENEWED.test(name)) ?? [];
}

/** The names of kubeadm's certificates that have expired, by the host's own clock. */
export function expiredOn(facts: HostFacts | undefined): string[] {
  const now = facts?.clock.hostTime ?? 0;
  return kubeadmCertificates(facts)
    .filter(({ expires }) => expires <= now)
    .map(({ name }) => name);
}

export function refuseUnusableAuthority(hostName: string, facts: HostFacts | undefined): void {
  if (!facts?.node?.hasCaKey) {
    throw new InputError(`${hostName} does not have the cluster CA's key, so it cannot sign certificates`, {
      fix: "With an external CA, have that sign the requests that `kubeadm certs generate-csr` makes.",
    });
  }
  const dead = facts.node.certificates.find(
    ({ name, expires }) => AUTHORITIES.includes(name) && expires <= facts.clock.hostTime,
  );
  if (dead) {
    throw new InputError(`${hostName}: the authority ${dead.name} itself expired on ${dayOf(dead.expires)}`, {
      details: ["Nothing that it signs would be trusted."],
      fix: "Check the host's clock. If that is right, rotate the CA as Kubernetes' documentation describes.",
    });
  }
}
