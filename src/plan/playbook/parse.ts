import { ADMIN_HOST_NAMES } from "../../ansible/inventory/localhost.js";
import { parseYaml } from "../../ansible/yaml/parse.js";
import { allSteps } from "../../steps/index.js";
import { isPlainMap } from "../../util/collections.js";
import { InputError } from "../../util/errors.js";
import { suggest } from "../../util/nearest.js";
import { isForWholeRun } from "../variable-names.js";
import { USE_ANSIBLE } from "./arguments.js";
import { checkTemplates, readKeywords } from "./checks.js";
import { playKeywords } from "./keywords.js";
import { Place } from "./place.js";
import { readTask } from "./task.js";
import { type Play, type Playbook, playIds } from "./types.js";

const PLAY_KEYWORDS = Object.keys(playKeywords.shape);
const SHAPE = "A playbook is a list of plays, each with `hosts:` and `tasks:`.";

export interface PlaybookOrigin {
  name: string;
  directory: string;
  /** What messages call the file. The default is its name. */
  path?: string;
}

export function parsePlaybook(text: string, { name, directory, path = name }: PlaybookOrigin): Playbook {
  const yaml = parseYaml(text, path);
  const place = new Place((keys) => `${path}:${yaml.lineOf(keys) ?? 1}`);
  // A repeated key is usually a task whose `-` was forgotten, and the first of the two would never run.
  const [repeated] = yaml.warnings;
  if (repeated) throw new InputError(repeated, { fix: "Remove one, or begin a new task with `-`." });
  const plays = yaml.value ?? [];
  if (!Array.isArray(plays)) throw place.error("this is not a list of plays", SHAPE);
  if (plays.length === 0) throw place.error("the playbook is empty", SHAPE);
  const read = plays.map((play, at) => readPlay(play, place.at(at)));
  const twice = playIds(read).findIndex((id, at, ids) => ids.indexOf(id) < at);
  if (twice >= 0) throw place.at(twice, "id").error("an earlier play has this id", "Give each play its own.");
  return { name, directory, text, plays: read };
}

function readPlay(value: unknown, place: Place): Play {
  if (!isPlainMap(value)) throw place.error("a play must be a map", SHAPE);
  const unknown = Object.keys(value).find((key) => !PLAY_KEYWORDS.includes(key));
  if (unknown !== undefined) {
    const fix = allSteps.has(unknown)
      ? "Put steps under `tasks:`."
      : `${suggest(unknown, PLAY_KEYWORDS, "keywords")} ${USE_ANSIBLE}`;
    throw place.at(unknown).error(`${unknown} is not a keyword that a play can have here`, fix);
  }
  const {
    id,
    name,
    hosts,
    serial = [],
    skip_minors: skipMinors,
    vars,
    tasks,
    connection,
    become,
    no_log: noLog,
  } = readKeywords(playKeywords, value, place);
  if (connection && !ADMIN_HOST_NAMES.has(hosts)) {
    throw place
      .at("connection")
      .error("connection is for a play on localhost", "Give each task delegate_to: localhost.");
  }
  const misplaced = Object.keys(vars ?? {}).find(isForWholeRun);
  if (misplaced) {
    throw place
      .at("vars", misplaced)
      .error(`${misplaced} holds for the whole run, so a play cannot set it`, "Set it in the inventory, or with -e.");
  }
  for (const key of ["name", "hosts", "serial", "vars"]) checkTemplates(value[key], place.at(key));
  return {
    id,
    name: name || hosts,
    hosts,
    serial: [serial].flat(),
    skipMinors,
    vars: vars ?? {},
    tasks: tasks.map((task, at) => readTask(task, place.at("tasks", at), allSteps, { become, noLog })),
    source: String(place),
  };
}
