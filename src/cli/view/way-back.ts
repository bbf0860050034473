import type { WayBack } from "../../plan/way-back.js";
import { cyan } from "./line.js";
import type { Page } from "./page.js";
/** The command is never wrapped, so that it can be copied. */
export function addWayBack(page: Page, wayBack: WayBack | undefined): void {
  if (!wayBack) return;
  page.heading("The way back");
  page.line("  ", cyan(wayBack.command));
  if (wayBack.note) page.prose(["  "], wayBack.note);
}
