import { describeInventory, formatInventory } from "../ansible/inventory/describe.js";
import { ExitCode } from "../util/errors.js";
import { withInventory } from "./access.js";
import type { AccessOptions } from "./options.js";
import { printResult, type Terminal } from "./terminal.js";

export function inventoryCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  return withInventory(terminal, options, async (inventory) => {
    printResult(terminal, options, describeInventory(inventory, options.limit), formatInventory);
    return ExitCode.done;
  });
}
