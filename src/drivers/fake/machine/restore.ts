import { RESTORE_MANIFEST, restoreFolder } from "../../../host/etcd.js";
import { commandLineOf, commandOf, flagValue } from "../../../kube/flags.js";
import { keyOf } from "../../../kube/objects.js";
import { documentIn, mapsAt, textAt } from "../../../kube/yaml.js";
import { CommandError } from "../../../util/errors.js";
import { imageVersion, isOlder } from "../../../util/version.js";
import { KINDS } from "../api/store.js";
import { componentOf, refreshControlPlane } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import type { Machine, StaticPod } from "../state.js";
import { openSnapshot, sha256Of } from "./backups.js";
import { fileAt, pathsUnder, setFile } from "./files.js";

/** A member's data is one file, which only a restore writes. */
const DATABASE = "member/snap/db";
const LOST = "lost";

interface Database {
  cluster: string;
  /** The members' names. */
  members: string[];
  /** In base64. */
  snapshot: string;
}

function removeUnder(machine: Machine, folder: string): void {
  for (const path of pathsUnder(machine, `${folder}/`)) delete machine.files[path];
}

function move(machine: Machine, from: string, to: string): void {
  for (const path of pathsUnder(machine, `${from}/`)) {
    const file = machine.files[path];
    if (file) machine.files[to + path.slice(from.length)] = file;
  }
  removeUnder(machine, from);
}

function databaseIn(machine: Machine, dataDir: string | undefined): Database | undefined {
  const file = fileAt(machine, `${dataDir}/${DATABASE}`);
  return file && JSON.parse(file.content);
}

function dataDirOf(machine: Machine): string | undefined {
  return flagValue(commandOf(componentOf(machine, "etcd")?.content ?? ""), "data-dir");
}

export function destroyEtcdData(model: Model, machine: Machine): void {
  removeUnder(machine, `${dataDirOf(machine)}/member`);
  machine.etcdCluster = LOST;
  refreshControlPlane(model);
}

export function receiveSnapshot(machine: Machine, dataDir: string, snapshot: Buffer, sha256: string): void {
  removeUnder(machine, restoreFolder(dataDir));
  if (sha256Of(snapshot).toString("hex") !== sha256)
    throw new CommandError(`${machine.name}: could not receive the snapshot`);
  machine.files[`${restoreFolder(dataDir)}/snapshot.db`] = { content: snapshot.toString("base64"), mode: "600" };
}

export function dropRestore(model: Model, machine: Machine): void {
  if (fileAt(machine, RESTORE_MANIFEST)) setFile(model, machine, RESTORE_MANIFEST, undefined);
  for (const path of Object.keys(machine.files)) if (path.includes(`${restoreFolder("")}/`)) delete machine.files[path];
}

export function isRestorePod({ name }: StaticPod): boolean {
  return name.startsWith("kuberoll-restore-");
}

function refusalOf(command: string[], version: string | undefined): string | undefined {
  if (command[0] === "etcdctl" && !isOlder(version, "3.6.0")) return 'unknown command "restore" for "etcdctl snapshot"';
  if (flagValue(command, "bump-revision") && isOlder(version, "3.5.10")) return "unknown flag: --bump-revision";
  const own = `${flagValue(command, "name")}=${flagValue(command, "initial-advertise-peer-urls")}`;
  return flagValue(command, "initial-cluster")?.includes(own) ? undefined : `${own} is not in --initial-cluster`;
}

export function runRestoreTool(model: Model, machine: Machine, pod: StaticPod): void {
  const manifest = documentIn(pod.content);
  const [tool] = mapsAt(manifest, "spec", "initContainers");
  const folder = textAt(mapsAt(manifest, "spec", "volumes")[0], "hostPath", "path");
  const [command, version] = [commandLineOf(tool), imageVersion(textAt(tool, "image"))];
  const snapshot = fileAt(machine, `${folder}/snapshot.db`)?.content;
  const refusal = refusalOf(command, version) ?? (machine.freeBytes <= 0 ? "no space left on device" : undefined);
  if (refusal || !snapshot) {
    pod.log = `Error: ${refusal ?? "open snapshot.db: no such file or directory"}`;
    return;
  }
  const database: Database = {
    cluster: flagValue(command, "initial-cluster-token") ?? "etcd-cluster",
    members: flagValue(command, "initial-cluster")?.match(/(?<=^|,)[^=]+/g) ?? [],
    snapshot,
  };
  setFile(model, machine, `${folder}/data/${DATABASE}`, JSON.stringify(database), "600");
  pod.log = `etcd Version: ${version}`;
}

export function replaceEtcdData(machine: Machine, dataDir: string, aside: string): void {
  const folder = restoreFolder(dataDir);
  if (pathsUnder(machine, `${folder}/data/member/`).length > 0) {
    if (componentOf(machine, "etcd")?.containerId)
      throw new CommandError(`${machine.name}: etcd still has its data open`);
    if (machine.etcdCluster === undefined) machine.files[`${dataDir}/${DATABASE}`] = { content: "{}", mode: "600" };
    move(machine, `${dataDir}/member`, `${aside}/member`);
    move(machine, `${folder}/data/member`, `${dataDir}/member`);
    machine.etcdCluster = databaseIn(machine, dataDir)?.cluster;
  }
  removeUnder(machine, folder);
}

/** Once most members of a restored cluster run, the API has the snapshot's objects. */
export function adoptRestoredData(model: Model, machine: Machine): void {
  const { state, store } = model;
  const database = machine.etcdCluster !== state.restoredEtcd?.cluster && databaseIn(machine, dataDirOf(machine));
  if (!database) return;
  const { cluster, members, snapshot } = database;
  const hosts = members.flatMap((name) => model.machineOf(name) ?? []);
  const running = hosts.filter((host) => host.etcdCluster === cluster && componentOf(host, "etcd")?.ready);
  if (running.length <= members.length / 2) return;

  state.restoredEtcd = { cluster, hosts: hosts.map(({ name }) => name) };
  state.etcdAlarms = [];
  const nodes = model.tables.nodes.all();
  const { objects } = openSnapshot(Buffer.from(snapshot, "base64"));
  for (const kind of KINDS) {
    const [table, saved] = [store.table(kind), objects[kind]];
    if (!saved) continue;
    const kept = new Set(saved.map(keyOf));
    for (const key of [...table.items.keys()]) if (!kept.has(key)) table.remove(key);
    for (const object of saved) table.put(object);
  }
  const unregistered = nodes.filter(({ metadata }) => !model.tables.nodes.get(metadata.name));
  state.unregistered = Object.fromEntries(unregistered.map((node) => [node.metadata.name, node]));
  store.forgetHistory();
}
