import { X509Certificate } from "node:crypto";
import type { NodeFacts } from "../../host/facts.js";
import { clusterIdOf } from "../cluster-id.js";
import type { Sections } from "./remote.js";

export function textsByFile(output: string): Map<string, string> {
  const texts = new Map<string, string>();
  for (const [, file = "", line] of output.matchAll(/^([^\t\n]+)\t(.*)$/gm)) {
    texts.set(file, `${texts.get(file) ?? ""}${line}\n`);
  }
  return texts;
}

export function parseCertificate(pem: string | Buffer | undefined): X509Certificate | undefined {
  try {
    return pem === undefined ? undefined : new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

function field(kubeconfig: string, name: string): string | undefined {
  return kubeconfig.match(new RegExp(`^[ -]*${name}: *["']?([^"'\\s]+)`, "m"))?.[1];
}

export function adminServerIn(sections: Sections): string | undefined {
  const texts = textsByFile(sections.all("certificates")[0]?.body ?? "");
  return field(texts.get("/etc/kubernetes/admin.conf") ?? "", "server");
}

/** A kubeconfig either embeds a certificate or names its file. */
export function certificateIn(
  kubeconfig: string,
  name: "client-certificate" | "certificate-authority",
  texts: ReadonlyMap<string, string>,
): X509Certificate | undefined {
  const data = field(kubeconfig, `${name}-data`);
  return parseCertificate(data ? Buffer.from(data, "base64") : texts.get(field(kubeconfig, name) ?? ""));
}

export interface Identity extends Pick<NodeFacts, "name" | "clusterId" | "apiServer"> {
  client?: X509Certificate;
  /** The kubeconfig has a client certificate that cannot be read. `userNode` is the Node that its user is named for. */
  lost?: { userNode?: string };
}

export function readIdentity(sections: Sections): Identity {
  const { subject: path = "", body = "" } = sections.all("kubelet-identity")[0] ?? {};
  const texts = textsByFile(body);
  const kubeconfig = texts.get(path) ?? "";
  const client = certificateIn(kubeconfig, "client-certificate", texts);
  const authority = certificateIn(kubeconfig, "certificate-authority", texts);
  const isLost = !client && field(kubeconfig, "client-certificate(?:-data)?") !== undefined;
  return {
    client,
    lost: isLost ? { userNode: field(kubeconfig, "user")?.slice("system:node:".length) } : undefined,
    name: client?.subject.match(/^CN=system:node:(.+)$/m)?.[1],
    clusterId: authority && clusterIdOf(authority),
    apiServer: field(kubeconfig, "server"),
  };
}
