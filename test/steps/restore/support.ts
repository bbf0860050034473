import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { openSnapshot, type SavedEtcd, sha256Of } from "../../../src/drivers/fake/machine/backups.js";
import { isReady } from "../../../src/kube/objects.js";
import { type CommandOptions, type ScenarioSpec, scenario } from "../../support/scenario.js";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";

/** A cluster with the ConfigMap `before`, then a backup as /etcd.db, then the ConfigMap `after`. */
export async function backedUp(spec: ScenarioSpec = {}) {
  const cluster = scenario({ hosts: "cp1 cp2 cp3 w1", ...spec });
  const { world, truth, run } = cluster;
  const members = truth.hosts().flatMap(({ name, role }) => (role === "control-plane" ? name : []));
  const create = (name: string) =>
    world.request({ method: "POST", path: CONFIG_MAPS, body: { kind: "ConfigMap", metadata: { name } } });
  const fileAt = (path: string) => truth.adminFiles().get(path.replace("fake:", "")) as Buffer;
  async function backUp(as: string) {
    const { summary } = (await run("run backup --yes --json")).exits(0);
    world.writeAdminFile(as, fileAt(summary.backups.find(({ kind }) => kind === "etcd").path));
  }
  create("before");
  await backUp("/etcd.db");
  create("after");
  cluster.calls.length = 0;

  const objects = () =>
    truth.objects("configMaps").flatMap(({ metadata }) => (metadata.namespace === "default" ? metadata.name : []));
  const filesOn = (host: string) => Object.keys(JSON.parse(world.save()).state.machines[host].files);
  return {
    ...cluster,
    members,
    create,
    backUp,
    fileAt,
    objects,
    filesOn,
    destroy() {
      for (const name of members) world.destroyEtcdData(name);
    },
    restore: (flags = "", options?: CommandOptions) =>
      run(
        `run restore --yes --json ${flags.includes("snapshot=") ? "" : "-e snapshot=/etcd.db "}${flags}`.trim(),
        options,
      ),
    /** Makes /etcd.db say other things of itself. */
    alter(content: Partial<SavedEtcd["content"]>) {
      const saved = openSnapshot(fileAt("/etcd.db"));
      const data = gzipSync(JSON.stringify({ ...saved, content: { ...saved.content, ...content } }));
      world.writeAdminFile("/etcd.db", Buffer.concat([data, sha256Of(data)]));
    },
    expectRestored(names = ["before"], hosts = members) {
      expect([objects(), truth.isApiUp, truth.hasLeaders, truth.harms]).toEqual([names, true, true, []]);
      expect(truth.nodes().filter((node) => !isReady(node))).toEqual([]);
      for (const host of hosts) {
        expect(Object.keys(truth.host(host).staticPods)).toHaveLength(4);
        expect(filesOn(host).filter((path) => /kuberoll-restore|stopped-manifests/.test(path))).toEqual([]);
      }
    },
  };
}
