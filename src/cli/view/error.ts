import { KuberollError, messageOf } from "../../util/errors.js";
import { red } from "./line.js";
import { Page } from "./page.js";
import type { Style } from "./style.js";

interface Explained {
  message: string;
  details?: readonly string[];
  logs?: readonly { title: string; lines: readonly string[] }[];
  fix?: string;
}

/** What happened and why. The next move is left to the caller, since it belongs last. */
export function addCause(page: Page, { message, details = [], logs = [] }: Explained): void {
  page.prose([red("✖ ")], message, "alarm");
  for (const line of details.flatMap((detail) => detail.trimEnd().split(/\r?\n/))) {
    page.prose([`  ${line.match(/^ */)?.[0] ?? ""}`], line.trimStart());
  }
  for (const { title, lines } of logs.filter((log) => log.lines.length > 0)) {
    page.gap();
    page.prose(["  "], title, "dim");
    page.quoted(2, lines);
  }
}

export function formatError(error: unknown, style: Style): string {
  const explained: Explained =
    error instanceof KuberollError
      ? error
      : {
          message: `Unexpected error: ${messageOf(error)}`,
          fix: "This may be a bug in kuberoll. `kuberoll status` shows where the cluster stands.",
        };
  const page = new Page(style);
  addCause(page, explained);
  if (explained.logs?.length) page.gap();
  if (explained.fix) page.prose(["  "], explained.fix, "cyan");
  return page.toString();
}
