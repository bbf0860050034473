import type { Inventory } from "../../ansible/inventory/types.js";
import type { Finding } from "../../checks/types.js";
import { findStep } from "../../steps/index.js";
import { readSettings, type SettingFlags } from "../../survey/settings.js";
import { groupBy } from "../../util/collections.js";
import { digestOf } from "../../util/digest.js";
import { listOf } from "../../util/text.js";
import { readHook } from "../playbook/hooks.js";
import { FIRST_HOOK_NAMES, type HookName, LATER_HOOK_NAMES, type Play } from "../playbook/types.js";
import { reviewedValues } from "../reviewed-values.js";
import type { Plan, PlanNode, PlanStep } from "../types.js";
import type { Choices } from "./schema.js";

/** Saved plans hold these, so what goes into one is part of their format. */
export const savedDigest = (value: unknown): string => digestOf(value, 24);

function editDigest({ id, subject, diff }: Finding): string {
  return savedDigest([id, subject, diff]);
}

export function editDigests({ findings }: Plan): string[] {
  return findings.filter(({ diff }) => diff).map(editDigest);
}

function withDiffs({ steps }: Plan): PlanStep[] {
  return steps.filter(({ diff, hook, with: guest }) => diff && !hook && !guest);
}

const diffDigest = ({ host, step, diff }: PlanStep): string => savedDigest([host, step, diff]);

export function diffDigests(plan: Plan): string[] | undefined {
  return plan.path.length > 0 ? undefined : withDiffs(plan).map(diffDigest);
}

/** A host on which the run was cut short has a part of its change already. */
function diffChanges({ digests }: Choices, current: Plan): string[] {
  if (!digests.diffs) return [];
  const known = new Set(digests.diffs);
  const isUnderWay = (it: PlanStep): boolean =>
    current.resumes?.stoppedAt.some(({ host, step }) => host === it.host && step === it.step) === true;
  const others = withDiffs(current).filter((step) => !known.has(diffDigest(step)) && !isUnderWay(step));
  return sentence(
    "The diff is not the one that was reviewed, for",
    others.map(({ step, host }) => `${step} on ${host}`),
  );
}

export function hostDigests(plan: Plan, inventory: Inventory, flags?: SettingFlags): Choices["digests"]["hosts"] {
  const changing = new Set(plan.steps.map(({ host }) => host));
  return inventory.hosts
    .filter(({ name }) => changing.has(name))
    .map(({ name, vars }) => {
      const { drain, maxUnavailable, groupLimit, accept, scaleUp, maxGraceSeconds, ignorePreflightErrors } =
        readSettings(vars, flags);
      const tasksOf = (hook: HookName): unknown[] =>
        readHook(vars, hook).map((task) => [
          task.name,
          task.step,
          task.args,
          task.when,
          task.until,
          task.environment,
          task.delegateTo,
          task.runOnce,
        ]);
      const later = LATER_HOOK_NAMES.map((hook) => [hook, ...tasksOf(hook)]).filter(({ length }) => length > 1);
      return {
        host: name,
        settings: savedDigest([
          drain,
          maxUnavailable,
          groupLimit,
          accept,
          scaleUp,
          maxGraceSeconds,
          ignorePreflightErrors,
        ]),
        hooks: savedDigest([...FIRST_HOOK_NAMES.map(tasksOf), ...later]),
      };
    });
}

export function variableDigests(plan: Plan, inventory: Inventory, guests: readonly Play[]): Record<string, string> {
  const changing = new Set(plan.steps.map(({ host }) => host));
  const values = inventory.hosts
    .filter(({ name }) => changing.has(name))
    .flatMap(({ name: host, vars }) => reviewedValues(vars, guests).map(([name, value]) => ({ name, host, value })))
    .sort((a, b) => (a.host < b.host ? -1 : Number(a.host > b.host)));
  return Object.fromEntries([...groupBy(values, ({ name }) => name)].map(([name, all]) => [name, savedDigest(all)]));
}

function variableChanges(
  saved: Plan,
  { digests }: Choices,
  current: Plan,
  inventory: Inventory,
  guests: readonly Play[],
): string[] {
  const then = digests.variables;
  if (!then) return [];
  const now = variableDigests(saved, inventory, guests);
  // Giving a stuck run more time does not make it another run.
  const mayDiffer = (name: string): boolean =>
    current.resumes !== undefined && /^(kuberoll_\w+|drain)_timeout$/.test(name);
  return sentence(
    "These variables are not as they were for the plan, in the inventory or by -e",
    Object.keys({ ...then, ...now }).filter((name) => then[name] !== now[name] && !mayDiffer(name)),
  );
}

function sentence(lead: string, names: readonly string[]): string[] {
  return names.length > 0 ? [`${lead}: ${listOf([...new Set(names)], 8)}.`] : [];
}

function inventoryChanges(saved: Plan, choices: Choices, inventory: Inventory): string[] {
  const now = new Map(hostDigests(saved, inventory, choices).map((each) => [each.host, each]));
  const differing = (part: "settings" | "hooks"): string[] =>
    choices.digests.hosts.flatMap((then) => ((now.get(then.host) ?? then)[part] === then[part] ? [] : then.host));
  return [
    ...sentence(
      "No longer in the inventory",
      choices.digests.hosts.flatMap(({ host }) => (now.has(host) ? [] : host)),
    ),
    ...sentence("The hooks differ from the plan's, in the inventory or by -e, for", differing("hooks")),
    ...sentence(
      "The kuberoll_* settings differ from the plan's, in the inventory or by -e, for",
      differing("settings"),
    ),
  ];
}

