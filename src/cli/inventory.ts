import { describeInventory, formatInventory } from "../inventory/describe.js";
import { ExitCode } from "../util/errors.js";
import { jsonLine } from "../view/json-lines.js";
import { readInventory } from "./access.js";
import type { AccessOptions } from "./options.js";
import { print, questionsFor, type Terminal } from "./terminal.js";

export async function inventoryCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  const description = describeInventory(await readInventory(terminal, options, questionsFor(terminal)), options.limit);
  print(terminal.stdout, options.json ? jsonLine(description) : formatInventory(description));
  return ExitCode.done;
}
