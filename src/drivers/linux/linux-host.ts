import type { Host } from "../../host/types.js";
import { ApiServer } from "./api.js";
import { configArchive } from "./archive.js";
import { etcdHealth, etcdSnapshot } from "./etcd.js";
import { facts, installedPackages } from "./facts/index.js";
import * as files from "./files.js";
import { findImages } from "./images.js";
import { findUpdates } from "./install/os-patch.js";
import { findRelease } from "./install/releases.js";
import { jobScript } from "./job-scripts.js";
import { jobStatus, removeJob, startJob, tidy } from "./jobs.js";
import { renderManifests } from "./kubeadm.js";
import { kubeletLog, restartKubelet, saveKubelet } from "./kubelet.js";
import { installKubeletCertificate, requestKubeletCertificate, signKubeletCertificate } from "./kubelet-certificate.js";
import { claimLock, readJournal, readLock, releaseLock, writeJournal } from "./lock.js";
import { canConnect, http, servedCertificateExpiry } from "./network.js";
import type { Remote } from "./remote.js";
import { signalContainer, staticPodLog, stopContainer } from "./runtime.js";
import { staticContainers } from "./static-containers.js";
import { controlService, reboot, serviceState } from "./system.js";

export interface LinuxHost extends Host {
  /** Drops the connections to its API server. The transport is its owner's to close. */
  close(): Promise<void>;
}

/** A Linux host with systemd, reached by any transport. */
export function linuxHost(remote: Remote): LinuxHost {
  const api = new ApiServer(remote);
  return {
    name: remote.name,
    facts: (options) => facts(remote, options),
    installedPackages: () => installedPackages(remote),

    readFile: async (path) => (await files.readFiles(remote, [path]))[0],
    readFolder: (path) => files.readFolder(remote, path),
    exists: (path) => files.exists(remote, path),
    writeFile: (path, content, options) => files.writeFile(remote, path, content, options),
    removeFile: (path) => files.removeFile(remote, path),
    pushBinary: (version, fileName, content) => files.pushBinary(remote, version, fileName, content),
    restoreManifest: (backupPath) => files.restoreManifest(remote, backupPath),
    configArchive: () => configArchive(remote),

    findRelease: (wanted, source) => findRelease(remote, wanted, source),
    findUpdates: (choices) => findUpdates(remote, choices),
    findImages: (images) => findImages(remote, images),
    renderManifests: (request) => renderManifests(remote, request),

    startJob: async (id, job) => startJob(remote, id, job.kind, jobScript(job)),
    jobStatus: (id, waitMs) => jobStatus(remote, id, waitMs),
    removeJob: (id) => removeJob(remote, id),
    tidy: () => tidy(remote),

    staticContainers: () => staticContainers(remote, () => facts(remote)),
    stopContainer: (id) => stopContainer(remote, id),
    signalContainer: (id) => signalContainer(remote, id),
    staticPodLog: (pod, lines) => staticPodLog(remote, pod, lines),

    kubeletLog: (lines) => kubeletLog(remote, lines),
    saveKubelet: (version, options) => saveKubelet(remote, version, options?.afresh),
    restartKubelet: () => restartKubelet(remote),
    requestKubeletCertificate: (nodeName) => requestKubeletCertificate(remote, nodeName),
    signKubeletCertificate: (request) => signKubeletCertificate(remote, request),
    installKubeletCertificate: (certificate) => installKubeletCertificate(remote, certificate),

    serviceState: (name) => serviceState(remote, name),
    controlService: (name, action) => controlService(remote, name, action),
    reboot: (bootId) => reboot(remote, bootId),

    http: (request) => http(remote, request),
    canConnect: (address, port) => canConnect(remote, address, port),
    servedCertificateExpiry: (address, port) => servedCertificateExpiry(remote, address, port),

    readLock: () => readLock(remote),
    claimLock: (record) => claimLock(remote, record),
    releaseLock: (token) => releaseLock(remote, token),
    readJournal: () => readJournal(remote),
    writeJournal: (epoch, lines, mode) => writeJournal(remote, epoch, lines, mode),

    etcdHealth: () => etcdHealth(remote),
    etcdSnapshot: () => etcdSnapshot(remote),

    apiGet: (path) => api.request({ method: "GET", path }),
    apiRequest: (request) => api.request(request),
    apiWatch: (path, onEvent, signal) => api.watch(path, onEvent, signal),
    close: () => api.close(),
  };
}
