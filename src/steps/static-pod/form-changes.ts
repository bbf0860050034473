import { type Change, changesBetween, mergePatchOf, withChanges } from "../../checks/drift/changes.js";
import { withFlagOf } from "../../checks/drift/flags.js";
import { fromPodForm } from "../../checks/drift/pod-form.js";
import { commandLineOf } from "../../kube/flags.js";
import { applyStrategic } from "../../kube/patches.js";
import { type Doc, mapsAt, withValue } from "../../kube/yaml.js";
import { mainContainer } from "../../survey/components.js";
import type { Component } from "../../survey/types.js";

function withFlags(pod: Doc, component: Component, names: readonly string[], source: Doc): Doc {
  const wanted = commandLineOf(mainContainer(source, component));
  const containers = mapsAt(pod, "spec", "containers").map((container) => {
    if (container.name !== component) return container;
    const edited = (field: string, from: readonly string[]): unknown =>
      Array.isArray(container[field])
        ? names.reduce((words, name) => withFlagOf(words, name, from), container[field].map(String))
        : undefined;
    return withValue(withValue(container, ["command"], edited("command", wanted)), ["args"], edited("args", []));
  });
  return withValue(pod, ["spec", "containers"], containers);
}

export function isFlagChange({ path }: Pick<Change, "path">): boolean {
  return path[3] === "command";
}

/** Makes changes that are given in pod form to `pod`, whose own form is `form`. Flags are spelled as `source` has them. */
export function withFormChanges(
  pod: Doc,
  form: Doc,
  component: Component,
  changes: readonly Change[],
  source: Doc,
): Doc {
  const others = changesBetween(form, withChanges(form, changes)).filter((change) => !isFlagChange(change));
  const flags = changes.filter(isFlagChange).map(({ path }) => path[4] ?? "");
  return withFlags(applyStrategic(pod, fromPodForm(mergePatchOf(others))), component, flags, source);
}
