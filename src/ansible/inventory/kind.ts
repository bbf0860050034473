import { InputError, messageOf } from "../../util/errors.js";
import type { Model } from "./model.js";
import { outputOf, type Surroundings } from "./program.js";

const ENGINES = ["docker", "podman", "nerdctl"];
/** What kind can be told to use. All but podman take Docker's arguments, so Ansible's `docker` connection serves them. */
const PROVIDERS = [...ENGINES, "finch", "nerdctl.lima"];
const GROUP_OF_ROLE = { "control-plane": "kube_control_plane", worker: "kube_node" };
/** A container shares its host's kernel and swap, so kubeadm's checks of them fail on a healthy kind node. */
const HOST_KERNEL_CHECKS = ["Swap", "SystemVerification", "FileContent--proc-sys-net-bridge-bridge-nf-call-iptables"];

/** Finds a kind cluster's nodes by the labels that kind puts on their containers. */
export async function readKind(cluster: string, model: Model, where: Surroundings): Promise<void> {
  const origin = `kind:${cluster}`;
  const chosen = PROVIDERS.filter((engine) => engine === where.env.KIND_EXPERIMENTAL_PROVIDER);
  const details: string[] = [];
  for (const engine of chosen.length > 0 ? chosen : ENGINES) {
    try {
      const nodes = await findNodes(engine, cluster, where);
      for (const { name, group } of nodes) {
        const host = model.addHost(name, model.group(group), { name: origin });
        const connection = engine === "podman" ? engine : "docker";
        host.vars.set("ansible_connection", { value: connection, origin });
        if (connection !== engine) host.vars.set("ansible_docker_executable", { value: engine, origin });
        model.group(group).vars.set("kuberoll_ignore_preflight_errors", { value: HOST_KERNEL_CHECKS, origin });
      }
      if (nodes.length > 0) return;
      details.push(`${engine} has no container of that cluster`);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      details.push(`${engine} could not be asked: ${error.details.at(-1) ?? messageOf(error)}`);
    }
  }
  throw new InputError(`${origin}: no such kind cluster`, { details, fix: "`kind get clusters` lists the names." });
}

async function findNodes(
  engine: string,
  cluster: string,
  where: Surroundings,
): Promise<{ name: string; group: string }[]> {
  const nodes = [];
  for (const [role, group] of Object.entries(GROUP_OF_ROLE)) {
    const filters = [`cluster=${cluster}`, `role=${role}`].flatMap((label) => [
      "--filter",
      `label=io.x-k8s.kind.${label}`,
    ]);
    // With --all, a stopped node is reported as unreachable instead of being silently left out.
    const output = await outputOf([engine, "ps", "--all", ...filters, "--format", "{{.Names}}"], where);
    const names = output.split(/\s+/).filter(Boolean);
    names.sort((left, right) => left.localeCompare(right, "en", { numeric: true }));
    nodes.push(...names.map((name) => ({ name, group })));
  }
  return nodes;
}
