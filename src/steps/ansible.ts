import { resolve } from "node:path";
import type { AnsibleCall, LocalResult, Site } from "../host/backend.js";
import { InputError } from "../util/errors.js";

/** Runs the user's own `ansible-playbook` with the run's inventory, variables and credentials. */
export interface Ansible {
  /** Whether a call that is limited to a host also runs the plays on localhost. An inventory's own localhost is a host like any other. */
  readonly addsLocalhost: boolean;
  run(
    call: Omit<AnsibleCall, "handover" | "args"> & { playbook: string; options: string[]; hostName?: string },
  ): Promise<LocalResult>;
}

/** `directory` is where a relative playbook lies. A call without `hostName` is limited to no host. */
export function ansibleOf({ admin, inventory }: Site, directory: string): Ansible {
  const addsLocalhost = !inventory.hosts.includes(inventory.localhost);
  const run: Ansible["run"] = ({ playbook, options, hostName, ...call }) => {
    const handover = inventory.handover?.(hostName);
    if (!handover || !admin.runAnsible) {
      throw new InputError("This inventory or backend cannot be handed to Ansible", {
        fix: "Use an inventory from loadInventory, or another step than ansible_playbook.",
      });
    }
    const hosts = new Set([hostName, ...(addsLocalhost ? [inventory.localhost.name] : [])]);
    const limit = hostName === undefined ? [] : [`--limit=${[...hosts].join(",")}`];
    return admin.runAnsible({ ...call, handover, args: [...options, ...limit, resolve(directory, playbook)] });
  };
  return { addsLocalhost, run };
}
