import { InputError } from "../../util/errors.js";

/** Says what is wrong inside a template. Whoever knows the file, variable and host adds them. */
export class TemplateError extends InputError {}

/** Something that the template needs is not set. `default` and `is defined` can absorb this, and nothing else. */
export class UndefinedError extends TemplateError {}

/** Stands for a task's result while the plan is made. */
export const NOT_YET_KNOWN: unique symbol = Symbol("not yet known");

/** The template needs a result that only the run will bring. */
export class NotYetKnownError extends Error {}
