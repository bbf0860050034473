import { z } from "zod";
import { isTemplate } from "../../ansible/jinja/index.js";
import type { Step } from "../../steps/step.js";
import { isPlainMap } from "../../util/collections.js";
import { suggest } from "../../util/nearest.js";
import { pathOf } from "./checks.js";
import { readFreeForm, readPairs } from "./free-form.js";
import type { Place } from "./place.js";

export const USE_ANSIBLE =
  "For more of Ansible, put it in a playbook of Ansible's, and run that with `ansible_playbook: PATH`.";

/** What a schema accepts, as JSON Schema. */
export function inputSchemaOf(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
  });
  return rest;
}

/** Reads what follows a step's name, joins it with `args:`, and checks all that can be known before rendering. */
export function readArguments(
  step: Step,
  written: unknown,
  extra: Record<string, unknown>,
  places: { step: Place; extra: Place },
): Record<string, unknown> {
  const own = ownArguments(step, written, places.step);
  const args = { ...extra, ...own };
  const placeOf = (key: string | number = ""): Place => (key in extra && !(key in own) ? places.extra : places.step);

  const known = Object.keys(
    step.args instanceof z.ZodObject ? step.args.shape : (inputSchemaOf(step.args).properties ?? {}),
  );
  const unknown = Object.keys(args).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw placeOf(unknown)
      .at(unknown)
      .error(
        `${step.name} has no argument ${unknown}`,
        `${suggest(unknown, known, "arguments")}${step.anyHost ? ` ${USE_ANSIBLE}` : ""}`,
      );
  }

  for (const issue of step.args.safeParse(args).error?.issues ?? []) {
    const path = pathOf(issue);
    const [key] = path;
    if (awaitsRendering(key === undefined ? args : args[key])) continue;
    const place = placeOf(key).at(...path);
    if (key === undefined) throw place.error(`${step.name} ${issue.message}`);
    if (!(key in args)) throw place.error(`${step.name} needs the argument ${key}`);
    throw place.error(`${step.name}: ${path.join(".")}: ${issue.message}`);
  }
  return args;
}

function ownArguments(step: Step, written: unknown, place: Place): Record<string, unknown> {
  if (written === null || written === undefined) return {};
  if (isPlainMap(written)) return written;
  // YAML makes a boolean of the commands `true` and `false`.
  if (step.freeForm && typeof written !== "object") return readFreeForm(String(written), step.freeForm);
  if (typeof written === "string") return readPairs(written, place);
  throw place.error(`the arguments of ${step.name} must be a map`);
}

function awaitsRendering(value: unknown): boolean {
  if (typeof value === "string") return isTemplate(value);
  if (Array.isArray(value)) return value.some(awaitsRendering);
  if (isPlainMap(value)) return "__ansible_vault" in value || Object.values(value).some(awaitsRendering);
  return typeof value === "object" && value !== null;
}
