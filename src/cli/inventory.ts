import { describeInventory, formatInventory } from "../ansible/inventory/describe.js";
import { ExitCode } from "../util/errors.js";
import { withInventory } from "./access.js";
import type { AccessOptions } from "./options.js";
import { print, questionsFor, type Terminal } from "./terminal.js";
import { jsonLine } from "./view/json-lines.js";

export function inventoryCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  return withInventory(terminal, options, questionsFor(terminal), async (inventory) => {
    const description = describeInventory(inventory, options.limit);
    print(terminal.stdout, options.json ? jsonLine(description) : formatInventory(description));
    return ExitCode.done;
  });
}
