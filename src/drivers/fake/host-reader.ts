import type { ContainerdInstall, ContainerdQuery, ContainerdReply } from "../../host/containerd.js";
import type { HostFacts, HostFile, InstalledPackages } from "../../host/facts.js";
import type * as Api from "../../host/types.js";
import type { ApiResponse, WatchEvent } from "../../kube/types.js";
import { documentIn } from "../../kube/yaml.js";
import { KuberollError, messageOf } from "../../util/errors.js";
import { compareVersions, imageVersion, seriesOf } from "../../util/version.js";
import type { ApiServer } from "./api/server.js";
import { storedBy } from "./cluster/addons.js";
import { HostLink } from "./host-link.js";
import type { Line } from "./line.js";
import { askContainerd, findContainerd } from "./machine/containerd.js";
import { factsOf, repositoryOf } from "./machine/facts.js";
import { fileAt, filesIn, pathsUnder } from "./machine/files.js";
import { releasesOf } from "./machine/jobs.js";
import { kubeletLog } from "./machine/kubelet.js";
import { lockOf } from "./machine/lock.js";
import { type ClusterConfiguration, COMPONENTS, renderManifest } from "./machine/manifests.js";
import { canConnect, etcdHealth, httpReply, servedExpiry } from "./machine/network.js";
import { askKubelet, kubeadmRefusal } from "./machine/programs.js";
import { isRestorePod } from "./machine/restore.js";
import { parseManifest } from "./machine/static-pods.js";
import type { Model } from "./model.js";
import type { Machine } from "./state.js";

interface InitConfiguration {
  nodeRegistration?: { name?: string };
  localAPIEndpoint?: { advertiseAddress?: string };
}

function renderAll(machine: Machine, kubeadm: string, request: Api.RenderRequest): HostFile[] {
  const config = documentIn(request.clusterConfiguration) as ClusterConfiguration | undefined;
  const init = documentIn(request.initConfiguration) as InitConfiguration | undefined;
  const nodeName = init?.nodeRegistration?.name ?? machine.nodeName;
  const address = init?.localAPIEndpoint?.advertiseAddress ?? machine.address;
  if (!config?.kubernetesVersion) throw new Error("the ClusterConfiguration is not valid");
  const refusal = kubeadmRefusal(kubeadm, { ...config });
  if (refusal) throw new Error(refusal);
  return COMPONENTS.filter((name) => name !== "etcd" || !config.etcd?.external).map((name) => ({
    path: `${name}.yaml`,
    content: renderManifest(name, {
      ...request,
      config,
      nodeName,
      address,
      kubeadm,
      hasFlexVolumes: machine.hasFlexVolumes,
    }),
  }));
}

export class FakeHostReader implements Api.HostReader {
  protected readonly link: HostLink;

  constructor(
    protected readonly model: Model,
    api: ApiServer,
    line: Line,
    readonly name: string,
  ) {
    this.link = new HostLink(model, api, line, name);
  }

  facts({ glance }: Api.FactsOptions = {}): Promise<HostFacts> {
    return this.read("facts", [], (machine) => {
      const facts = factsOf(this.model, machine);
      if (!glance || !facts.node) return facts;
      const kubelet = { ...facts.node.kubelet, runningVersion: undefined };
      return { ...facts, node: { ...facts.node, versions: {}, kubelet } };
    });
  }

  installedPackages(): Promise<InstalledPackages | undefined> {
    return this.read("installedPackages", [], (machine) => {
      const { node } = factsOf(this.model, machine);
      if (!node) return undefined;
      const { held, interrupted } = node.install;
      return { versions: node.versions, install: { held, interrupted } };
    });
  }

  readFile(path: string): Promise<HostFile | undefined> {
    return this.read("readFile", [path], (machine) => fileAt(machine, path));
  }

  readFolder(path: string): Promise<HostFile[]> {
    return this.read("readFolder", [path], (machine) => filesIn(machine, path));
  }

