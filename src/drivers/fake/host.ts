import { buffer } from "node:stream/consumers";
import { MANIFESTS_DIR } from "../../host/facts.js";
import type { Host, Job, LockRecord, LockState, ServiceAction } from "../../host/types.js";
import type { ApiRequest, ApiResponse } from "../../kube/types.js";
import { groupBy } from "../../util/collections.js";
import { SECOND } from "../../util/duration.js";
import { CommandError } from "../../util/errors.js";
import { isWorking } from "./cluster/control-plane.js";
import { FakeHostReader, unitName } from "./host-reader.js";
import { configArchive, etcdSnapshot } from "./machine/backups.js";
import {
  ETCD_COPY_PREFIX,
  fileAt,
  KUBELET_CONFIG,
  KUBELET_DROP_IN,
  KUBELET_FLAGS,
  pathsUnder,
  setFile,
} from "./machine/files.js";
import { startJob } from "./machine/jobs.js";
import { CERTIFICATE_LIFE_MS } from "./machine/kubeadm.js";
import { restartKubelet, stopKubelet } from "./machine/kubelet.js";
import { claimLock, writeLines } from "./machine/lock.js";
import { dropRestore, receiveSnapshot, replaceEtcdData } from "./machine/restore.js";
import { podsWith, signalStaticPod, stopStaticPods } from "./machine/static-pods.js";
import type { Machine } from "./state.js";

function pem(label: string, text: string): string {
  return `-----BEGIN ${label}-----\n${Buffer.from(text).toString("base64")}\n-----END ${label}-----\n`;
}

function textOf(pemText: string): string {
  return Buffer.from(pemText.split("\n")[1] ?? "", "base64").toString();
}

export class FakeHost extends FakeHostReader implements Host {
  startJob(id: string, job: Job): Promise<void> {
    return this.write("startJob", [id, job], (machine) => {
      if (!/^[a-z0-9-]+$/.test(id)) throw this.error(`${JSON.stringify(id)} is not a job id`);
      startJob(this.model, machine, id, job);
    });
  }

  removeJob(id: string): Promise<void> {
    return this.write("removeJob", [id], ({ jobs }) => {
      if (jobs[id]?.state !== "running") delete jobs[id];
    });
  }

  writeFile(path: string, content: string | Uint8Array, options?: { mode?: string }): Promise<void> {
    return this.write("writeFile", [path, content, options], (machine) => {
      setFile(this.model, machine, path, Buffer.from(content).toString(), options?.mode?.replace(/^0(?=...)/, ""));
    });
  }

  removeFile(path: string): Promise<void> {
    return this.write("removeFile", [path], (machine) => setFile(this.model, machine, path, undefined));
  }

  async pushBinary(version: string, fileName: string, content: AsyncIterable<Uint8Array>): Promise<void> {
    await buffer(content);
    await this.write("pushBinary", [version, fileName], ({ pushed }) => pushed.push(`${version}/${fileName}`));
  }

  saveKubelet(version: string, options?: { afresh: boolean }): Promise<void> {
    return this.write("saveKubelet", [version], ({ keptKubelets, files }) => {
      const kept = [KUBELET_CONFIG, KUBELET_FLAGS, KUBELET_DROP_IN];
      if (options?.afresh) delete keptKubelets[version];
      keptKubelets[version] ??= Object.fromEntries(Object.entries(files).filter(([path]) => kept.includes(path)));
    });
  }

  restartKubelet(): Promise<void> {
    return this.write("restartKubelet", [], (machine) => this.startKubelet(machine));
  }

  controlService(name: string, action: ServiceAction): Promise<void> {
    return this.write("controlService", [name, action], (machine) => {
      const unit = unitName(name);
      const service = machine.services[unit] ?? { active: false, enabled: unit === "kubelet" };
      machine.services[unit] = service;
      if (action === "enable" || action === "disable") service.enabled = action === "enable";
      else if (unit !== "kubelet") service.active = action !== "stop";
      else if (action === "stop") stopKubelet(this.model, machine);
      else if (action === "restart" || !machine.kubelet.running) this.startKubelet(machine);
    });
  }

  reboot(bootId: string): Promise<void> {
    return this.write("reboot", [bootId], () =>
      this.model.later(2 * SECOND, { type: "power-off", subject: this.name, token: bootId }),
    );
  }

  stopContainer(id: string): Promise<void> {
    return this.write("stopContainer", [id], (machine) => stopStaticPods(this.model, machine, podsWith(machine, id)));
  }

  signalContainer(id: string): Promise<void> {
    return this.write("signalContainer", [id], (machine) => {
      for (const pod of podsWith(machine, id)) signalStaticPod(this.model, machine, pod);
    });
  }

