import type { Backend, FakeWorld } from "kuberoll";

const words = (text: string) => text.trim().split(/\s+/);

// The names in `Host`, `AdminHost`, `Job` and `HostFacts` at 0acc68d.
const METHODS = words(`
  facts installedPackages readFile readFolder exists findRelease findImages renderManifests staticContainers kubeletLog
  staticPodLog http canConnect servedCertificateExpiry serviceState jobStatus readLock readJournal etcdHealth apiGet
  apiWatch startJob removeJob writeFile removeFile pushBinary saveKubelet restartKubelet controlService reboot
  stopContainer signalContainer tidy requestKubeletCertificate installKubeletCertificate signKubeletCertificate
  restoreManifest claimLock releaseLock writeJournal etcdSnapshot configArchive apiRequest`);
const ADMIN_METHODS = words("uniqueId readFile exists saveFile run http canConnect");
const JOBS = {
  stage: "version source",
  "pull-images": "version clusterConfiguration skip",
  install: "version packages hold onlyInert",
  "repair-packages": "hold",
  "kubeadm-upgrade": "action version patchesDir skipPhases ignorePreflightErrors upgradeEtcd proxyEnvironment",
  "kubeadm-preflight": "version ignorePreflightErrors proxyEnvironment",
  "restore-kubelet": "version hold",
  "patch-os": "",
  "renew-certificates": "",
  shell: "script environment directory timeoutMs",
};
const FACTS = "hostname bootId clock kernel architecture cgroupVersion rebootRequired otherDistribution jobs";
const NODE_FACTS = `name clusterId apiServer adminApiServer builder isControlPlane versions runtime manifests
  kubeadmBackups kubeadmRunning patches certificates hasCaKey etcdDataBytes`;

function pick(from: object, names: string) {
  return Object.fromEntries(Object.entries(from).filter(([name]) => words(names).includes(name)));
}

function methods(from: object, names: string[]) {
  return Object.fromEntries(names.map((name) => [name, from[name].bind(from)]));
}

function knownFacts({ os, node, ...rest }) {
  return {
    ...pick(rest, FACTS),
    os: pick(os, "id name"),
    node: node && {
      ...pick(node, NODE_FACTS),
      install: pick(node.install, "kind held interrupted repository"),
      kubelet: pick(node.kubelet, "active runningVersion args config unitFiles editedPackageFiles"),
      disks: node.disks.map((disk) => pick(disk, "path mount freeBytes totalBytes")),
    },
  };
}

function releasedHost(host) {
  return {
    name: host.name,
    ...methods(host, METHODS),
    facts: async (options) => knownFacts(await host.facts(options)),
    saveKubelet: (version) => host.saveKubelet(version),
    async startJob(id, job) {
      if (!(job.kind in JOBS)) throw new Error(`This backend knows no job of the kind ${job.kind}`);
      await host.startJob(id, pick(job, `kind ${JOBS[job.kind]}`));
    },
    async etcdHealth() {
      const { members, alarms } = await host.etcdHealth();
      return { alarms, members: members.map((each) => pick(each, "name healthy learner version sizeBytes problem")) };
    },
  };
}

/** Reaches a fake world with only the methods, arguments and facts that 0acc68d knew. */
export function releasedBackend(world: FakeWorld): Backend {
  return {
    connections: ["fake"],
    async open() {
      const session = world.open();
      return {
        host: (entry) => releasedHost(session.host(entry)),
        clock: session.clock,
        admin: { identity: session.admin.identity, ...methods(session.admin, ADMIN_METHODS) },
        close: () => session.close(),
      };
    },
  };
}