  exists(path: string): Promise<boolean> {
    return this.read("exists", [path], (machine) => {
      if (path === "/var/run/reboot-required" && machine.rebootRequired) return true;
      return fileAt(machine, path) !== undefined || pathsUnder(machine, path.replace(/\/*$/, "/")).length > 0;
    });
  }

  freeBytes(path: string): Promise<number> {
    return this.read("freeBytes", [path], (machine) => machine.freeBytes);
  }

  findRelease(wanted: string, source: Api.BinarySource): Promise<Api.ReleaseOffer> {
    return this.read("findRelease", [wanted, source], (machine) => {
      const series = seriesOf(wanted);
      const versions = releasesOf(this.model)
        .filter((version) => seriesOf(version) === series)
        .sort(compareVersions);
      const repository = repositoryOf(machine, series);
      if (repository) return { versions, source: repository.url };
      const one = wanted === series ? versions.slice(-1) : versions.filter((version) => version === wanted);
      return {
        versions: one,
        source: source.kind === "download" ? source.mirror.replace(/\/\/[^/]*@/, "//") : "the admin host",
      };
    });
  }

  findUpdates(): Promise<Api.Updates> {
    return this.read("findUpdates", [], () => ({ packages: [{ name: "openssl", version: "3.0.17" }], withheld: [] }));
  }

  findImages(images: string[]): ReturnType<Api.HostReader["findImages"]> {
    return this.read("findImages", [images], (machine) => {
      const stateOf = (image: string): "present" | "available" | "missing" => {
        if (["broken", ...this.model.state.missingImages].some((part) => image.includes(part))) return "missing";
        return imageVersion(image) === machine.versions.kubelet ? "present" : "available";
      };
      return Object.fromEntries(images.map((image) => [image, stateOf(image)]));
    });
  }

  renderManifests(request: Api.RenderRequest): Promise<HostFile[]> {
    return this.read("renderManifests", [request], (machine) => {
      try {
        return renderAll(machine, machine.versions.kubeadm, request);
      } catch (error) {
        throw new KuberollError(`${this.name}: kubeadm could not render the manifests: ${messageOf(error)}`);
      }
    });
  }

  askKubelet(version: string, question: Api.KubeletQuestion): Promise<Api.ProgramReply> {
    return this.read("askKubelet", [version, question], (machine) => {
      if (!machine.staged.includes(version)) throw new KuberollError(`${this.name}: ${version} has not been staged`);
      return askKubelet(machine, version, question);
    });
  }

  askInstalledKubelet(question: Api.KubeletQuestion): Promise<Api.ProgramReply> {
    return this.read("askInstalledKubelet", [question], (machine) =>
      askKubelet(machine, machine.versions.kubelet, question),
    );
  }

  askKubeadm(version: string, request: Api.RenderRequest): Promise<Api.KubeadmReply> {
    return this.read("askKubeadm", [version, request], (machine) => {
      try {
        const stored = storedBy(version, documentIn(request.clusterConfiguration) ?? {});
        return { code: 0, output: "", manifests: renderAll(machine, version, request), stored };
      } catch (error) {
        return { code: 1, output: `error: ${messageOf(error)}\n`, manifests: [] };
      }
    });
  }

  findContainerd(query: ContainerdQuery): Promise<ContainerdInstall> {
    return this.read("findContainerd", [query], (machine) => findContainerd(this.model, machine, query));
  }

  askContainerd(version: string): Promise<ContainerdReply> {
    return this.read("askContainerd", [version], (machine) => askContainerd(machine, version));
  }

  staticContainers(): Promise<Api.StaticContainer[]> {
    return this.read("staticContainers", [], (machine) =>
      Object.values(machine.staticPods).flatMap(({ name: pod, namespace, hash, containerId, content }) =>
        (containerId ? (parseManifest(content)?.spec.containers ?? []) : []).map(({ name }, at) => ({
          pod,
          namespace,
          podHash: hash,
          name,
          id: containerId + String(at).padStart(8, "0"),
        })),
      ),
    );
  }

  kubeletLog(lines: number): Promise<string> {
    return this.read("kubeletLog", [lines], (machine) => kubeletLog(this.model, machine).slice(-lines).join("\n"));
  }

  staticPodLog(pod: string, lines: number): Promise<string> {
    return this.read("staticPodLog", [pod, lines], (machine) => {
      const found = Object.values(machine.staticPods).find(({ name }) => name === pod);
      if (found && isRestorePod(found)) return found.log ?? "";
      return found?.containerId ? `${pod} ${found.ready ? "is serving" : "is starting"}` : "";
    });
  }

  http(request: Api.HttpRequest): Promise<Api.HttpResponse> {
    return this.read("http", [request], (machine) => httpReply(this.model, machine, request.url));
  }

  canConnect(address: string, port: number): Promise<boolean> {
    return this.read("canConnect", [address, port], (machine) => canConnect(this.model, machine, address, port));
  }

  servedCertificateExpiry(address: string, port: number): Promise<number | undefined> {
    return this.read("servedCertificateExpiry", [address, port], (machine) =>
      servedExpiry(this.model, machine, address, port),
    );
  }

  serviceState(name: string): Promise<{ active: boolean; enabled: boolean }> {
    return this.read("serviceState", [name], ({ services, kubelet, role }) => {
      const unit = unitName(name);
      const { active = false, enabled = unit === "kubelet" && role !== "none" } = services[unit] ?? {};
      return { active: unit === "kubelet" ? kubelet.running !== undefined : active, enabled };
    });
  }

  jobStatus(id: string, waitMs = 0): Promise<Api.JobStatus> {
    return this.read("jobStatus", [id, waitMs], async (machine) => {
      const isOver = (): boolean => machine.jobs[id]?.state !== "running";
      if (waitMs > 0 && !isOver()) await this.link.waitUntil(machine, waitMs, isOver);
      const { state = "absent", code, stdout = "", stderr = "" } = machine.jobs[id] ?? {};
      return code === undefined ? { state, stdout, stderr } : { state, code, stdout, stderr };
    });
  }

  readLock(): Promise<Api.LockState | undefined> {
    return this.read("readLock", [], (machine) => lockOf(this.model, machine));
  }

  readJournal(): Promise<string[]> {
    return this.read("readJournal", [], (machine) => [...machine.journal]);
  }

  readHistory(): Promise<string[]> {
    return this.read("readHistory", [], (machine) => [...(machine.history ?? [])]);
  }

  etcdHealth(): Promise<Api.EtcdHealth> {
    return this.read("etcdHealth", [], () => etcdHealth(this.model));
  }

  apiGet(path: string): Promise<ApiResponse> {
    return this.link.request("apiGet", { method: "GET", path });
  }

  apiWatch(path: string, onEvent: (event: WatchEvent) => void, signal: AbortSignal): Promise<void> {
    return this.link.watch(path, onEvent, signal);
  }

  protected read<T>(
    method: keyof Api.Host,
    args: unknown[],
    perform: (machine: Machine) => T | Promise<T>,
  ): Promise<T> {
    return this.link.call(method, args, false, perform);
  }
}

export function unitName(service: string): string {
  return service.replace(/\.service$/, "");
}
