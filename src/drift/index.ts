export { expectedAddons } from "./addons.js";
export { checkDrift } from "./check.js";
export { kubeadmChoices } from "./choices.js";
export { readPatchesDir, writePatchesDir } from "./patches-dir.js";
export { readDrift } from "./read.js";
export { checkSuppliedPatches } from "./supplied-patches.js";
export type { DriftReading, EditOptions, HostPatches, PatchFile } from "./types.js";
