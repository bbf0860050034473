import { InputError, locating } from "../../util/errors.js";
import type { Inventory, InventoryHost } from "./types.js";

/** The inventory's hosts that `--limit` leaves in. */
export function selectHosts(inventory: Inventory, limit: string | undefined): readonly InventoryHost[] {
  if (limit === undefined) return inventory.hosts;
  const matched = locating(`--limit ${limit}`, () => inventory.match(limit));
  const selected = matched.filter(({ name, vars }) => vars.hasHost(name));
  if (selected.length > 0) return selected;
  throw new InputError(`--limit ${limit} matches no host`, {
    fix: "See the hosts and groups with `kuberoll inventory`.",
  });
}