  tidy(): Promise<void> {
    return this.write("tidy", [], (machine) => {
      dropRestore(this.model, machine);
      const jobs = Object.fromEntries(Object.entries(machine.jobs).filter(([, { state }]) => state === "running"));
      Object.assign(machine, { staged: [], pushed: [], keptKubelets: {}, containerdStage: undefined, jobs });
    });
  }

  requestKubeletCertificate(nodeName: string): Promise<string> {
    return this.write("requestKubeletCertificate", [nodeName], () => pem("CERTIFICATE REQUEST", nodeName));
  }

  signKubeletCertificate(request: string): Promise<string> {
    return this.read("signKubeletCertificate", [request], ({ role }) => {
      if (role !== "control-plane") throw this.error("it has no key of the cluster's CA");
      return pem("CERTIFICATE", `${textOf(request)} ${this.model.now + CERTIFICATE_LIFE_MS}`);
    });
  }

  installKubeletCertificate(certificate: string): Promise<void> {
    return this.write("installKubeletCertificate", [certificate], (machine) => {
      const [nodeName, expires] = textOf(certificate).split(" ");
      if (nodeName !== machine.nodeName) throw this.error("the certificate does not match the kubelet's key");
      machine.certificates["kubelet-client"] = Number(expires);
    });
  }

  pruneEtcdCopies(): Promise<{ path: string; bytes: number }[]> {
    return this.write("pruneEtcdCopies", [], (machine) => {
      const copies = groupBy(pathsUnder(machine, ETCD_COPY_PREFIX), (file) => file.split("/").slice(0, 5).join("/"));
      return [...copies].slice(0, -1).map(([path, files]) => {
        const bytes = files.reduce((sum, file) => sum + (fileAt(machine, file)?.content.length ?? 0), 0);
        for (const file of files) setFile(this.model, machine, file, undefined);
        return { path, bytes };
      });
    });
  }

  restoreManifest(backupPath: string): Promise<void> {
    return this.write("restoreManifest", [backupPath], (machine) => {
      const path = MANIFESTS_DIR + backupPath.slice(backupPath.lastIndexOf("/"));
      if (fileAt(machine, path)) return;
      const backup = fileAt(machine, backupPath);
      if (!backup) throw this.error(`${backupPath} does not exist`);
      setFile(this.model, machine, path, backup.content, "600");
    });
  }

  claimLock(record: LockRecord): Promise<LockState> {
    return this.write("claimLock", [record], (machine) => claimLock(this.model, machine, record));
  }

  releaseLock(token: string): Promise<void> {
    return this.write("releaseLock", [token], ({ lock }) => {
      if (lock?.record.token === token) lock.released = true;
    });
  }

  writeJournal(epoch: number, lines: string[], mode: "append" | "replace"): Promise<boolean> {
    return this.write("writeJournal", [epoch, lines, mode], (machine) =>
      writeLines(machine, "journal", epoch, lines, mode),
    );
  }

  writeHistory(epoch: number, lines: string[], mode: "append" | "replace"): Promise<boolean> {
    return this.write("writeHistory", [epoch, lines, mode], (machine) =>
      writeLines(machine, "history", epoch, lines, mode),
    );
  }

  async *etcdSnapshot(): AsyncIterable<Uint8Array> {
    const snapshot = await this.read("etcdSnapshot", [], (machine) => {
      if (!this.model.state.externalEtcd && !isWorking(this.model, machine, "etcd"))
        throw this.error("etcd does not answer");
      return etcdSnapshot(this.model);
    });
    // Split inside the checksum, as a network may.
    yield snapshot.subarray(0, -20);
    yield snapshot.subarray(-20);
  }

  async receiveSnapshot(dataDir: string, content: AsyncIterable<Uint8Array>, sha256: string): Promise<void> {
    const snapshot = await buffer(content);
    await this.write("receiveSnapshot", [dataDir, sha256], (machine) =>
      receiveSnapshot(machine, dataDir, snapshot, sha256),
    );
  }

  replaceEtcdData(dataDir: string, aside: string): Promise<void> {
    return this.write("replaceEtcdData", [dataDir, aside], (machine) => replaceEtcdData(machine, dataDir, aside));
  }

  async *configArchive(): AsyncIterable<Uint8Array> {
    yield await this.read("configArchive", [], configArchive);
  }

  apiRequest(request: ApiRequest): Promise<ApiResponse> {
    return this.link.request("apiRequest", request);
  }

  private write<T>(method: keyof Host, args: unknown[], perform: (machine: Machine) => T): Promise<T> {
    return this.link.call(method, args, true, perform);
  }

  private startKubelet(machine: Machine): void {
    restartKubelet(this.model, machine);
    if (machine.unitAwaitsKubelet && machine.kubelet.problem) throw this.error("could not restart the kubelet");
  }

  private error(message: string): CommandError {
    return new CommandError(`${this.name}: ${message}`);
  }
}
