import type { Inventory, InventoryHost } from "../ansible/inventory/types.js";
import type { Survey } from "../survey/types.js";
import { InputError, locating } from "../util/errors.js";
import type { Play } from "./playbook/types.js";

/** The hosts that a play names, whatever `--limit` says. */
export function hostsOfPlay(play: Play, inventory: Inventory, { members }: Survey): InventoryHost[] {
  const named = (isControlPlane: boolean): string[] =>
    members.filter((member) => member.host && member.isControlPlane === isControlPlane).map(({ name }) => name);
  const groups = new Map([
    ["kuberoll_control_planes", named(true)],
    ["kuberoll_workers", named(false)],
  ]);
  return locating(`${play.source}: hosts`, () => {
    const pattern = [inventory.localhost.vars.withVars(play.vars).render(play.hosts)].flat().join(",");
    if (pattern.trim() === "") throw new InputError("the pattern is empty", { fix: "Name a host or a group." });
    return inventory.match(pattern, groups);
  });
}

/** The hosts within `--limit` that answered and have no kubelet, such as load balancers. */
export function nonNodes({ contacts, outsideLimit }: Survey): Set<string> {
  const found = contacts.filter(({ host, facts }) => facts && !facts.node && !outsideLimit?.has(host.name));
  return new Set(found.map(({ host }) => host.name));
}
