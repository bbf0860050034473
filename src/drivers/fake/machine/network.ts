import type { EtcdHealth, HttpResponse } from "../../../host/types.js";
import { ENDPOINT } from "../cluster/addons.js";
import { componentOf, etcdMembers, hasQuorum, isEtcdUp, servesApi } from "../cluster/control-plane.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { ETCD_BYTES } from "./facts.js";
import { scriptedReply } from "./shell.js";
import { versionIn } from "./static-pods.js";

const KUBELET_PORTS = [10248, 10250];
const COMPONENT_PORTS = new Map([
  [6443, "kube-apiserver"],
  [2379, "etcd"],
  [2381, "etcd"],
  [10257, "kube-controller-manager"],
  [10259, "kube-scheduler"],
]);

/** The machines behind an address; undefined for an address outside the fake. */
function resolve(model: Model, from: Machine | undefined, address: string): Machine[] | undefined {
  if (address === "127.0.0.1" || address === "localhost") return from && [from];
  if (address === ENDPOINT.address) return model.controlPlanes;
  const machine =
    model.findMachine(address) ?? Object.values(model.state.machines).find((it) => it.address === address);
  return machine && [machine];
}

function listens(machine: Machine, port: number): boolean {
  const component = COMPONENT_PORTS.get(port);
  if (component) return componentOf(machine, component)?.ready === true;
  return KUBELET_PORTS.includes(port) ? machine.kubelet.running !== undefined : machine.power === "on";
}

/** Whatever is outside the fake answers, as fake shell succeeds. */
export function canConnect(model: Model, from: Machine | undefined, address: string, port: number): boolean {
  if (scriptedReply(model, `${address}:${port}`)?.status === 0) return false;
  return resolve(model, from, address)?.some((machine) => listens(machine, port)) ?? true;
}

export function httpReply(model: Model, from: Machine | undefined, url: string): HttpResponse {
  const scripted = scriptedReply(model, url);
  if (scripted) return scripted;
  if (!URL.canParse(url)) return { status: 0, body: "not a URL" };
  const { hostname, port } = new URL(url);
  const servers = resolve(model, from, hostname)?.filter((machine) => listens(machine, Number(port)));
  if (servers?.length === 0) return { status: 0, body: "connection refused" };
  const isUnready = port === "6443" && servers?.every((machine) => !servesApi(model, machine));
  return isUnready ? { status: 500, body: "[-]etcd failed" } : { status: 200, body: "ok" };
}

export function servedExpiry(model: Model, from: Machine, address: string, port: number): number | undefined {
  const server = resolve(model, from, address)?.find((machine) => listens(machine, port));
  return server && componentOf(server, COMPONENT_PORTS.get(port) ?? "")?.certificateExpires;
}

export function etcdHealth(model: Model): EtcdHealth {
  const common = { learner: false, sizeBytes: ETCD_BYTES };
  const alarms = [...model.state.etcdAlarms];
  if (model.state.externalEtcd && model.etcdHosts.length === 0) {
    return {
      members: [1, 2, 3].map((n) => ({ name: `etcd${n}`, healthy: true, version: "3.5.32", ...common })),
      alarms,
    };
  }
  const members = etcdMembers(model).map((machine, at) => {
    const name = model.state.externalEtcd ? `etcd${at + 1}` : machine.nodeName;
    if (!isEtcdUp(model, machine))
      return { name, address: machine.address, healthy: false, learner: false, problem: "connection refused" };
    const healthy = hasQuorum(model);
    const version = versionIn(componentOf(machine, "etcd")?.content ?? "") ?? "3.5.32";
    return {
      name,
      address: machine.address,
      healthy,
      version,
      ...common,
      problem: healthy ? undefined : "etcdserver: no leader",
    };
  });
  return { members, alarms };
}