function versionChanges(then: PlanNode, now: PlanNode, path: readonly string[]): string[] {
  if (then.role !== now.role) return [`${now.host} is now a ${now.role} node.`];
  return now.versions.flatMap(({ component, from }) => {
    const planned = then.versions.find((each) => each.component === component);
    // A manifest is missing for a moment while kubeadm replaces it.
    if (from === undefined || planned?.from === undefined || from === planned.from) return [];
    const isProgress = component === "etcd" ? then.changes : planned.to !== undefined && path.includes(from);
    return isProgress ? [] : [`${now.host}: ${component} was ${planned.from} and is now ${from}.`];
  });
}

function nodeChanges(saved: Plan, current: Plan): string[] {
  const then = new Map(saved.nodes.map((node) => [node.node, node]));
  const now = new Set(current.nodes.map(({ node }) => node));
  // Without the API, only the hosts that were reached are known.
  const isPartial = (plan: Plan): boolean => plan.findings.some(({ id }) => id === "api-down");
  return [
    ...sentence("Nodes added", isPartial(saved) ? [] : [...now].filter((name) => !then.has(name))),
    ...sentence("Nodes removed", isPartial(current) ? [] : [...then.keys()].filter((name) => !now.has(name))),
    ...current.nodes.flatMap((node) => versionChanges(then.get(node.node) ?? node, node, saved.path)),
  ];
}

function stepChanges(saved: Plan, current: Plan): string[] {
  // A run that was cut short repeats steps to be sure of them, and begins where it stopped.
  const keyOf = ({ host, step, version, hook, with: guest }: PlanStep): string =>
    JSON.stringify(current.resumes ? [host] : [host, step, version, hook, guest]);
  const known = new Set(saved.steps.map(keyOf));
  const added = current.steps.filter((step) => !known.has(keyOf(step)));
  if (added.length > 0)
    return sentence(
      "Steps that were not in the plan",
      added.map(({ step, host }) => `${step} on ${host}`),
    );
  if (current.resumes || saved.resumes) return [];
  const restarts = ({ steps }: Plan): string[] =>
    steps.filter(({ step }) => findStep(step)?.upgrades === "kubelet").map(keyOf);
  const remaining = new Set(restarts(current));
  const isSameOrder =
    restarts(saved)
      .filter((key) => remaining.has(key))
      .join() === [...remaining].join();
  return isSameOrder ? [] : ["The nodes would go in another order."];
}

/** A repository may have got a newer release since. */
function outcomeChanges(saved: Plan, current: Plan): string[] {
  const outcomes = ({ steps }: Plan): Map<string, string | undefined> =>
    new Map(
      steps.flatMap(({ host, step, detail }) => (findStep(step)?.nodeAfter ? [[`${step} on ${host}`, detail]] : [])),
    );
  const then = outcomes(saved);
  return [...(current.resumes ? [] : outcomes(current))].flatMap(([step, detail]) =>
    then.has(step) && then.get(step) !== detail ? `${step} was ${then.get(step)}, and is now ${detail}.` : [],
  );
}

/** A waiver of a whole kind, or --keep-edits, covers only what was there to be reviewed. */
function findingChanges(saved: Plan, choices: Choices, current: Plan): string[] {
  if (current.resumes) return [];
  const label = ({ id, subject }: Finding): string => `${id} (${subject})`;
  const known = groupBy(saved.findings, label);
  const edits = new Set(choices.digests.edits);
  const isUntouched = current.steps.length >= saved.steps.length;
  const isNewEdit = (finding: Finding): boolean =>
    finding.diff !== undefined && (isUntouched ? !edits.has(editDigest(finding)) : !known.has(label(finding)));
  const passing = current.findings.filter(({ severity }) => severity !== "blocker");
  return [
    ...sentence("New blockers", passing.filter((each) => each.accepted && !known.has(label(each))).map(label)),
    ...sentence("Hand edits that were not in the plan", passing.filter(isNewEdit).map(label)),
  ];
}

/** What has changed since `saved` in a way that matters, a sentence each. Its own progress and moved pods do not. */
export function changesSince(
  saved: Plan,
  choices: Choices,
  current: Plan,
  inventory: Inventory,
  guests: readonly Play[] = [],
): string[] {
  const { id, endpoint } = current.cluster;
  if (id !== undefined && id !== saved.cluster.id) {
    const planned = saved.cluster.endpoint ?? "a cluster that was not reached";
    return [
      `This is another cluster: its certificate authority differs. The plan is for ${planned}, and this is ${endpoint}.`,
    ];
  }
  if (current.steps.length === 0) return [];
  return [
    ...nodeChanges(saved, current),
    ...inventoryChanges(saved, choices, inventory),
    ...variableChanges(saved, choices, current, inventory, guests),
    ...stepChanges(saved, current),
    ...outcomeChanges(saved, current),
    ...diffChanges(choices, current),
    ...findingChanges(saved, choices, current),
  ];
}
