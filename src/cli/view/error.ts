import type { Failure } from "../../run/events.js";
import { type Explanation, KuberollError, messageOf } from "../../util/errors.js";
import { MARKS } from "./line.js";
import { linesOf, Page } from "./page.js";
import type { Style } from "./style.js";

type Explained = Explanation & Pick<Failure, "message"> & Partial<Pick<Failure, "logs">>;

/** What happened and why. The next move is left to the caller, since it belongs last. */
export function addCause(page: Page, { message, details = [], logs = [] }: Explained): void {
  page.prose([MARKS.failed], message, "alarm");
  for (const line of details.flatMap(linesOf)) page.prose([`  ${line.match(/^ */)?.[0] ?? ""}`], line.trimStart());
  for (const { title, lines } of logs.filter((log) => log.lines.length > 0)) {
    page.gap();
    page.prose(["  "], title, "dim");
    for (const line of lines.flatMap(linesOf)) page.quoted(2, line);
  }
}

export function formatError(error: unknown, style: Style): string {
  const fix = "This may be a bug in kuberoll. `kuberoll status` shows where the cluster stands.";
  const explained: Explained =
    error instanceof KuberollError ? error : { message: `Unexpected error: ${messageOf(error)}`, fix };
  const page = new Page(style);
  addCause(page, explained);
  if (explained.logs?.length) page.gap();
  if (explained.fix) page.prose(["  "], explained.fix, "cyan");
  return page.toString();
}

/** The last line of `--json`. */
export function errorEvent(error: unknown): object {
  const { details, fix, exitCode }: Partial<KuberollError> = error instanceof KuberollError ? error : {};
  return { type: "error", message: messageOf(error), details, fix, exitCode };
}
