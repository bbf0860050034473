import { quote } from "../util/shell.js";
import { isOlder } from "../util/version.js";
import { type NodeFacts, PACKAGE_NAMES, type PackageName } from "./facts.js";
import { preflightArguments, releasesUrl, upgradeArguments } from "./job-arguments.js";
import type { BinarySource, Job } from "./types.js";

type Node = Pick<NodeFacts, "install" | "versions">;

const APT_GET =
  "apt-get -q -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold";
const EXACTLY =
  "--reinstall --no-install-recommends --no-remove --ignore-hold --allow-change-held-packages --allow-downgrades";

const stageOf = (version: string): string => `/var/lib/kuberoll/stage/${version}`;

function kubeadm(version: string, args: readonly string[]): string {
  return `${stageOf(version)}/kubeadm ${args.map((word) => (/^[\w=,./-]+$/.test(word) ? word : quote(word))).join(" ")}`;
}

function aptPackages(names: readonly PackageName[], version: string): string {
  return names.map((name) => `${name}=${version}-*`).join(" ");
}

function stageCommands(version: string, source: BinarySource, { install, versions }: Node): string[] {
  const stage = stageOf(version);
  if (install.kind === "apt") {
    const aptGet = `apt-get -c ${stage}/apt.conf -q`;
    const packages = aptPackages(PACKAGE_NAMES, version);
    return [`${aptGet} update`, `${aptGet} -y -o Debug::NoLocking=1 install --download-only ${EXACTLY} ${packages}`];
  }
  if (install.kind === "binary") {
    const releases = releasesUrl(source).replace(/(:\/\/)[^/]*@/, "$1");
    return PACKAGE_NAMES.map((name) =>
      releases
        ? `curl … -o ${stage}/${name}  # from ${releases}/v${version}/bin/linux/*/${name}`
        : `ln -f ${stage}/pushed/${name} ${stage}/${name}`,
    );
  }
  const verbOf = (name: PackageName): string =>
    isOlder(versions[name], version) ? "install" : versions[name] === version ? "reinstall" : "downgrade";
  return ["install", "reinstall", "downgrade"].flatMap((verb) => {
    const packages = PACKAGE_NAMES.filter((name) => verbOf(name) === verb).map((name) => `${name}-${version}-*`);
    return packages.length > 0 ? `${install.kind} -y … ${verb} --downloadonly … ${packages.join(" ")}` : [];
  });
}

function installCommands({ version, packages, hold }: Extract<Job, { kind: "install" }>, { install }: Node): string[] {
  const stage = stageOf(version);
  if (install.kind === "binary") {
    return packages.flatMap((name) => [
      `cp --reflink=auto ${stage}/${name} */.${name}.kuberoll`,
      `mv -fT */.${name}.kuberoll */${name}`,
    ]);
  }
  const holding = hold.length > 0 ? `  # then holds ${hold.join(" ")} again` : "";
  if (install.kind === "apt")
    return [
      `${APT_GET} -c ${stage}/apt.conf install --no-download ${EXACTLY} ${aptPackages(packages, version)}${holding}`,
    ];
  const files = packages.map((name) => `${stage}/rpms/${name}-${version}-*.rpm`).join(" ");
  return [`rpm -Uv --define '_flush_io 1' --replacepkgs --oldpackage ${files}${holding}`];
}

function patchCommands(node: Node | undefined): string[] {
  const apt = ["apt-get -q update", `${APT_GET} -o Dir::Etc::preferences=*/preferences upgrade --with-new-pkgs`];
  const rpm = (program: string): string[] => [
    `${program} -y … makecache`,
    `${program} -y … upgrade --exclude=kubeadm,kubelet,kubectl,kubernetes-cni,cri-tools*`,
  ];
  const kind = node?.install.kind ?? "binary";
  if (kind !== "binary") return kind === "apt" ? apt : rpm(kind);
  return [
    ...apt.map((command) => `${command}  # if the host has apt`),
    ...rpm("dnf").map((command) => `${command}  # if it has dnf or yum`),
  ];
}

/**
 * The kubeadm and package commands that a job runs on a Linux host, but for queries and repairs. `*` is what only the
 * host knows, and `…` stands for options. A test runs the driver's scripts, and holds these to what they do.
 */
export function commandsOf(job: Job, node: Node | undefined): string[] {
  switch (job.kind) {
    case "stage":
      return node ? stageCommands(job.version, job.source, node) : [];
    case "install":
      return node ? installCommands(job, node) : [];
    case "kubeadm-preflight":
      return [kubeadm(job.version, preflightArguments(job.version, job))];
    case "kubeadm-upgrade":
      return [kubeadm(job.version, upgradeArguments(job.action, job.version, job))];
    case "patch-os":
      return patchCommands(node);
    case "renew-certificates":
      return ["kubeadm certs renew all --cert-dir=* --kubeconfig=*/none  # with an external etcd, each by name"];
    default:
      return [];
  }
}
