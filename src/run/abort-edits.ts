import { NoteKey } from "../plan/schedule-types.js";
import { putBackObjects } from "../steps/upgrade/edits/kept-objects.js";
import { restoreAddons } from "../steps/upgrade/edits/restore-addons.js";
import { restoreUnitFiles } from "../steps/upgrade/restore-edits.js";
import type { Survey } from "../survey/types.js";
import { turnsUnderWay } from "../survey/unfinished.js";
import type { Tools } from "./context.js";
import type { Journal } from "./journal.js";

/** kubeadm and the packages undo edits that the run's next step would have put back. Only the journal has them. */
export async function putBackEdits({ api, host }: Tools, journal: Journal, survey: Survey): Promise<void> {
  const { unfinished } = survey;
  for (const { name: hostName, facts, isControlPlane } of survey.members) {
    const turns = turnsUnderWay(unfinished, hostName);
    const target = unfinished?.path.find((version) => turns[0]?.startsWith(`${version}/`));
    if (!target || !facts) continue;
    const notes = { run: journal.notes(NoteKey.runNotes) };
    const context = { api, notes, survey, target, hostName, host: host(hostName) };
    await restoreUnitFiles(context);
    for (const turn of turns) await putBackObjects(api, journal.notes(NoteKey.turnNotes(turn)));
    if (isControlPlane) await restoreAddons(context);
  }
}
