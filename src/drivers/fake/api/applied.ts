import { resourceOf } from "../../../kube/releases/lookup.js";
import type { ApiResponse } from "../../../kube/types.js";
import type { Model } from "../model.js";

/** Lists what kubectl applied, of kinds that the fake otherwise knows nothing of. Undefined if that path serves none. */
export function listApplied({ state }: Model, path: string): ApiResponse | undefined {
  const items = (state.applied ?? []).flatMap(({ servedAs, ...manifest }) => {
    const served = [manifest.apiVersion, servedAs ?? manifest.apiVersion.replace(/[^/]+$/, "v1")];
    if (!served.some((version) => path.split("?")[0] === `/apis/${version}/${resourceOf(manifest.kind)}`)) return [];
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(manifest) };
    return [{ metadata: { ...manifest.metadata, annotations } }];
  });
  return items.length > 0 ? { status: 200, body: { kind: "List", metadata: {}, items } } : undefined;
}
