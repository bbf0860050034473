import { changesBetween } from "../../checks/drift/changes.js";
import type { Subject } from "../../checks/drift/compare.js";
import { fromPodForm, toPodForm } from "../../checks/drift/pod-form.js";
import { diffOf } from "../../checks/drift/show.js";
import type { Doc } from "../../kube/yaml.js";
import { documentIn } from "../../kube/yaml.js";

/** Compares what the files mean, with secrets masked. Comments, where secrets also end up, are not shown. */
export function manifestDiff(path: string, oldText: string, newText: string): string | undefined {
  return wantedDiff(path, formOf(oldText), formOf(newText), fromPodForm);
}

export function wantedDiff(
  path: string,
  before: Doc,
  after: Doc,
  readable = (doc: Doc): Doc => doc,
): string | undefined {
  const subject = { label: path, readable } as Subject;
  const hunks = diffOf(subject, before, changesBetween(before, after))
    .split("\n")
    .slice(2)
    .filter((line) => !/^[-+]\{\}$/.test(line));
  return hunks.length > 0 ? [`--- ${path} (now)`, `+++ ${path} (wanted)`, ...hunks].join("\n") : undefined;
}

function formOf(text: string): Doc {
  const pod = documentIn(text);
  return pod ? toPodForm(pod) : {};
}
