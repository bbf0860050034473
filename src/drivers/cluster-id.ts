import { createHash, type X509Certificate } from "node:crypto";

/** It goes by the CA's key, which a renewal of the certificate keeps. */
export function clusterIdOf({ publicKey }: X509Certificate): string {
  return createHash("sha256")
    .update(publicKey.export({ type: "spki", format: "der" }))
    .digest("hex");
}
