import { printable } from "../../util/text.js";
import { Outlet, type RunView } from "./run-view.js";
import type { OutputStream } from "./style.js";

/** JSON.stringify lets some control codes through. `printable` spells them as JSON does, so the value is the same. */
export function jsonLine(value: unknown): string {
  return `${printable(JSON.stringify(value))}\n`;
}

export function jsonLinesView(stream: OutputStream): RunView {
  const outlet = new Outlet(stream);
  return {
    handle: (event) => outlet.write(jsonLine(event)),
    suspend: (work) => outlet.hold(work),
    close: () => outlet.flush(),
  };
}
