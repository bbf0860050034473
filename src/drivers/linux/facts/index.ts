import { posix } from "node:path";
import {
  type Disk,
  type HostFacts,
  type HostFile,
  type InstalledPackages,
  type NodeFacts,
  UNREADABLE,
} from "../../../host/facts.js";
import type { FactsOptions } from "../../../host/types.js";
import { commandOf, flagValue } from "../../../kube/flags.js";
import { plainVersion } from "../../../util/version.js";
import {
  adminServerIn,
  certificateIn,
  type Identity,
  parseCertificate,
  readIdentity,
  textsByFile,
} from "../identity.js";
import { ask, type Remote, run, Sections, script } from "../remote.js";
import { needsReboot, readBoot } from "./boot.js";
import { readInstall, readPackages, reportedVersion } from "./install.js";
import { readKubelet } from "./kubelet.js";

const KUBEADM_MANIFEST = /\/(etcd|kube-(apiserver|controller-manager|scheduler))\.yaml$/;
const ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64", armv7l: "arm" };

export async function facts(remote: Remote, { glance = false }: FactsOptions = {}): Promise<HostFacts> {
  const asked = Date.now();
  const output = await run(remote, "gather facts", script("facts", glance));
  return parseFacts(output, asked, Date.now());
}

export async function installedPackages(remote: Remote): Promise<InstalledPackages | undefined> {
  const found = await ask(remote, "list its packages", script("installed-packages"));
  return found.has("packages") ? readPackages(found) : undefined;
}

export function parseFacts(output: string, asked: number, answered: number): HostFacts {
  const found = new Sections(output);
  const [hostname = "", kernel = "", machine = ""] = found.text("uname").split(" ");
  const release = (name: string): string | undefined =>
    found.raw("os").match(new RegExp(`^${name}=["']?(.*?)["']?$`, "m"))?.[1];
  // Debian and CentOS leave their minor version out of os-release.
  const pointRelease = found.text("point-release").match(/\d+\.\d+/)?.[0];
  const [began, ended] = [Number(found.text("began")), Number(found.text("ended"))];
  return {
    hostname,
    bootId: found.text("boot"),
    clock: {
      hostTime: Math.round((began + ended) / 2),
      adminTime: Math.round((asked + answered) / 2),
      uncertaintyMs: Math.max(1, Math.ceil((answered - asked - (ended - began)) / 2)),
    },
    os: {
      id: release("ID") ?? "linux",
      name: release("PRETTY_NAME") ?? release("NAME") ?? "Linux",
      like: release("ID_LIKE"),
      version: pointRelease?.startsWith(`${release("VERSION_ID")}.`) ? pointRelease : release("VERSION_ID"),
      codename: release("VERSION_CODENAME"),
    },
    utcOffset: found.text("utc-offset") || undefined,
    defaultRoute: readRoute(found.text("route")),
    kernel,
    architecture: ARCHITECTURES[machine] ?? machine,
    cgroupVersion: found.has("cgroup2") ? 2 : 1,
    rebootRequired: needsReboot(found, kernel),
    isContainer: /^(docker|podman|oci)$/.test(found.text("container")) || undefined,
    otherDistribution: found.text("distribution") || undefined,
    jobs: found.all("job").map(({ subject, body }) => ({ id: subject, running: body.trim() === "running" })),
    node: found.has("owner") ? readNode(found, hostname) : undefined,
  };
}

/** Reads `8.8.8.8 via 10.0.0.1 dev eth0 src 10.0.0.5`. As in Ansible, that address only picks the route. */
function readRoute(route: string): HostFacts["defaultRoute"] {
  const [address, device, gateway] = ["src", "dev", "via"].map((key) => route.match(` ${key} (\\S+)`)?.[1]);
  return address && device ? { address, interface: device, gateway } : undefined;
}

