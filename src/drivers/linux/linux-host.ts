import { posix } from "node:path";
import type { Host } from "../../host/types.js";
import { MINUTE } from "../../util/duration.js";
import { sh } from "../../util/shell.js";
import { ApiServer } from "./api.js";
import { askContainerd, findContainerd } from "./containerd.js";
import { etcdHealth, etcdSnapshot, externalEtcdOf, receiveSnapshot, replaceEtcdData } from "./etcd.js";
import { facts, installedPackages } from "./facts/index.js";
import * as files from "./files.js";
import { findImages } from "./images.js";
import { jobStatus, startJob } from "./jobs.js";
import { claimLock, readLines, readLock, releaseLock, writeLines } from "./lock.js";
import { canConnect, http, servedCertificateExpiry } from "./network.js";
import { findRelease, findUpdates } from "./packages.js";
import { askKubeadm, askKubelet, renderManifests } from "./programs.js";
import { checked, type Remote, run, script } from "./remote.js";
import { staticContainers } from "./static-containers.js";

export interface LinuxHost extends Host {
  /** Drops the connections to its API server. The transport is its owner's to close. */
  close(): Promise<void>;
}

/** A Linux host with systemd, reached by any transport. */
export function linuxHost(remote: Remote): LinuxHost {
  const api = new ApiServer(remote);
  const change = async (what: string, text: string): Promise<void> => void (await run(remote, what, text));
  const externalEtcd = externalEtcdOf(() => host);
  const host: LinuxHost = {
    name: remote.name,
    facts: (options) => facts(remote, options),
    installedPackages: () => installedPackages(remote),

    readFile: async (path) => (await files.readFiles(remote, [path]))[0],
    readFolder: (path) => files.readFolder(remote, path),
    exists: async (path) => (await run(remote, `look for ${path}`, sh`if [ -e ${path} ]; then echo yes; fi`)) !== "",
    freeBytes: (path) => files.freeBytes(remote, path),
    writeFile: (path, content, options) => files.writeFile(remote, path, content, options),
    removeFile: (path) => change(`remove ${path}`, sh`rm -f -- ${path}`),
    pushBinary: (version, fileName, content) => files.pushBinary(remote, version, fileName, content),
    restoreManifest: (backup) => change(`restore ${posix.basename(backup)}`, script("restore-manifest", backup)),
    pruneEtcdCopies: () => files.pruneEtcdCopies(remote),
    configArchive: () => files.configArchive(remote),

    findRelease: (wanted, source) => findRelease(remote, wanted, source),
    findUpdates: (choices) => findUpdates(remote, choices),
    findImages: (images) => findImages(remote, images),
    renderManifests: (request) => renderManifests(remote, request),
    askKubelet: (version, question) => askKubelet(remote, version, question),
    askInstalledKubelet: (question) => askKubelet(remote, undefined, question),
    askKubeadm: (version, request) => askKubeadm(remote, version, request),
    findContainerd: (query) => findContainerd(remote, query),
    askContainerd: (version) => askContainerd(remote, version),

    startJob: (id, job) => startJob(remote, id, job),
    jobStatus: (id, waitMs) => jobStatus(remote, id, waitMs),
    removeJob: async (id) => change(`remove the job ${id}`, script("remove-job", checked("job", id))),
    tidy: () => change("clean up", script("clean-up")),

    staticContainers: () => staticContainers(remote),
    stopContainer: async (id) =>
      change(`stop the container ${id.slice(0, 12)}`, script("stop-container", checked("container", id))),
    signalContainer: async (id) =>
      change(`signal the container ${id.slice(0, 12)}`, script("signal-container", checked("container", id))),
    async staticPodLog(pod, lines) {
      const log = await run(remote, `read the log of ${pod}`, script("static-pod-log", pod, lines));
      return log.replace(/^\S+ std(?:out|err) [FP] /gm, "");
    },

    kubeletLog: (lines) =>
      run(remote, "read the kubelet's log", sh`journalctl -q -u kubelet -n ${lines} -o cat --no-pager`),
    saveKubelet: async (version, { afresh } = { afresh: false }) =>
      change(`keep a copy of kubelet ${version}`, script("save-kubelet", checked("version", version), afresh === true)),
    restartKubelet: () => change("restart the kubelet", script("restart-kubelet")),
    requestKubeletCertificate: async (node) =>
      run(remote, "make a key for the kubelet", script("request-kubelet-certificate", checked("node", node))),
    signKubeletCertificate: (request) =>
      run(remote, "sign a kubelet's certificate", script("sign-kubelet-certificate", request)),
    installKubeletCertificate: (pem) =>
      change("install the kubelet's certificate", script("install-kubelet-certificate", pem.trim())),

    async serviceState(name) {
      const states = (await run(remote, `read the state of the service ${name}`, script("service-state", name))).split(
        "\n",
      );
      return { active: states.includes("active"), enabled: states.includes("enabled") };
    },
    async controlService(name, action) {
      // Enabling reloads systemd unless told not to, which on some runtimes takes devices from running containers.
      const flags = action === "enable" || action === "disable" ? ["--no-reload"] : [];
      const control = sh`systemctl ${[action, ...flags]} -- ${name}`;
      await run(remote, `${action} the service ${name}`, control, { timeoutMs: 10 * MINUTE });
    },
    reboot: (bootId) => change("reboot", script("reboot", bootId)),

    http: (request) => http(remote, request),
    canConnect: (address, port) => canConnect(remote, address, port),
    servedCertificateExpiry: (address, port) => servedCertificateExpiry(remote, address, port),

    readLock: () => readLock(remote),
    claimLock: (record) => claimLock(remote, record),
    releaseLock: (token) => releaseLock(remote, token),
    readJournal: () => readLines(remote, "journal"),
    writeJournal: (epoch, lines, mode) => writeLines(remote, "journal", epoch, lines, mode),
    readHistory: () => readLines(remote, "history"),
    writeHistory: (epoch, lines, mode) => writeLines(remote, "history", epoch, lines, mode),

    etcdHealth: () => etcdHealth(remote, externalEtcd),
    etcdSnapshot: () => etcdSnapshot(remote, externalEtcd),
    receiveSnapshot: (dataDir, content, sha256) => receiveSnapshot(remote, dataDir, content, sha256),
    replaceEtcdData: (dataDir, aside) => replaceEtcdData(remote, dataDir, aside),

    apiGet: (path, options) => api.request({ method: "GET", path }, options),
    apiRequest: (request) => api.request(request),
    apiWatch: (path, onEvent, signal) => api.watch(path, onEvent, signal),
    close: () => api.close(),
  };
  return host;
}
