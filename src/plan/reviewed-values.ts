import type { Variables } from "../ansible/inventory/types.js";
import { asTemplate } from "../ansible/jinja/index.js";
import { readHook } from "./playbook/hooks.js";
import { HOOK_NAMES, type Play } from "./playbook/types.js";
import { wordsOf } from "./task-values.js";
import { KUBESPRAY_VARIABLES, OWN_VARIABLES } from "./variable-names.js";

const SETTINGS = [...OWN_VARIABLES, ...KUBESPRAY_VARIABLES].filter((name) => !HOOK_NAMES.some((hook) => hook === name));
/** As in a mirror's address. */
const CREDENTIALS = /(?<=\/\/)[^/]*@/;

/** What a saved plan was reviewed with, by variable: the settings as rendered, and as written the hooks, and all that they and `--with` read. */
export function reviewedValues(vars: Variables, guests: readonly Play[]): [string, unknown][] {
  const hooks = HOOK_NAMES.filter((hook) => vars.has(hook));
  const inTasks = hooks.flatMap((hook) => readHook(vars, hook)).flatMap((task) => [...wordsOf(task, vars)]);
  for (const play of guests)
    inTasks.push(...play.tasks.flatMap((task) => [...wordsOf(task, vars.withVars(play.vars))]));
  const values = new Map<string, unknown>();
  for (const name of [...vars.wordsIn(hooks.map(asTemplate)), ...inTasks]) values.set(name, vars.fingerprint(name));
  for (const name of SETTINGS) values.set(name, JSON.stringify(vars.get(name))?.replace(CREDENTIALS, ""));
  return [...values].filter(([, value]) => value !== undefined);
}