function readNode(found: Sections, hostname: string): NodeFacts {
  const { client, lost, ...identity } = readIdentity(found);
  const { versions } = readPackages(found);
  const running = reportedVersion(found, "running");
  const kubelet = readKubelet(found, running === "running same" ? versions.kubelet : plainVersion(running));
  // kubeadm does not flush a new manifest, so a power cut can leave it empty, which is as good as missing.
  const manifests = found
    .files("manifest")
    .filter(({ path, content }) => content !== "" || !KUBEADM_MANIFEST.test(path));
  const stopped = found.files("stopped-manifest");
  const present = [...manifests, ...stopped].map(({ path }) => posix.basename(path));
  const certificates = readCertificates(found, client);
  if (lost) {
    identity.name = (flagValue(kubelet.args, "hostname-override") || lost.userNode || hostname).toLowerCase();
    certificates.push({ name: "kubelet-client", expires: UNREADABLE, isAuthority: false });
  }
  // A host that was reset and joined again as a worker keeps its old backups, but not this certificate.
  const wasControlPlane = certificates.some(({ name }) => name === "apiserver");
  const accountedFor = usesEtcdElsewhere(manifests) ? [...present, "etcd.yaml"] : present;
  const kubeadmBackups = wasControlPlane ? backupsOfMissing(found.lines("backups"), accountedFor) : [];
  const isKubespray = kubelet.unitFiles.some(({ path }) => path === "/etc/kubernetes/kubelet.env");
  const etcdDataBytes = Number.parseInt(found.text("etcd-data"), 10);
  return {
    ...identity,
    adminApiServer: adminServerIn(found),
    builder: found.has("kind") ? "kind" : isKubespray ? "kubespray" : "kubeadm",
    isControlPlane:
      present.includes("kube-apiserver.yaml") ||
      (wasControlPlane && present.some((name) => /^kube-(controller-manager|scheduler)\.yaml$/.test(name))),
    install: readInstall(found),
    versions,
    kubelet,
    runtime: {
      name: found.all("runtime")[0]?.subject || undefined,
      version: plainVersion(reportedVersion(found, "runtime")),
      socket: `unix://${found.text("runtime")}`,
      hasCrictl: found.has("crictl"),
    },
    manifests,
    stoppedManifests: stopped.length > 0 ? stopped : undefined,
    kubeadmBackups,
    kubeadmRunning: found.has("kubeadm-running"),
    patches: found.files("patch"),
    certificates,
    hasCaKey: found.has("ca-key"),
    disks: [
      ...readDisks(found, "disk"),
      ...readDisks(found, "binaries").map((disk) => ({ ...disk, holdsBinaries: true })),
    ],
    boot: found.has("swap-on") ? readBoot(found) : undefined,
    etcdDataBytes: Number.isNaN(etcdDataBytes) ? undefined : etcdDataBytes,
  };
}

function readDisks(found: Sections, section: string): Disk[] {
  return found.all(section).flatMap(({ subject: path, body }) => {
    const [, total, free, mount] = body.match(/ (\d+) +\d+ +(\d+) +\S+ +(\/.*)$/m) ?? [];
    const readOnly = body.endsWith("\nread-only\n");
    return mount ? [{ path, mount, freeBytes: Number(free) * 1024, totalBytes: Number(total) * 1024, readOnly }] : [];
  });
}

/** A cluster that has moved to an external etcd still has its old member's manifest in kubeadm's last backup. */
function usesEtcdElsewhere(manifests: HostFile[]): boolean {
  const command = commandOf(manifests.find(({ path }) => path.endsWith("/kube-apiserver.yaml"))?.content ?? "");
  const own = ["127.0.0.1", "::1", "localhost", flagValue(command, "advertise-address")];
  const servers = flagValue(command, "etcd-servers")?.split(",");
  return servers?.every((url) => !own.includes(url.replace(/^\w+:\/\/\[?|\]?:\d+\/?$/g, ""))) ?? false;
}

function backupsOfMissing(paths: string[], present: string[]): string[] {
  const backups = paths.filter((path) => !path.includes("*")).sort();
  const newest = posix.dirname(backups.at(-1) ?? "");
  return backups.filter((path) => posix.dirname(path) === newest && !present.includes(posix.basename(path)));
}

function readCertificates(found: Sections, client: Identity["client"]): NodeFacts["certificates"] {
  const { subject: folder = "", body = "" } = found.all("certificates")[0] ?? {};
  const texts = textsByFile(body);
  const named = [...texts].map(([path, text]) =>
    path.endsWith(".conf")
      ? { name: posix.basename(path), certificate: certificateIn(text, "client-certificate", texts) }
      : { name: path.slice(folder.length + 1, -".crt".length), certificate: parseCertificate(text) },
  );
  return [...named, { name: "kubelet-client", certificate: client }].flatMap(({ name, certificate }) =>
    certificate ? [{ name, expires: Date.parse(certificate.validTo), isAuthority: certificate.ca }] : [],
  );
}
