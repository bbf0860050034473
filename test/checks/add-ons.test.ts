import { describe, expect, it } from "vitest";
import { inventoryFromText } from "../../src/ansible/inventory/load.js";
import { openSite } from "../../src/app/site.js";
import { containersOf, isServing } from "../../src/kube/objects.js";
import { surveyCluster } from "../../src/survey/survey.js";
import * as addOns from "../support/add-ons.js";
import { scenario } from "../support/scenario.js";

const WORKERS = ["w1", "w2", "w3"];
const COMMON = [addOns.CERT_MANAGER, addOns.METRICS_SERVER, addOns.KUBE_PROMETHEUS_STACK, addOns.ARGO_CD].flat();

const CLUSTERS = {
  "Calico and Longhorn": {
    workloads: [...addOns.CALICO, ...addOns.ingressNginx("Deployment"), ...COMMON, ...addOns.LONGHORN],
    operators: { longhorn: { volumes: [{ name: "pvc-shared", nodes: WORKERS }] } },
  },
  "Cilium and Rook": {
    workloads: [
      ...addOns.CILIUM,
      ...addOns.ingressNginx("DaemonSet"),
      ...COMMON,
      ...addOns.rook(WORKERS),
      ...addOns.SMALL_ONES,
    ],
    operators: { rook: { nodes: WORKERS } },
  },
};

/** Metrics, silences, and dashboards that were made in the browser: without a volume claim, these are really lost. */
const TRUE_LOSSES = { alertmanager: "alertmanager-db", grafana: "storage", prometheus: "prometheus-db" };

/** Lets the fake place the pods, then adds to a copy what the fake does not model. */
async function cluster(name: string) {
  const hosts = `cp1 cp2 cp3 ${WORKERS.join(" ")}`;
  const { world } = scenario({ hosts, ...CLUSTERS[name] });
  await world.advance(30_000);
  const inventory = inventoryFromText(hosts.replace(/(\w+) ?/g, "$1 ansible_connection=fake\n"));
  const site = await openSite(inventory, { backends: [world.backend()] });
  const objects = structuredClone((await surveyCluster(site, {})).cluster.value);
  await site.close();
  const owner = { apiVersion: "longhorn.io/v1beta2", kind: "ShareManager", name: "pvc-shared", controller: true };
  for (const { metadata, spec } of objects.pods) {
    if (metadata.name.startsWith("instance-manager")) spec.volumes = addOns.INSTANCE_MANAGER_VOLUMES;
    if (metadata.name.startsWith("share-manager")) metadata.ownerReferences = [owner];
  }
  // Each Node lists only what its own pods have pulled.
  for (const { metadata, status } of objects.nodes) {
    const own = objects.pods.filter(({ spec }) => spec.nodeName === metadata.name);
    status.images = [...new Set(own.flatMap(containersOf).map(({ image }) => image))].map(addOns.pulled);
  }
  const s = scenario({ hosts, objects });
  expect(s.truth.nodes().map(({ status }) => status.images)).toEqual(objects.nodes.map(({ status }) => status.images));
  return s;
}

describe.each(Object.keys(CLUSTERS))("the usual add-ons, with %s", (name) => {
  // Most registries want a login before they answer.
  const unanswered = {
    alter: () => ({ findImages: async (images) => Object.fromEntries(images.map((it) => [it, "unknown"])) }),
  };

  it.each([
    ["answer", {}],
    ["do not answer", unanswered],
  ])("block only on data that would be lost, where registries %s", async (_, options) => {
    const s = await cluster(name);
    const { findings } = (await s.plan("", options)).exits(3).json;
    const blockers = findings.filter(({ severity }) => severity === "blocker");
    expect(
      blockers
        .map(({ id, subject, message }) => `${id} ${subject} ${message.match(/emptyDir (.*?), which/)?.[1]}`)
        .sort(),
    ).toEqual(Object.entries(TRUE_LOSSES).map(([owner, volume]) => `emptydir-data monitoring/${owner} ${volume}`));
    expect(findings.flatMap(({ id, subject }) => (id === "job-running" ? subject : []))).toEqual(
      name.includes("Longhorn") ? ["longhorn-system/nightly-backup-29000000"] : [],
    );
  });

  it("are upgraded once that is accepted, and each that has several replicas stays up", async () => {
    const s = await cluster(name);
    const several = CLUSTERS[name].workloads.filter(({ replicas = 1 }) => replicas > 1);
    const down = new Set<string>();
    s.world.observe(() => {
      const serving = s.truth.pods().filter(isServing);
      for (const { name, labels } of several)
        if (!serving.some(({ metadata }) => metadata.labels?.app === labels.app)) down.add(name);
    });
    const accepted = Object.keys(TRUE_LOSSES).map((owner) => `emptydir-data:monitoring/${owner}`);
    const { events } = (await s.upgrade(`--accept ${accepted.join(",")}`, unanswered)).exits(0);
    s.expectUpgraded();
    expect([several.length > 0, ...down]).toEqual([true]);
    expect(events.filter(({ type, pod }) => type === "pod-evicted" && /admission|nightly-backup/.test(pod))).toEqual(
      [],
    );
  });
});
