import { expect, it } from "vitest";
import { ApiClient } from "../../../src/kube/client.js";
import { applyMerge } from "../../../src/kube/patches.js";
import { keepingObjects } from "../../../src/steps/upgrade/edits/kept-objects.js";

const SERVICE = "/api/v1/namespaces/kube-system/services/kube-dns";
const ZONES = "/api/v1/namespaces/kube-system/configmaps/coredns";
const ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system%3Acoredns";
const [OLD_RULE, NEW_RULE, OUR_RULE] = ["pods", "endpointslices", "nodes"].map((name) => ({ resources: [name] }));

it.each([
  ["succeeds", undefined],
  ["fails", new Error("post-upgrade")],
])("what kubeadm drops comes back beside what it adds, when it %s", async (_, failure) => {
  const objects = {
    [SERVICE]: { metadata: {}, spec: { trafficDistribution: "PreferClose" } },
    [ZONES]: { metadata: {}, data: { Corefile: "old", "shop.db": "zone" } },
    [ROLE]: { metadata: {}, rules: [OLD_RULE, OUR_RULE] },
  };
  const api = new ApiClient([
    {
      apiGet: async (path) => ({ status: objects[path] ? 200 : 404, body: objects[path] }),
      async apiRequest({ path, body }) {
        objects[path] = applyMerge(objects[path], body);
        return { status: 200, body: objects[path] };
      },
    },
  ]);
  const context = { api, run: { directApi: api }, journal: { remember: (_key, find) => find(), set() {} } };

  const outcome = await keepingObjects(context, async () => {
    objects[SERVICE].spec = {};
    objects[ZONES].data = { Corefile: "migrated" };
    objects[ROLE].rules = [OLD_RULE, NEW_RULE];
    if (failure) throw failure;
  }).catch((error) => error);

  expect([outcome, objects[SERVICE].spec, objects[ZONES].data, objects[ROLE].rules]).toEqual([
    failure,
    { trafficDistribution: "PreferClose" },
    { Corefile: "migrated", "shop.db": "zone" },
    [OLD_RULE, NEW_RULE, OUR_RULE],
  ]);
});
