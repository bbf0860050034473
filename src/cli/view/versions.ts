import type { TargetVersion, Versions } from "../../app/versions.js";
import { describeSupport, endsSoon, type Support } from "../../kube/releases/lookup.js";
import { listOf, plural } from "../../util/text.js";
import { isOlder, seriesOf } from "../../util/version.js";
import { groupsOf } from "./fold.js";
import { bold, cyan, dim, green, MARKS, red, type Span, toned, yellow } from "./line.js";
import { Page } from "./page.js";
import { runLines } from "./run-status.js";
import type { Style } from "./style.js";
import { versionLabel } from "./words.js";

const MOST_BLOCKERS = 4;

/** `planCommand` gives the command that plans the way to a version. */
export function formatVersions(
  versions: Versions,
  planCommand: (to: string) => string,
  style: Style,
  verbose?: boolean,
): string {
  const page = new Page(style, verbose);
  addCurrent(page, versions);
  addTargets(page, versions);
  addObstacles(page, versions);
  page.gap();
  const { lock, run, suggested, targets } = versions;
  for (const line of runLines(versions, style.width)) page.line(...line);
  if (lock) page.line("To follow it: ", cyan("kuberoll status --watch"), dim(", with the same inventory"));
  else if (run) page.line("To go on: ", cyan(run.command));
  else if (suggested) page.line("Next: ", cyan(planCommand(suggested)));
  else if (targets[0])
    page.wrapped([], `Make ${seriesOf(targets[0].version)} available to the hosts, then run this again.`);
  else page.line("No newer version is on offer.");
  return page.toString();
}

export function supportMark(support: Support, now: string): Span {
  return !support.supported || endsSoon(support, Date.parse(now)) ? MARKS.warning : MARKS.done;
}

function addCurrent(page: Page, { current, takenAt }: Versions): void {
  const { version, running, newerPatches, newestPatch, problem } = current;
  page.wrapped(
    [supportMark(current, takenAt)],
    bold(`The cluster is at ${versionLabel(version)}`),
    `, ${describeSupport(current)}`,
  );
  if (running.length > 1) {
    const parts = running.map(
      (it) =>
        `${versionLabel(it.version)} on ${plural(it.nodes, "node")}${it.supported || !current.supported ? "" : " (out of support)"}`,
    );
    page.prose([MARKS.warning], `Versions are mixed: ${listOf(parts)}`);
  }
  const shown = newerPatches.slice(-page.most(4)).map(versionLabel);
  const earlier = newerPatches.length > shown.length ? [`${newerPatches.length - shown.length} earlier`] : [];
  const offered =
    shown.length > 0
      ? `Newer patches on offer: ${listOf([...shown.reverse(), ...earlier], 99)}.`
      : "No newer patch is on offer.";
  const isBehind = newestPatch && isOlder(newerPatches.at(-1) ?? version, newestPatch);
  const upstream = isBehind ? ` Kubernetes has released ${versionLabel(newestPatch)}.` : "";
  page.prose(["  "], problem ? `Newer patches could not be looked up: ${problem}` : offered + upstream, "dim");
}

function stateOf({ available, blockers }: TargetVersion): Span {
  if (!available) return yellow("not available");
  return blockers.length > 0 ? red(plural(blockers.length, "blocker")) : green("ready");
}

function supportCell({ known, supported, endOfLife }: TargetVersion): Span {
  if (!known || !endOfLife) return dim(supported ? "unknown" : "ended");
  return toned(`${supported ? "until" : "ended"} ${endOfLife}`, supported ? undefined : "yellow");
}

/** The rows above show each stop in full. */
function wayOf({ path }: TargetVersion): string {
  const stops = path.slice(0, -1);
  if (stops.length === 0) return "direct";
  return stops.length > 3 ? `via ${stops[0]} … ${stops.at(-1)}` : `via ${stops.join(", ")}`;
}

function addTargets(page: Page, { targets }: Versions): void {
  if (targets.length === 0) return;
  const rows = targets.map((it) => [bold(versionLabel(it.version)), supportCell(it), stateOf(it), dim(wayOf(it))]);
  page.gap();
  page.table(2, [["TARGET", "SUPPORT", "STATE", "PATH"].map(dim), ...rows]);
}

/** What is in the way of one target is mostly in the way of the later ones too, so each is told once. */
function addObstacles(page: Page, { targets }: Versions): void {
  const obstacles = targets.flatMap(({ version, problem, blockers }) => [
    ...(problem ? [{ version, key: problem, problem }] : []),
    ...blockers.map((blocker) => ({ version, key: `${blocker.id} ${blocker.subject} ${blocker.message}`, blocker })),
  ]);
  const distinct = groupsOf(obstacles, ({ key }) => key).map((group) => {
    const affected = [...new Set(group.map(({ version }) => version))];
    const isOnward =
      affected.length > 1 && targets.slice(-affected.length).every((it, at) => it.version === affected[at]);
    return {
      ...group[0],
      of: isOnward ? `${versionLabel(affected[0])} and later` : listOf(affected.map(versionLabel)),
    };
  });
  for (const group of groupsOf(distinct, ({ of }) => of)) {
    page.heading(`In the way of ${group[0].of}`);
    for (const each of group) if ("problem" in each) page.prose(["  ", MARKS.warning], each.problem);
    const kinds = groupsOf(
      group.flatMap((each) => ("blocker" in each ? [each.blocker] : [])),
      (it) => (page.verbose ? it : it.id),
    );
    for (const [first, ...alike] of page.some(kinds, MOST_BLOCKERS, 2, (rest) => listOf(rest.map(([{ id }]) => id)))) {
      page.wrapped(
        ["  ", MARKS.failed],
        first.message,
        dim(` [${first.id}${alike.length > 0 ? `, and ${alike.length} more` : ""}]`),
      );
      if (page.verbose) page.prose(["    ", dim("Fix  ")], first.fix);
    }
  }
}

/** A line each, for an error's details. */
export function choiceLines({ current, targets }: Versions): string[] {
  const choiceOf = (target: TargetVersion): string => {
    const { version, known, available, blockers } = target;
    const ids = listOf([...new Set(blockers.map(({ id }) => id))], 2);
    const state = available ? ids && `blocked by ${ids}` : "not available to the hosts";
    return `  ${version}: ${[known ? describeSupport(target) : "unknown to the release data", state].filter(Boolean).join("; ")}`;
  };
  const rest = targets.length > 0 ? "It can go to:" : "No newer version is on offer.";
  return [`The cluster is at ${current.version}, ${describeSupport(current)}. ${rest}`, ...targets.map(choiceOf)];
}
