import type { Rehearsal } from "../../app/rehearse/rehearse.js";
import { blockersOf } from "../../plan/prepare.js";
import type { Plan } from "../../plan/types.js";
import { plural } from "../../util/text.js";
import { addCause } from "./error.js";
import { addFindings } from "./findings.js";
import { bold, dim, MARKS, red, toned } from "./line.js";
import { Page } from "./page.js";
import type { Style } from "./style.js";
import { addPutOff } from "./summary.js";
import { formatSeconds, putOffWords } from "./words.js";

const MOST_WORKLOADS = 25;

function addAvailability(page: Page, { availability }: Rehearsal): void {
  if (availability.length === 0) return;
  const shown = availability.slice(0, page.most(MOST_WORKLOADS));
  const rows = shown.map(({ workload, kind, lowest, replicas }) => [
    workload,
    dim(kind),
    toned(`${lowest} of ${replicas} ready`, lowest >= replicas ? "green" : lowest === 0 ? "red" : "yellow"),
  ]);
  page.heading("Lowest availability");
  page.table(2, rows);
  if (shown.length < availability.length) page.more(2, plural(availability.length - shown.length, "more workload"));
}

export function formatRehearsal(plan: Plan, rehearsal: Rehearsal, style: Style, verbose: boolean): string {
  const page = new Page(style, verbose);
  const { failure, putOff, seconds, podsMoved } = rehearsal.summary;
  const blockers = blockersOf(plan);
  addAvailability(page, rehearsal);
  addFindings(page, blockers);
  page.gap();
  if (failure) {
    const place = `${failure.host ? ` on ${failure.host}` : ""}${failure.step ? `, at ${failure.step}` : ""}`;
    page.wrapped([], red(`The run would stick${place}`), dim(` · after about ${formatSeconds(seconds)}`));
    addCause(page, failure);
    addPutOff(page, rehearsal.summary);
    if (putOff) {
      page.gap();
      page.prose([], `${putOffWords(putOff, "would be put off")}, and stay in service unchanged.`, "yellow");
    }
  } else if (blockers.length > 0) {
    const otherwise = dim(` · without ${blockers.length === 1 ? "that" : "those"}, about ${formatSeconds(seconds)}`);
    page.wrapped([], red(`✖ The run would not start: ${plural(blockers.length, "blocker")}`), otherwise);
  } else {
    const moved = dim(` · ${plural(podsMoved, "pod")} moved`);
    page.wrapped([MARKS.done], bold(`The run would finish in about ${formatSeconds(seconds)}`), moved);
  }
  page.gap();
  const past = `The rehearsal went past ${plural(blockers.length, "blocker")}. A real ${plan.playbook === "upgrade" ? "upgrade" : "run"} would not start.`;
  if (failure && blockers.length > 0) page.prose([], past, "yellow");
  page.prose([], "This ran on a fake copy: nothing real was changed, and no hook was run.", "dim");
  return page.toString();
}
