import { type Numeral, writtenNumber } from "../jinja/numeral.js";

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(?:0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/;
const FLOAT = /^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?$/;

/** Types an unquoted scalar as Ansible's YAML 1.1 does. Dates, and integers too long to be exact, stay text. */
export function typeScalar(text: string): string | number | Numeral | boolean | null {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (FLOAT.test(text)) return writtenNumber(Number(text.replaceAll("_", "")), true, text);
  if (!INTEGER.test(text)) return text;
  const size = magnitude(text.replace(/^[-+]|_/g, ""));
  return Number.isSafeInteger(size) ? writtenNumber(text.startsWith("-") ? 0 - size : size, false, text) : text;
}

function magnitude(digits: string): number {
  if (digits.includes(":")) return digits.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  return /^0\d/.test(digits) ? Number.parseInt(digits, 8) : Number(digits);
}
