import { readIni } from "./ini.js";
import type { Model, Source } from "./model.js";
import { Document, readYamlInventory } from "./structured.js";

const YAML_START = /^(?:---|%YAML|\{|- |(?:"[^"]*"|'[^']*'|[^\s[=#]*[^\s:=#])\s*:(?:\s|$))/;

/** The content decides between YAML and INI, since both are found under every suffix and under none. */
export function readInventoryText(text: string, source: Source, model: Model): void {
  const firstLine = /^[^\S\n]*([^\s#;].{0,1000})/m.exec(text)?.[1] ?? "";
  if (YAML_START.test(firstLine)) readYamlInventory(Document.parse(text, source, model.warnings), model);
  else readIni(text, source, model);
}
