import { changesBetween } from "../../../drift/changes.js";
import type { Subject } from "../../../drift/compare.js";
import type { Doc } from "../../../drift/documents.js";
import { fromPodForm, toPodForm } from "../../../drift/pod-form.js";
import { diffOf } from "../../../drift/show.js";
import { isPlainMap } from "../../../util/yaml.js";
import { dataOf } from "./manifest.js";

/** Compares what the files mean, with secrets masked. Comments, where secrets also end up, are not shown. */
export function manifestDiff(path: string, oldText: string, newText: string): string | undefined {
  const [before, after] = [formOf(oldText), formOf(newText)];
  const subject = { label: path, readable: fromPodForm } as Subject;
  const hunks = diffOf(subject, before, changesBetween(before, after))
    .split("\n")
    .slice(2)
    .filter((line) => !/^[-+]\{\}$/.test(line));
  return hunks.length > 0 ? [`--- ${path} (now)`, `+++ ${path} (wanted)`, ...hunks].join("\n") : undefined;
}

function formOf(text: string): Doc {
  const data = dataOf(text);
  return isPlainMap(data) ? toPodForm(data) : {};
}
