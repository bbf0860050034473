import { isDeepStrictEqual } from "node:util";
import type { ApiClient } from "../../../kube/client.js";
import { applyMerge } from "../../../kube/patches.js";
import { Collection, objectPath, systemPath } from "../../../kube/paths.js";
import { type Doc, mapsAt, withValue } from "../../../kube/yaml.js";
import { playEntry } from "../../../survey/journal-entries.js";
import { attempt } from "../../../util/reading.js";
import type { HostContext, StepContext } from "../../context.js";
import {
  COREDNS_PATH,
  COREDNS_ROLE_PATH,
  converge,
  DNS_SERVICE_PATH,
  KUBE_PROXY_PATH,
  removeIfPresent,
  type SavedObject,
  saveObjects,
} from "./saved-addons.js";

const KEPT = playEntry<SavedObject[]>("kept-objects");

/** Every kubeadm writes these the same, so they end as they began. Hardening removes or narrows the bindings. */
const WHOLE = [
  objectPath(Collection.roleBindings, { namespace: "kube-public", name: "kubeadm:bootstrap-signer-clusterinfo" }),
  ...["get-nodes", "kubelet-bootstrap", "node-autoapprove-bootstrap", "node-autoapprove-certificate-rotation"].map(
    (name) => objectPath(Collection.clusterRoleBindings, { name: `kubeadm:${name}` }),
  ),
  DNS_SERVICE_PATH,
];

/** These are kubeadm's to change. They get back the annotations, data and rules that it dropped. */
const ADDED_TO = [
  systemPath(Collection.configMaps, "coredns"),
  systemPath(Collection.configMaps, "kube-proxy"),
  COREDNS_ROLE_PATH,
  COREDNS_PATH,
  KUBE_PROXY_PATH,
];

async function save(api: ApiClient): Promise<SavedObject[]> {
  const objects = await saveObjects(api, [...WHOLE, ...ADDED_TO]);
  return objects.flatMap(({ path, content }) => {
    if (WHOLE.includes(path)) return [{ path, content }];
    // A workload's labels and spec are compared for the plan, where their loss may have been accepted.
    return content ? [{ path, content: applyMerge(content, { metadata: { labels: null }, spec: null }) }] : [];
  });
}

function withAdditions(saved: Doc, current: Doc): Doc {
  const rules = mapsAt(current, "rules");
  const dropped = mapsAt(saved, "rules").filter((rule) => !rules.some((other) => isDeepStrictEqual(other, rule)));
  const merged = applyMerge(saved, current);
  return dropped.length > 0 ? withValue(merged, ["rules"], [...rules, ...dropped]) : merged;
}

async function putBack(api: ApiClient, objects: readonly SavedObject[]): Promise<void> {
  await Promise.all(
    objects.map(({ path, content }) =>
      content
        ? converge(api, path, (current) => (WHOLE.includes(path) ? content : withAdditions(content, current)))
        : removeIfPresent(api, path),
    ),
  );
}

/** For a run that was cut short in kubeadm. */
export function putBackObjects({ api, journal }: HostContext): Promise<void> {
  return putBack(api, journal.get(KEPT) ?? []);
}

/**
 * Runs a control plane's kubeadm, then undoes what it did to objects that take no patch. Its `bootstrap-token` phase
 * is not skipped instead: only newer kubeadms can, and that phase is where a release adds the bindings that it needs.
 */
export async function keepingObjects({ api, journal, run }: StepContext, kubeadm: () => Promise<void>): Promise<void> {
  const objects = await journal.remember(KEPT, () => save(api));
  try {
    await kubeadm();
  } catch (error) {
    await attempt(() => putBack(run.directApi, objects));
    throw error;
  }
  await putBack(api, objects);
  await journal.set(KEPT, undefined);
}
