import type { InventoryHost } from "../../ansible/inventory/types.js";
import { InputError, LinkError } from "../../util/errors.js";
import { splitWords } from "../../util/shell-words.js";
import { type Link, lastLines } from "./channel.js";
import type { Processes } from "./process.js";

export function localLink(processes: Processes, prefix: readonly string[] = []): Link {
  return {
    start: (argv) => processes.start([...prefix, ...argv]),
    forward: async () => undefined,
    close: async () => {},
  };
}

export function containerLink(processes: Processes, engine: "docker" | "podman", host: InventoryHost): Link {
  const { address: container, user } = host.connection();
  if (container.startsWith("-")) {
    throw new InputError(`${host.name}: ${JSON.stringify(container)} is not a container's name`);
  }
  const variable = `ansible_${engine}_extra_args`;
  const extraArgs = splitWords(host.vars.text(variable) ?? "");
  if (extraArgs === undefined) throw new InputError(`${host.name}: ${variable} has a quote that is never closed`);
  const program = host.vars.text(`ansible_${engine}_executable`) ?? engine;
  return {
    ...localLink(processes, [program, ...extraArgs, "exec", "-i", ...(user === null ? [] : ["-u", user]), container]),
    explainFailure: (output) =>
      new LinkError("unreachable", `${host.name}: ${program} cannot run a command in the container ${container}`, {
        details: lastLines(output),
        fix: `Check that ${program} is installed, and that \`${program} ps\` lists the container.`,
      }),
  };
}
