import { openSite } from "../app/site.js";
import type { Site } from "../host/backend.js";
import { withInventory } from "./access.js";
import type { AccessOptions } from "./options.js";
import { type Questions, questionsFor, type Terminal } from "./terminal.js";

/** Opens the inventory's hosts for the length of `work`. */
export function withSite<T>(
  terminal: Terminal,
  options: AccessOptions & { watch?: boolean },
  work: (site: Site, questions: Questions | undefined) => Promise<T>,
): Promise<T> {
  const questions = questionsFor(terminal);
  return withInventory(terminal, options, questions, async (inventory) => {
    const site = await openSite(inventory, {
      backends: terminal.backends,
      prompter: questions,
      isWatching: options.watch,
    });
    if (questions) questions.holdTime = site.clock.hold?.bind(site.clock);
    return work(site, questions).finally(() => site.close());
  });
}
