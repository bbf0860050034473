import { isDeepStrictEqual } from "node:util";
import type { PatchFile } from "../../kube/patches.js";
import { applyPatches, overlay, type PatchTarget, type PatchType, patchesFor } from "../../kube/patches.js";
import { type Doc, toYaml, valueAt } from "../../kube/yaml.js";
import { InputError } from "../../util/errors.js";
import { type Change, changesBetween, holds, withChanges } from "./changes.js";

/** A file or object that kubeadm rewrites. */
export interface Subject {
  target: PatchTarget;
  /** Its path, or `namespace/name`. */
  label: string;
  /** As kubeadm writes it without patches, and as it is. */
  plain: Doc;
  live: Doc;
  /** False where the first kubeadm on the path takes no patch for it. */
  patchable: boolean;
  /** The form in which it is compared. Changes are between two such forms. */
  form(doc: Doc): Doc;
  /** From that form to one for people. */
  readable(form: Doc): Doc;
  /** A difference that kubeadm itself makes, between versions or hosts. */
  isNoise(change: Change): boolean;
  /** A setting in the cluster's configuration that has not reached it yet. */
  isPending(change: Change): boolean;
  /** Why no patch can carry this change along the path. */
  obstacle(change: Change): string | undefined;
  /** The patches that make these changes to `base`, which is not in compared form. */
  patches(changes: readonly Change[], base: Doc): Partial<Record<PatchType, unknown>>;
}

export interface Comparison {
  subject: Subject;
  /** In compared form: what kubeadm writes with the patches on the host, and with the supplied ones too. */
  current: Doc;
  next: Doc;
  /** Differences between `current` and what is there. */
  edits: Change[];
  pending: Change[];
  /** The edits that `next` lacks. */
  lost: Change[];
  /** The patches that keep those, in place of kuberoll's earlier ones. */
  keepers: PatchFile[];
  /** The lost edits that the keepers do not keep either, and why. */
  stuck: Change[];
  obstacles: string[];
  /** Why an earlier patch of kuberoll's no longer applies. The keepers replace it. */
  stale?: string;
}

/** The underscore sorts them after the usual names, so they apply last. */
const OWN_SUFFIX = "_kuberoll";
const HEADER = "# Written by kuberoll, to keep hand edits through upgrades. Give kubeadm this folder with --patches.\n";

function isOwn({ name }: PatchFile): boolean {
  return name.includes(`${OWN_SUFFIX}+`);
}

function formWith({ plain, target, form }: Subject, files: readonly PatchFile[]): { doc: Doc; stale?: string } {
  try {
    return { doc: form(applyPatches(plain, target, files)) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const others = files.filter((file) => !isOwn(file));
    return { doc: form(applyPatches(plain, target, others)), stale: error.message };
  }
}

/** A broken patch on the host can be fixed by supplying one of the same name. */
function thatApply(
  subject: Subject,
  onHost: readonly PatchFile[],
  supplied: readonly PatchFile[],
): readonly PatchFile[] {
  try {
    formWith(subject, onHost);
    return onHost;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return onHost.filter(({ name }) => !supplied.some((file) => file.name === name));
  }
}

function keepersFor(subject: Subject, files: readonly PatchFile[], wanted: Doc): PatchFile[] {
  const { target } = subject;
  const others = files.filter((file) => !isOwn(file));
  const base = applyPatches(subject.plain, target, others);
  const changes = changesBetween(subject.form(base), wanted).filter((change) => !subject.obstacle(change));
  return Object.entries(subject.patches(changes, base)).flatMap(([type, patch]) => {
    const name = `${target}${OWN_SUFFIX}+${type}.yaml`;
    // An empty patch is written only to cancel an earlier one.
    const isNeeded = Object.keys(patch as object).length > 0 || files.some((file) => file.name === name);
    return isNeeded ? [{ name, content: HEADER + toYaml(patch) }] : [];
  });
}

/** Whether it is a wish, in the cluster's configuration or in a user's patch, that kubeadm has yet to carry out. */
function isPending(subject: Subject, change: Change, onHost: readonly PatchFile[]): boolean {
  const plain = subject.form(subject.plain);
  if (isDeepStrictEqual(valueAt(plain, ...change.path), change.from)) return subject.isPending(change);
  if (!holds(plain, change)) return false;
  // kuberoll's own patches were made from the file, so a file without their effect has been edited since.
  const usersOnly = formWith(
    subject,
    onHost.filter((file) => !isOwn(file)),
  ).doc;
  return isDeepStrictEqual(valueAt(usersOnly, ...change.path), change.from);
}

/** Throws InputError if one of the user's patches does not apply. */
export function compare(subject: Subject, onHost: readonly PatchFile[], supplied: readonly PatchFile[]): Comparison {
  const files = patchesFor(subject.target, overlay(onHost, supplied));
  const { doc: next, stale } = formWith(subject, files);
  const inForce = supplied.length > 0 ? thatApply(subject, onHost, supplied) : onHost;
  const current = supplied.length > 0 ? formWith(subject, inForce).doc : next;
  const differences = changesBetween(current, subject.form(subject.live)).filter((change) => !subject.isNoise(change));
  const pending = differences.filter((change) => isPending(subject, change, inForce));
  const edits = differences.filter((change) => !pending.includes(change));
  const lost = edits.filter((change) => !subject.patchable || !holds(next, change));
  const comparison = { subject, current, next, edits, pending, lost, stale };
  if (lost.length === 0 && !stale) return { ...comparison, keepers: [], stuck: [], obstacles: [] };

  const keepers = keepersFor(subject, files, withChanges(next, lost));
  const kept = formWith(subject, overlay(files, keepers)).doc;
  const stuck = lost.filter((change) => !subject.patchable || !holds(kept, change));
  const reasons = stuck.map((change) => subject.obstacle(change) ?? "no patch gives the same result");
  return { ...comparison, keepers, stuck, obstacles: [...new Set(reasons)] };
}
