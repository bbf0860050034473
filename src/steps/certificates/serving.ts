import type { HostFacts } from "../../host/facts.js";
import type { Host } from "../../host/types.js";
import type { Listener } from "../../kube/flags.js";
import { apiListenerOf, commandOf, etcdListenerOf } from "../../kube/flags.js";
import { SECOND } from "../../util/duration.js";
import { awaitedApiServer } from "../gates/control-plane.js";
import { declaredPod } from "../static-pod/manifest.js";
import type { Condition } from "../waiting.js";
import { allOf } from "../waiting.js";
import { expiryOf } from "./expiry.js";

/** Holds once the host's API server, and its etcd if it has one, present the certificates on disk and are healthy. */
export function servesItsCertificates(host: Host, facts: HostFacts): Condition {
  const commandFor = (pod: string): string[] =>
    commandOf(facts.node?.manifests.find(({ content }) => declaredPod(content)?.name === pod)?.content ?? "");
  const etcd = commandFor("etcd");
  return allOf([
    ...(etcd.length > 0 ? [presents(host, "etcd", etcdListenerOf(etcd), expiryOf(facts, "etcd/server"))] : []),
    presents(host, "the API server", apiListenerOf(commandFor("kube-apiserver")), expiryOf(facts, "apiserver")),
    () => awaitedApiServer(host),
  ]);
}

function presents(host: Host, server: string, { address, port }: Listener, expires: number | undefined): Condition {
  return async () => {
    const served = await host.servedCertificateExpiry(address, port);
    if (served === undefined) return `${server} of ${host.name} to answer`;
    const isCurrent = expires !== undefined && Math.abs(served - expires) < SECOND;
    return isCurrent ? undefined : `${server} of ${host.name} to serve its new certificate`;
  };
}
