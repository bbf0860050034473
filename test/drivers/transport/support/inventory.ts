import type {
  ConnectionSettings,
  Credentials,
  Inventory,
  InventoryHost,
  Variables,
} from "../../../../src/ansible/inventory/types.js";

export type HostSettings = Partial<ConnectionSettings & Credentials> & {
  checksHostKey?: boolean;
  vars?: Record<string, string>;
};

export function hostOf(name: string, settings: HostSettings = {}): InventoryHost {
  const { password = null, becomePassword = null, checksHostKey = true, vars = {}, ...connection } = settings;
  const unset = { port: null, user: null, identityFile: null, become: null, sshArgs: null };
  return {
    name,
    groups: [],
    vars: { text: (variable: string) => vars[variable] } as Variables,
    connection: () => ({ connection: "ssh", address: "127.0.0.1", ...unset, ...connection }),
    credentials: () => ({ password, becomePassword }),
    checksHostKey: () => checksHostKey,
  };
}

export function inventoryOf(hosts: InventoryHost[]): Inventory {
  return { hosts, groups: new Map(), match: () => hosts, secrets: () => [], warnings: [] };
}
