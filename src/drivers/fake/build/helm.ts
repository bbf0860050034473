import { gzipSync } from "node:zlib";
import type { Model } from "../model.js";
import type { HelmRevisionSpec } from "../spec.js";

/** As Helm's storage drivers write it. */
export function addHelmRevision(model: Model, spec: HelmRevisionSpec): void {
  const { revision = 1, status = "deployed", driver = "secret", manifest = "", hooks, values } = spec;
  const [namespace, name = ""] = spec.name.split("/");
  const record = { name, namespace, version: revision, info: { status }, config: values, manifest, hooks };
  const release = spec.record ?? gzipSync(JSON.stringify(record)).toString("base64");
  const labels = { owner: "helm", name, status, version: String(revision) };
  const metadata = { name: `sh.helm.release.v1.${name}.v${revision}`, namespace, labels };
  const secret = { metadata, type: "helm.sh/release.v1", data: { release: Buffer.from(release).toString("base64") } };
  if (driver === "secret") model.tables.secrets.put(secret);
  else model.tables.configMaps.put({ metadata, data: { release } });
}
