import type { HostFacts } from "../../host/facts.js";
import type { Host } from "../../host/types.js";
import { SECOND } from "../../util/duration.js";
import { attempt } from "../../util/reading.js";
import { declaredPod } from "../static-pod/manifest.js";
import type { Condition } from "../waiting.js";
import { allOf } from "../waiting.js";
import { expiryOf } from "./expiry.js";

interface Listener {
  address: string;
  port: number;
}

/** Holds once the host's API server, and its etcd if it has one, present the certificates on disk and are healthy. */
export function servesItsCertificates(host: Host, facts: HostFacts): Condition {
  const etcd = manifestOf(facts, "etcd");
  const apiServer = manifestOf(facts, "kube-apiserver") ?? "";
  return allOf([
    ...(etcd ? [presents(host, "etcd", etcdListener(etcd), expiryOf(facts, "etcd/server"))] : []),
    presents(host, "the API server", apiListener(apiServer), expiryOf(facts, "apiserver")),
    async () => {
      const reply = await attempt(() => host.apiGet("/readyz"));
      return reply.value?.status === 200 ? undefined : `the API server of ${host.name} to be ready`;
    },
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

function manifestOf(facts: HostFacts, pod: string): string | undefined {
  return facts.node?.manifests.find(({ content }) => declaredPod(content)?.name === pod)?.content;
}

function flagIn(manifest: string, name: string): string | undefined {
  return new RegExp(`^[^#\\n]*--${name}=([^\\s"']+)`, "m").exec(manifest)?.[1];
}

function apiListener(manifest: string): Listener {
  return {
    address: reachable(flagIn(manifest, "bind-address")),
    port: Number(flagIn(manifest, "secure-port") ?? 6443),
  };
}

function etcdListener(manifest: string): Listener {
  const [, address, port = 2379] =
    /https:\/\/\[?([^\],]+)\]?:(\d+)/.exec(flagIn(manifest, "listen-client-urls") ?? "") ?? [];
  return { address: reachable(address), port: Number(port) };
}

function reachable(bound: string | undefined): string {
  return bound === undefined || bound === "0.0.0.0" || bound === "::" ? "127.0.0.1" : bound;
}
