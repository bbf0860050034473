import { parseDuration } from "../util/duration.js";
import { InputError } from "../util/errors.js";

const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)$/;
const MOMENT = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/;

/** By the calendar, since a day on which the clocks change is not 24 hours long. */
function nextOccurrence(hour: number, minute: number, now: number): number {
  const today = new Date(now);
  const on = (days: number): number =>
    new Date(today.getFullYear(), today.getMonth(), today.getDate() + days, hour, minute).getTime();
  return on(0) > now ? on(0) : on(1);
}

/** `Date.parse` would take 30 February for 2 March. */
function isInCalendar(date: string): boolean {
  return new Date(date).toJSON()?.startsWith(date) === true;
}

/** A time of day means its next occurrence, in the local zone. */
export function parseDeadline(text: string, now: number): number {
  const [, hour, minute] = TIME_OF_DAY.exec(text) ?? [];
  if (hour !== undefined) return nextOccurrence(Number(hour), Number(minute), now);
  const duration = /[a-z]$/.test(text) ? parseDuration(text) : undefined;
  if (duration !== undefined) return now + duration;
  const [, date] = MOMENT.exec(text) ?? [];
  const moment = date !== undefined && isInCalendar(date) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(moment)) return moment;
  throw new InputError(`--deadline ${text} is not a time`, {
    fix: "Give 04:30, 2026-12-26T04:30Z, or a duration such as 3h.",
  });
}
