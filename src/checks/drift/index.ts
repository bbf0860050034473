export { readPatchesDir, writePatchesDir } from "../../app/patches-dir.js";
export { kubeadmChoices } from "../../steps/upgrade/edits/choices.js";
export { expectedAddons } from "./addons.js";
export { checkDrift } from "./check.js";
export { readDrift } from "./read.js";
export { checkSuppliedPatches } from "./supplied-patches.js";
export type { DriftReading, EditOptions, HostPatches, PatchFile } from "./types.js";
